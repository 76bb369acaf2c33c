"""Tells the model the date, the system and the state of git, in a message so that the prompt stays cached."""

import asyncio
import os
import platform
import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pi_core.agent.messages import CustomMessage
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.ai.unicode import scrub
from pi_core.config.git import current_branch, git_folder, read_small, unfinished_operation
from pi_core.config.paths import project_root
from pi_core.log.conversation import Conversation
from pi_core.log.entries import ENVIRONMENT_NOTE
from pi_core.undo.git import Git

MAX_INDEX_BYTES = 1_000_000  # about 10,000 files
STATUS_SECONDS = 0.3
MAX_FILES = 8
MAX_NAME = 100


class EnvironmentNote(TurnHook):
    """It looks once in a run, and speaks if the context has no note that is still true."""

    def __init__(self, conversation: Conversation, cwd: Path, mask: Callable[[str], str]) -> None:
        self._conversation = conversation
        self._cwd = cwd
        self._mask = mask
        self._has_looked = False

    async def prepare(self, turn: TurnContext) -> None:
        last = self._conversation.view.environment
        if self._has_looked:
            return
        self._has_looked = True
        root = project_root(self._cwd)
        system = platform.system().replace("Darwin", "macOS")
        branch = current_branch(self._cwd)[:MAX_NAME]
        git = f"on {branch}{_operation(root)}" if branch else "no repository"
        facts = f"Date: {time.strftime('%Y-%m-%d')}\nSystem: {system} {platform.machine()}\nGit: {git}"
        facts = self._mask(scrub(facts))
        # Changed files alone are no reason for another note: the model changes them all the time.
        if last is None or last.details != {"facts": facts}:
            changes = self._mask(await asyncio.to_thread(_changes, root)) if branch else ""
            text = f"<environment>\n{facts}{changes}\n</environment>"
            self._conversation.record(CustomMessage(ENVIRONMENT_NOTE, text, False, {"facts": facts}))


def _operation(root: Path) -> str:
    name = unfinished_operation(git_folder(root))
    return f", in the middle of a {name}" if name else ""


def _changes(root: Path) -> str:
    """Empty if git cannot tell quickly and safely."""
    with suppress(OSError, subprocess.TimeoutExpired):
        folder = git_folder(root)
        if (folder / "index").stat().st_size <= MAX_INDEX_BYTES and not _may_run_filters(folder):
            lines = _status(folder, root)
            listed = "".join(f"\n{line[:MAX_NAME]}" for line in lines[:MAX_FILES])
            more = f"\nand {len(lines) - MAX_FILES} more" if len(lines) > MAX_FILES else ""
            return f", with uncommitted changes:{listed}{more}" if lines else ", clean"
    return ""


def _may_run_filters(folder: Path) -> bool:
    """`git status` runs the repository's own clean filters, and no option stops that."""
    common = folder / read_small(f"{folder}/commondir").strip()
    files = [file for file in (common / "config", folder / "config.worktree") if file.exists()]
    return any(
        file.stat().st_size > 100_000 or re.search(r"(?i)\[\s*(filter|include)", read_small(str(file)))
        for file in files
    )


def _status(folder: Path, root: Path) -> list[str]:
    place = ("-C", str(root), "--work-tree", str(root), "--no-optional-locks")
    command = ("status", "--porcelain", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal")
    with Git(os.fsencode(folder), root).start(*place, *command) as git:
        try:
            output, _ = git.communicate(timeout=STATUS_SECONDS)
        finally:
            git.kill()
    if git.returncode:
        raise OSError("git status failed")
    return output.decode(errors="replace").splitlines()
