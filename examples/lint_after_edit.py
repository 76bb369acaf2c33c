"""Runs the project's linter after each edit or write, and shows the model what it found.

PI_LINT is the command, which gets the file's path as its last argument. The default checks Python with ruff.
"""

import asyncio
import os
import shlex

from pi_core import Extension, Text, ToolCall, ToolResult


def setup(pi: Extension) -> None:
    command = os.environ.get("PI_LINT")

    @pi.after_tool
    async def lint(call: ToolCall, result: ToolResult) -> None:
        if call.name not in ("edit", "write") or result.is_error:
            return
        path = pi.cwd / call.arguments["path"]
        if command is None and path.suffix != ".py":
            return
        linter = await asyncio.create_subprocess_exec(
            *shlex.split(command or "ruff check --no-cache --output-format concise"),
            path,
            cwd=pi.cwd,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            findings, _ = await linter.communicate()
        finally:
            if linter.returncode is None:  # the user stopped the run
                linter.kill()
        if linter.returncode:
            result.content.append(Text(f"The linter found:\n{findings.decode(errors='replace')}"))
