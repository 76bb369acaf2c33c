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


# An image first, then text.
_PASTERS = (
    ("WAYLAND_DISPLAY", "wl-paste --type image"),
    ("WAYLAND_DISPLAY", "wl-paste --no-newline --type text"),
    ("DISPLAY", "xclip -selection clipboard -o -t image/png"),
    ("DISPLAY", "xclip -selection clipboard -o"),
    ("DISPLAY", "xsel -bo"),
)
_MAC_PASTERS = (["osascript", "-e", "the clipboard as «class PNGf»"], ["pbpaste"])
_MAC_IMAGE = "«data PNGf".encode()


def _is_remote() -> bool:
    """Over SSH it would be the wrong machine's clipboard."""
    return bool(os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"))


def read_clipboard(env: dict[str, str]) -> bytes:
    """An image or a text; empty if there is neither, or no way to ask."""
    local = [command.split() for name, command in _PASTERS if os.environ.get(name)]
    for command in () if _is_remote() else _MAC_PASTERS if sys.platform == "darwin" else local:
        with suppress(OSError, subprocess.SubprocessError):  # it may not be installed, or have no such kind
            data = subprocess.run(
                command, env=env, input=b"", capture_output=True, timeout=3, check=True
            ).stdout
            if data.startswith(_MAC_IMAGE):
                return bytes.fromhex(data.removeprefix(_MAC_IMAGE).decode().rstrip("»\n"))
            if data:
                return data
    return b""


def copy_locally(text: str, env: dict[str, str]) -> bool:
    """Whether the system's own clipboard took the text."""
    if _is_remote():
        return False
    commands = ["pbcopy"] if sys.platform == "darwin" else [c for name, c in _COPIERS if os.environ.get(name)]
    data, quiet = text.encode(errors="replace"), subprocess.DEVNULL
    for command in map(str.split, commands):
        with suppress(OSError, subprocess.SubprocessError):  # it may not be installed
            subprocess.run(command, input=data, env=env, stdout=quiet, stderr=quiet, timeout=2, check=True)
            return True
    return False
