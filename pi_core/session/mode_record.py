"""Keeps the permission mode in the log, so that resuming a session does not loosen it."""

from pi_core.config.modes import MODES, Mode, stricter
from pi_core.log.conversation import Conversation
from pi_core.log.entries import CustomEntry

MODE_MARK = "pi.mode"


class ModeRecord:
    """The mode belongs to the whole session, so a move in the tree does not change it."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._modes: list[Mode] = [
            mode
            for entry in conversation.log.entries.values()
            if isinstance(entry, CustomEntry) and entry.custom_type == MODE_MARK
            for mode in MODES
            if entry.data == mode
        ]

    def kept(self, usual: Mode) -> Mode:
        """The mode to go on in. A file can only tighten `usual`, as it may come from anywhere."""
        return stricter(self._modes[-1], usual) if self._modes else usual

    def before_planning(self, usual: Mode) -> Mode:
        """Where leaving plan mode leads, likewise."""
        return next((stricter(mode, usual) for mode in reversed(self._modes) if mode != "plan"), usual)

    def note(self, mode: Mode, default: Mode) -> None:
        """A session that never leaves the default mode gets no entry."""
        if mode != (self._modes[-1] if self._modes else default):
            self._modes.append(mode)
            self._conversation.store(MODE_MARK, mode)
