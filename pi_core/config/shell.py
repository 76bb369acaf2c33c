"""The shell that the settings choose, and the files that it needs."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from pi_core.config.programs import find_program
from pi_core.config.settings import Settings

_HOME = r"~|\$HOME\b|\$\{HOME\}"


def shell_program(settings: Settings, cwd: Path, warn: Callable[[str], None]) -> str | None:
    """`None` stands for the usual one."""
    if not (name := os.path.expanduser(settings.shell_path or "")):
        return None
    program = str(cwd / name) if "/" in name else find_program(name, cwd)
    if program and os.path.isfile(program) and os.access(program, os.X_OK):
        return program
    warn(f"shellPath names {name}, which is no program here, so commands run in bash. Correct that setting.")
    return None


def files_of_shell(program: str | None, settings: Settings) -> list[str]:
    """The program, and each file that the prefix names by its full path, as in `source ~/.bash_aliases`."""
    prefix = re.sub(
        _HOME, lambda _: str(Path.home()), re.sub("[\"']", "", settings.shell_command_prefix or "")
    )
    named = [program or "", *re.findall(r"(?<![\w.])/[^\s;&|()<>:]+", prefix)]
    return [os.path.realpath(path) for path in named if os.path.isfile(path)]
