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
_REFERENCE = r"\$(?:([$!])|\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))"


def variables_in(text: str) -> list[str]:
    names = (braced or bare for _, braced, bare in re.findall(_REFERENCE, text)) if "$" in text else ()
    return [] if text.startswith("!") else list(filter(None, names))


def unset_variables(text: str, env: Mapping[str, str] = os.environ) -> list[str]:
    return [name for name in variables_in(text) if not env.get(name)]


def as_literal(value: str) -> str:
    """The text that `resolve_value` reads back as `value`, even with a `$` or `!` in it."""
    return re.sub(r"\$|^!", r"$\g<0>", value)


def resolve_value(text: str, env: Mapping[str, str] = os.environ) -> str:
    """The output of `!command`; else the text with `$NAME`, `${NAME}`, `$$` and `$!` filled in."""
    if text.startswith("!"):
        with ThreadPoolExecutor(1) as thread:  # this thread may be running an event loop
            return thread.submit(asyncio.run, run_command(text[1:])).result()
    if unset := unset_variables(text, env):
        raise ConfigError(f"The variable {unset[0]} is not set. Set it, or write $$ for a plain $.")
    return re.sub(_REFERENCE, lambda m: m[1] or env[m[2] or m[3]], text) if "$" in text else text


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
