"""The programs around pi: the clipboard and the user's text editor."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from pi_core.errors import ConfigError

_COPIERS = (
    ("WAYLAND_DISPLAY", "wl-copy"),
    ("DISPLAY", "xclip -selection clipboard"),
    ("DISPLAY", "xsel -bi"),
)


def copy_locally(text: str) -> bool:
    """Whether the system's own clipboard took the text. Over SSH it would be the wrong machine's."""
    if os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"):
        return False
    commands = ["pbcopy"] if sys.platform == "darwin" else [c for name, c in _COPIERS if os.environ.get(name)]
    for command in map(str.split, commands):
        if shutil.which(command[0]):
            quiet = subprocess.DEVNULL
            try:
                data = text.encode(errors="replace")
                subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=2, check=True)
            except (OSError, subprocess.SubprocessError):
                continue
            return True
    return False


async def edit_elsewhere(text: str) -> str:
    """`text` after the user has changed it in `$VISUAL` or `$EDITOR`."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="pi-") as folder:
        path = Path(folder, "message.md")
        path.write_text(text, encoding="utf-8", errors="replace")
        status = await _run_in_foreground(f"exec {command} {shlex.quote(str(path))}")
        if status:
            fix = "Set $EDITOR to an installed editor." if status == 127 else "The draft is as it was."
            raise ConfigError(f"{command} exited with status {status}. {fix}")
        return path.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n")


async def _run_in_foreground(line: str) -> int:
    """While it runs, Ctrl-C is for the command alone."""
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        pid = os.posix_spawn(
            "/bin/sh", ["sh", "-c", line], os.environ, setsigdef=(signal.SIGINT, signal.SIGPIPE)
        )
        try:
            return os.waitstatus_to_exitcode((await asyncio.to_thread(os.waitpid, pid, 0))[1])
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
            raise
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
