"""Values that name a variable or a command in place of the secret."""

import asyncio
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pi_core.config.programs import trusted_environment
from pi_core.errors import ConfigError
from pi_core.system.processes import kill_session

COMMAND_SECONDS = 60  # enough to unlock a password manager
# `${env:NAME}` is how Cursor and VS Code write it.
_REFERENCE = (
    r"\$(?:(?P<escaped>[$!])|(?P<bare>[A-Za-z_]\w*)"
    r"|\{(?:env:)?(?P<braced>[A-Za-z_]\w*)(?::-(?P<default>(?:\$\{[^{}]*\}|[^}])*))?\})"
)


def _references(text: str) -> list[re.Match[str]]:
    found = re.finditer(_REFERENCE, text) if "$" in text and not text.startswith("!") else ()
    return [match for match in found if not match["escaped"]]


def _name(reference: re.Match[str]) -> str:
    return reference["bare"] or reference["braced"]


def variables_in(text: str) -> list[str]:
    return [
        name for each in _references(text) for name in (_name(each), *variables_in(each["default"] or ""))
    ]


def unset_variables(text: str, env: Mapping[str, str] = os.environ) -> list[str]:
    """Those that have neither a value nor a default."""
    unset = (each for each in _references(text) if not env.get(_name(each)))
    return [
        name
        for each in unset
        for name in ([_name(each)] if each["default"] is None else unset_variables(each["default"], env))
    ]


def fill_variables(text: str, env: Mapping[str, str] = os.environ) -> str:
    """For commands and URLs, where `$` has other uses: what is not a variable with a value stays as it is.

    A text with blanks may be a shell script, so there only `${NAME}` counts, and the shell gets `$NAME`.
    """
    may_be_script = len(text.split()) > 1

    def value(match: re.Match[str]) -> str:
        if match["escaped"] or (match["bare"] and may_be_script):
            return match[0]
        if match["default"] is None:
            return env.get(_name(match), match[0])
        return env.get(_name(match)) or fill_variables(match["default"], env)

    return re.sub(_REFERENCE, value, text) if "$" in text else text


def is_secret_header(name: str) -> bool:
    return re.search(r"(?i)auth|key|token|secret|cookie", name) is not None


def as_literal(value: str) -> str:
    """The text that `resolve_value` reads back as `value`, even with a `$` or `!` in it."""
    return re.sub(r"\$|^!", r"$\g<0>", value)


def resolve_value(text: str, env: Mapping[str, str] = os.environ) -> str:
    """The output of `!command`; else the text with `$NAME`, `${NAME:-default}`, `$$` and `$!` filled in."""
    if text.startswith("!"):
        with ThreadPoolExecutor(1) as thread:  # this thread may be running an event loop
            return thread.submit(asyncio.run, run_command(text[1:])).result()
    return _filled(text, env)


def _filled(text: str, env: Mapping[str, str]) -> str:
    if unset := unset_variables(text, env):
        raise ConfigError(f"The variable {unset[0]} is not set. Set it, or write $$ for a plain $.")

    def value(match: re.Match[str]) -> str:
        return match["escaped"] or env.get(_name(match)) or _filled(match["default"] or "", env)

    return re.sub(_REFERENCE, value, text) if "$" in text else text


async def run_command(command: str) -> str:
    """The secret that a command prints. Errors name only the program: its arguments may be secret too."""
    quiet = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_shell(
        command,
        env=trusted_environment(Path.cwd()),
        stdin=quiet,
        stdout=asyncio.subprocess.PIPE,
        stderr=quiet,
        start_new_session=True,
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), COMMAND_SECONDS)
        problem = f"exited with {process.returncode}" if process.returncode else "printed nothing"
    except TimeoutError:
        output, problem = b"", f"took over {COMMAND_SECONDS} s"
    finally:
        if process.returncode is None:
            kill_session(process.pid)
            await process.wait()
    if process.returncode or not output.strip():
        program = next((word for word in command.split() if "=" not in word), "")
        raise ConfigError(f"The command `{program}` that supplies a secret {problem}. Try it in a shell.")
    return output.decode(errors="replace").strip()
