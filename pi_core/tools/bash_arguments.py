"""Other agents' arguments for a command, which models slip into. The schema shows only ours."""

import os
import re
import shlex

from pi_core.ai.messages import Json
from pi_core.tools.aliases import aliases_of, renamed

_ALIASES = aliases_of(
    command=("cmd",),
    workdir=("cwd", "directory", "dir_path", "working_directory"),
    background=("run_in_background", "is_background"),
    timeout_ms=("timeoutMs",),
)
DAY = 24 * 3600


def normalized_command(arguments: Json) -> Json:
    """A folder becomes a `cd`, so that the policy, hooks and the user all see where the command runs."""
    meant = renamed(arguments, _ALIASES)
    if isinstance(meant.get("timeout_ms"), int | float) and "timeout" not in meant:
        meant["timeout"] = meant.pop("timeout_ms") / 1000
    if isinstance(meant.get("workdir"), str) and isinstance(meant.get("command"), str):
        meant["command"] = _in_folder(meant["command"], meant.pop("workdir"))
    return meant


def _in_folder(command: str, folder: str) -> str:
    if folder in ("", ".", "./"):
        return command
    place = shlex.quote(f"./{folder}" if folder.startswith("-") else os.path.expanduser(folder))
    # No part of the command may run if the folder is missing.
    is_one_chain = not re.search(r"[;\n]|\|\||(?<![&>])&(?![&>])", command)
    return f"cd {place} && {command}" if is_one_chain else f"cd {place} && {{\n{command}\n}}"


def as_seconds(time: float) -> float:
    """Some models count in milliseconds. Hours in seconds, such as 7200, are seldom round in that way."""
    return time / 1000 if time > DAY or (time >= 5000 and time % 500 == 0) else time
