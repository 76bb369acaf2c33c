"""What a repository's own files say. Reading them is far quicker than asking git."""

import os
from pathlib import Path

from pi_core.config.paths import project_root


def git_folder(root: Path) -> Path:
    """`root/.git`, or where it points if it is a worktree's or a submodule's file. Raises `OSError`."""
    link = root / ".git"
    if not link.is_file():
        return link
    return (root / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve()


def current_branch(cwd: Path) -> str:
    """The checked-out branch, or the start of a detached commit's id; empty outside a repository."""
    try:
        head = (git_folder(project_root(cwd)) / "HEAD").read_text().strip()
    except (OSError, ValueError):
        return ""
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7]
