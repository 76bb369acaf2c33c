"""Keeps secret values out of what the model and the log see."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pi_core.agent.result import ToolResult
from pi_core.agent.tool import ToolError
from pi_core.ai.messages import Text
from pi_core.config.files import MAX_FILE_BYTES
from pi_core.config.places import Places, is_env_file
from pi_core.tools.limits import CUT

LONG = 12  # a shorter value may be an ordinary word, so it is masked only beside its name
SHORTEST_PIECE = 4
MAX_SURVEYED_FOLDERS = 1000
MASK = rb"\[masked:[\w.-]+\]"
ASSIGNMENT = r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*))"""
SECRET_NAME = (
    r"(?i)secret|passw|passphrase|credential|(key|token|(\b|_)(pass|pwd|pw|auth|salt|dsn|pat))(\b|_)"
)
NOT_SECRET = r"(?i)true|false|null|none|\$\{?\w+\}?|(\.{0,2}|~)/[\w./-]*\.\w+|https?://[^@?]*|"
URL_PASSWORD = r"://[^/:@\s]*:([^@\s]+)@"


def env_secrets(text: str) -> Iterator[tuple[str, str]]:
    """The names and values in a `.env` file that look secret; a port or a host name does not."""
    for name, double, single, bare in re.findall(ASSIGNMENT, text):
        value = double or single or re.split(r"\s#", bare, maxsplit=1)[0].strip()
        if password := re.search(URL_PASSWORD, value):
            yield name, password[1]
        elif _looks_random(value) or (re.search(SECRET_NAME, name) and not re.fullmatch(NOT_SECRET, value)):
            yield name, value
            lines = re.split(r"\n|\\n", value)  # a key over many lines is shown with any line ending
            yield from ((name, line) for line in lines if len(line) >= LONG and not line.startswith("-----"))


def _looks_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9]{20,}", value)
    return any(not run.isalpha() and not run.isdigit() for run in runs)


def _overlap(left: str, right: str) -> int:
    """The length of the longest end of `left` with which `right` begins."""
    if right[:SHORTEST_PIECE] not in left:
        return 0
    sizes = range(min(len(left), len(right)), SHORTEST_PIECE - 1, -1)
    return next((size for size in sizes if left.endswith(right[:size])), 0)


def _mask_pieces(text: str, value: str, mask: str) -> str:
    """Mask what is left of a value on either side of the places where a line was cut."""
    parts = text.split(CUT)
    for index, part in enumerate(parts):
        follows_cut, precedes_cut = index > 0, index < len(parts) - 1
        if follows_cut and precedes_cut and len(part) >= LONG and part in value:
            part = mask
        if follows_cut and (size := _overlap(value, part)):
            part = mask + part[size:]
        if precedes_cut and (size := _overlap(part[-len(value) :], value)):
            part = part[:-size] + mask
        parts[index] = part
    return CUT.join(parts)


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
        self._watched: dict[str, int | None] = {}  # change times of `.env` files and of their usual folders
        self._long: dict[str, str] = {}  # value to name
        self._short: set[tuple[str, str]] = set()

    def watch(self, path: str) -> None:
        """Take the secrets of this file too, if it is a `.env` file."""
        if is_env_file(os.path.basename(path)):
            self._watched.setdefault(path, None)

    def survey(self) -> None:
        """Find the `.env` files in the project's subfolders, nearest first. It blocks."""
        folders = [] if self._places.holds_home else [self._places.root]
        for folder in islice(folders, MAX_SURVEYED_FOLDERS):
            with suppress(OSError), os.scandir(folder) as listing:
                for item in listing:
                    if item.name[0] == ".":
                        self.watch(item.path)
                    elif item.is_dir(follow_symlinks=False) and item.name != "node_modules":
                        folders.append(item.path)
        self.surveyed = True

    def refresh(self) -> None:
        for key in self._keys():
            if len(key) >= LONG:
                self._learn("API_KEY", key)
        for folder in {self._places.root, self._places.cwd}:
            if self._changed(folder):
                with suppress(OSError):
                    for name in os.listdir(folder):
                        self.watch(os.path.join(folder, name))
        for path in list(self._watched):
            if self._changed(path) and os.path.isfile(path):
                with suppress(OSError), Path(path).open(encoding="utf-8-sig", errors="replace") as file:
                    for name, value in env_secrets(file.read(MAX_FILE_BYTES)):
                        self._learn(name, value)

    def _changed(self, path: str) -> bool:
        try:
            stamp = os.stat(path).st_ctime_ns
        except OSError:
            return False
        changed, self._watched[path] = self._watched.get(path) != stamp, stamp
        return changed

    def _learn(self, name: str, value: str) -> None:
        if len(value) < LONG:
            self._short.add((name, value))
        else:
            self._long.setdefault(value, name)

    def text(self, text: str) -> str:
        for value in sorted(self._long, key=len, reverse=True):  # one may hold another
            text = text.replace(value, f"[masked:{self._long[value]}]")
        for name, value in self._short:
            if name in text and value in text:
                lead = rf"""(?<!\w){re.escape(name)}["']?[ \t]*[=:][ \t]*["']?(?:[\w+]+://[^/:@\s]*:)?"""
                text = re.sub(rf"({lead}){re.escape(value)}(?!\w)", rf"\1[masked:{name}]", text)
        if CUT in text:
            named = [(value, name) for name, value in self._short if name in text]
            for value, name in (*self._long.items(), *named):
                text = _mask_pieces(text, value, f"[masked:{name}]")
        return text

    def result(self, result: ToolResult) -> ToolResult:
        if not self._long and not self._short:
            return result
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
