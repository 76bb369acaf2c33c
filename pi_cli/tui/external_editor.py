"""Writing a message in the user's own text editor."""

import os
import shlex
import tempfile
from pathlib import Path

from pi_core.config.programs import trusted_environment
from pi_core.errors import UsageError
from pi_core.system.terminal import run_in_foreground


async def edit_elsewhere(text: str, editor: str | None) -> str:
    """`text` after the user has changed it in `editor`, `$VISUAL` or `$EDITOR`."""
    command = editor or os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="pi-") as folder:
        path = Path(folder, "message.md")
        path.write_text(text, encoding="utf-8", errors="replace")
        status = await run_in_foreground(
            f"exec {command} {shlex.quote(str(path))}", trusted_environment(Path.cwd())
        )
        if status:
            fix = "Set $EDITOR to an installed editor." if status == 127 else "The draft is as it was."
            raise UsageError(f"{command} exited with status {status}. {fix}")
        return path.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n")
