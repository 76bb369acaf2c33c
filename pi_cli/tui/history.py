"""What was typed before, kept across launches: one JSON string a line."""

import contextlib
import json
import os
from functools import cached_property
from pathlib import Path

from pi_core.system.files import make_private_dir, write_private

KEPT_ENTRIES = 500
TRIM_BYTES = 8 << 20


class InputHistory:
    """Without a `path` it lasts as long as the process. A file that cannot be used is no reason to stop."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._added: list[str] = []

    @cached_property
    def entries(self) -> list[str]:
        """Oldest first. The file is read when this is first wanted."""
        return list(reversed(dict.fromkeys(reversed(self._saved() + self._added))))

    def add(self, text: str) -> None:
        if not text.strip():
            return
        self._added.append(text)
        self.__dict__.pop("entries", None)
        if self._path:
            with contextlib.suppress(OSError):
                self._append(self._path, text)

    def _saved(self) -> list[str]:
        entries = []
        with contextlib.suppress(OSError):
            for line in self._path.read_bytes().splitlines()[-KEPT_ENTRIES:] if self._path else []:
                with contextlib.suppress(ValueError):
                    entries.append(str(json.loads(line)))
        return entries

    def _append(self, path: Path, text: str) -> None:
        make_private_dir(path.parent)
        with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            size_before = file.tell()
            if size_before and os.pread(file.fileno(), 1, size_before - 1) != b"\n":  # torn by a full disk
                file.write(b"\n")
            file.write(json.dumps(text).encode() + b"\n")
        if size_before > TRIM_BYTES:
            saved = path.read_bytes()
            write_private(path, saved[saved.rfind(b"\n", 0, -TRIM_BYTES // 2) + 1 :])
