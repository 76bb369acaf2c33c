"""Where refreshed tokens wait while `auth.json` cannot be saved, since the ones in it are used up."""

import contextlib
import os
from pathlib import Path

import msgspec

from pi_core.ai.messages import Record
from pi_core.models.sign_in.saved import PlanTokens

RESERVED_BYTES = 32_768
_in_memory: dict[
    str, PlanTokens
] = {}  # by the refresh token that they replace; if the disk refuses these too


class _Replacement(Record):
    replaces: str  # the refresh token in `auth.json`
    tokens: PlanTokens


class SpareTokens:
    """Those that replace `saved`. The file is written in place, so that this needs no new space."""

    def __init__(self, key_file: Path, saved: PlanTokens) -> None:
        self._path = key_file.with_name("auth.json.refreshed")  # in pi's own folder, which tools cannot read
        self._saved = saved

    def newest(self) -> PlanTokens:
        known = [_in_memory.get(self._saved.refresh)]
        with contextlib.suppress(OSError, msgspec.DecodeError):
            written = msgspec.json.decode(self._path.read_bytes(), type=_Replacement)
            known.append(written.tokens if written.replaces == self._saved.refresh else None)
        return max(filter(None, known), key=lambda tokens: tokens.expires, default=self._saved)

    def reserve(self) -> None:
        """Call it before a refresh token is used up. Raises `OSError`."""
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(b" " * (RESERVED_BYTES - file.tell()))

    def keep(self, tokens: PlanTokens) -> None:
        _in_memory[self._saved.refresh] = tokens
        with contextlib.suppress(OSError), self._path.open("r+b") as file:
            file.write(msgspec.json.encode(_Replacement(self._saved.refresh, tokens)).ljust(RESERVED_BYTES))
            file.flush()
            os.fsync(file.fileno())

    def discard(self) -> None:
        _in_memory.pop(self._saved.refresh, None)
        with contextlib.suppress(OSError):
            self._path.unlink()
