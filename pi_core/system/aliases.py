"""The aliases of the user's interactive shell."""

import re
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

START_SECONDS = 3


def read_aliases(environment: Mapping[str, str]) -> dict[str, str]:
    """Empty if the shell is unknown, fails or is slow to start. It blocks."""
    shell = environment.get("SHELL", "")
    if not Path(shell).is_absolute():
        return {}
    try:
        # In a session of its own, since an interactive shell would take over pi's terminal.
        listing = subprocess.run(
            [shell, "-i", "-c", "echo; alias"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=Path.home(),
            env=environment,
            timeout=START_SECONDS,
            start_new_session=True,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    aliases = {}
    for line in listing.decode(errors="replace").splitlines():
        # The forms of bash, zsh and fish. zsh's $'…' is left out, since shlex would misread it.
        if match := re.fullmatch(r"(?:alias ([^\s=]+)[= ]|([^\s=]+)=)(?!\$')(.+)", line):
            with suppress(ValueError):  # several words, or a value that goes on in the next line
                (aliases[match[1] or match[2]],) = shlex.split(match[3])
    return aliases


def expand_alias(command: str, aliases: Mapping[str, str]) -> str:
    """Replace the first word as a shell does: again and again, but each alias only once."""
    unused = dict(aliases)
    while (word := re.match(r"[^\s;&|<>()]+", command)) and word[0] in unused:
        command = unused.pop(word[0]) + command[word.end() :]
    return command
