"""Gives the model a subfolder's instructions when it first works below that folder."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pi_core.agent.description import CallDescription
from pi_core.agent.messages import INSTRUCTIONS_NOTE, AgentMessage, CustomMessage, InjectionDetails
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.ai.messages import AssistantMessage
from pi_core.ai.unicode import scrub
from pi_core.config.instructions import as_prompt, files_in
from pi_core.config.paths import project_root
from pi_core.log.conversation import Conversation

MAX_WORDS = 40  # of a command, to try as paths
# Looked for by name, since listing a folder would cost more the more it holds.
_USUAL_NAMES = (
    "AGENTS.md",
    "AGENTS.MD",
    "agents.md",
    "Agents.md",
    "claude.md",
    "Claude.md",
    ".claude/CLAUDE.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.MD",
    "CLAUDE.local.md",
)
# What lies there is someone else's code, and its instructions are not the user's.
_FOREIGN = frozenset({".git", "node_modules", "site-packages", "vendor", "third_party", ".venv", "venv"})
_LEAD = "These instructions apply to work below their own folders, and win there over more general ones."

ReadInstructions = Callable[[list[Path]], list[tuple[Path, str]]]


class NestedInstructions(TurnHook):
    """A file rests while the model can still read it, so a compaction arms it again."""

    def __init__(
        self, read: ReadInstructions, loaded: list[Path], conversation: Conversation, cwd: Path
    ) -> None:
        self._read = read
        self._loaded = loaded  # in the system prompt
        self._conversation = conversation
        self._cwd = cwd
        self._root = project_root(cwd)
        self._files: dict[Path, list[Path]] = {folder: [] for folder in (cwd, *cwd.parents)}

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        described = (turn.describe(call.name, call.arguments) for call in reply.calls)
        folders = (
            folder for call in described for name in _names_in(call) for folder in self._folders_to(name)
        )
        files = dict.fromkeys(file for folder in folders for file in self._files_in(folder))
        if not files:
            return []
        notes = (
            note for _, note in self._conversation.view.injections if note.custom_type == INSTRUCTIONS_NOTE
        )
        known = {*map(str, self._loaded), *(file for note in notes for file in note.injection.files)}
        texts = self._read([file for file in files if str(file) not in known])
        if not (texts := [(path, text) for path, text in texts if str(path) not in known]):
            return []
        details = InjectionDetails(files=[str(path) for path, _ in texts])
        return [CustomMessage.injected(INSTRUCTIONS_NOTE, scrub(f"{_LEAD}\n\n{as_prompt(texts)}"), details)]

    def _folders_to(self, name: str) -> Iterator[Path]:
        """From the project's root down to the path itself."""
        path, folder = os.path.normpath(os.path.join(self._cwd, name)), self._root
        top = os.path.join(folder, "")
        for part in path.removeprefix(top).split("/") if path.startswith(top) else ():
            folder /= part
            if folder not in self._files and (part in _FOREIGN or not os.path.isdir(folder)):
                return
            yield folder

    def _files_in(self, folder: Path) -> list[Path]:
        if folder not in self._files:
            has_any = any(os.path.lexists(f"{folder}/{name}") for name in _USUAL_NAMES)
            self._files[folder] = files_in(folder) if has_any else []
        return self._files[folder]


def _names_in(call: CallDescription) -> list[str]:
    if call.kind != "execute":
        return [call.path] if call.path else []
    found = re.findall(
        r"(?:\b(?:cd|pushd)|\s-C)\s+[\"']?([\w./@-]+)|(?<![\w./@-])([\w.@-]*/[\w./@-]*)", call.subject[:4000]
    )
    return [entered or path for entered, path in found[:MAX_WORDS]]
