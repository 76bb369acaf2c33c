"""Learns the secrets within pi's reach, and keeps them out of what the model and the log see."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from pi_core.agent.result import ToolResult
from pi_core.agent.tool import ToolError
from pi_core.ai.messages import Text
from pi_core.config.files import MAX_FILE_BYTES
from pi_core.config.places import Places
from pi_core.safety.secrets.files import HOME_FILES, may_hold_secrets, read_secrets
from pi_core.safety.secrets.masking import Masker
from pi_core.safety.secrets.recognition import LONG, Secret, secrets_in

MAX_SURVEYED_FOLDERS = 1000
UNSURVEYED_FOLDERS = (".git", ".venv", "venv", ".tox", ".cache", ".next", "node_modules", "__pycache__")
MASK = rb"\[masked:[\w.-]+\]"


def refuse_masks(args: Any, target: str | None) -> None:
    """Stop a call that would write a mask, unless the file `target` already holds that very text."""
    masks = set(re.findall(MASK, msgspec.json.encode(args)))
    if masks and target and os.path.isfile(target):
        with suppress(OSError), open(target, "rb") as file:
            masks -= set(re.findall(MASK, file.read(MAX_FILE_BYTES)))
    if masks:
        raise ToolError(
            f"Not done: {min(masks).decode()} stands for a secret that you cannot see, and writing it would "
            "destroy the real value. Change only the text around it, or append to the file."
        )


class Masks:
    """A value stays masked once it has been seen, even if its file is later moved or changed."""

    def __init__(self, places: Places, keys: Callable[[], set[str]]) -> None:
        self._places = places
        self._keys = keys
        self.surveyed = False
        self._stamps: dict[str, int] = {}  # the change times of the files and folders that have been read
        self._watched: set[str] = set()  # the files that are looked at before and after each call
        self._knows_surroundings = False
        self._secrets: frozenset[Secret] = frozenset()
        self._masker = Masker(())

    def watch(self, path: str) -> None:
        """Take the secrets of this file too, if it is of a kind that holds them."""
        if may_hold_secrets(path):
            self._watched.add(path)

    def survey(self) -> None:
        """Find the secret files in the project's subfolders, nearest first. It blocks."""
        folders = [] if self._places.holds_home else self._places.folders()
        for folder in islice(folders, MAX_SURVEYED_FOLDERS):
            with suppress(OSError), os.scandir(folder) as listing:
                for item in listing:
                    if not item.is_dir(follow_symlinks=False):
                        self.watch(item.path)
                    elif item.name not in UNSURVEYED_FOLDERS:
                        folders.append(item.path)
        self.surveyed, self._knows_surroundings = True, False

    def refresh(self) -> None:
        found = {Secret("API_KEY", key) for key in self._keys() if len(key) >= LONG}
        if not self._knows_surroundings:
            self._knows_surroundings = True
            found.update(secret for name, value in os.environ.items() for secret in secrets_in(name, value))
            found |= self._read_changed(f"{self._places.home}/{name}" for name in HOME_FILES.split())
        for folder in {self._places.root, self._places.cwd}:
            if self._changed(folder):
                with suppress(OSError):
                    for name in os.listdir(folder):
                        self.watch(os.path.join(folder, name))
        found |= self._read_changed(list(self._watched))
        if not found <= self._secrets:
            self._secrets |= found
            self._masker = Masker(self._secrets)  # swapped whole, since tools mask from their threads

    def _read_changed(self, paths: Iterable[str]) -> set[Secret]:
        changed = [path for path in paths if self._changed(path) and os.path.isfile(path)]
        return {secret for path in changed for secret in read_secrets(path)}

    def _changed(self, path: str) -> bool:
        try:
            stamp = os.stat(path).st_ctime_ns
        except OSError:
            return False
        changed, self._stamps[path] = self._stamps.get(path) != stamp, stamp
        return changed

    def text(self, text: str) -> str:
        return self._masker.mask(text)

    def result(self, result: ToolResult) -> ToolResult:
        content = [
            Text(self.text(block.text)) if isinstance(block, Text) else block for block in result.content
        ]
        return replace(result, content=content, details=self._data(result.details))

    def _data(self, data: Any) -> Any:
        match data:
            case str():
                return self.text(data)
            case dict():
                return {key: self._data(value) for key, value in data.items()}
            case list() | tuple():
                return [self._data(item) for item in data]
        return data
