"""What a repository's own files say. Reading them is far quicker than asking git."""

import os
import re
from pathlib import Path

from pi_core.config.paths import project_root


def git_folder(root: Path) -> Path:
    """`root/.git`, or where it points if it is a worktree's or a submodule's file. Raises `OSError`."""
    link = root / ".git"
    if not link.is_file():
        return link
    return (root / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve()


def may_belong_to(folder: Path, root: Path) -> bool:
    """Whether a git folder names `root` as its work tree, or has none by its place. Raises `OSError`."""
    config = os.fsdecode((folder / "config").read_bytes())
    if setting := re.search(r'(?mi)^\s*worktree\s*=\s*"?(.+?)"?\s*$', config):
        return (folder / setting[1]).resolve() == root
    # `--separate-git-dir` leaves no pointer back.
    has_work_tree = re.search(r"(?mi)^\s*bare\s*=\s*false", config) is not None
    return has_work_tree and folder.name != ".git" and (folder / "objects").is_dir()


def current_branch(cwd: Path) -> str:
    """The checked-out branch, or the start of a detached commit's id; empty outside a repository."""
    try:
        head = (git_folder(project_root(cwd)) / "HEAD").read_text().strip()
    except (OSError, ValueError):
        return ""
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7]
