"""The desktop's clipboard."""

import os
import subprocess
import sys
from contextlib import suppress

_COPIERS = (
    ("WAYLAND_DISPLAY", "wl-copy"),
    ("DISPLAY", "xclip -selection clipboard"),
    ("DISPLAY", "xsel -bi"),
)


def copy_locally(text: str, env: dict[str, str]) -> bool:
    """Whether the system's own clipboard took the text. Over SSH it would be the wrong machine's."""
    if os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"):
        return False
    commands = ["pbcopy"] if sys.platform == "darwin" else [c for name, c in _COPIERS if os.environ.get(name)]
    data, quiet = text.encode(errors="replace"), subprocess.DEVNULL
    for command in map(str.split, commands):
        with suppress(OSError, subprocess.SubprocessError):  # it may not be installed
            subprocess.run(command, input=data, env=env, stdout=quiet, stderr=quiet, timeout=2, check=True)
            return True
    return False
