"""The desktop's clipboard."""

import os
import shutil
import subprocess
import sys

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
    for command in map(str.split, commands):
        if shutil.which(command[0], path=env["PATH"]):
            quiet = subprocess.DEVNULL
            try:
                data = text.encode(errors="replace")
                subprocess.run(
                    command, input=data, env=env, stdout=quiet, stderr=quiet, timeout=2, check=True
                )
            except (OSError, subprocess.SubprocessError):
                continue
            return True
    return False
