"""Reading and saving the small files that configure pi."""

import json
import re
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec

from pi_core.ai.messages import Json
from pi_core.ai.unicode import scrub_json
from pi_core.config.paths import data_dir
from pi_core.errors import ConfigError
from pi_core.system.files import make_private_dir, write_private
from pi_core.system.imports import importing
from pi_core.system.locks import lock_file

T = TypeVar("T")
MAX_FILE_BYTES = 4 * 1024 * 1024
_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*"?)|//[^\n]*|,(?=\s*[}\]])')


def read_text(path: Path) -> str | None:
    """The file's text with LF line ends, or `None` if there is no such file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB. Shorten it.")
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None


def read_json(path: Path) -> Json:
    """The object in a JSON file, which may hold `//` comments and trailing commas; `{}` if there is none."""
    text = read_text(path) or ""
    for _ in range(2):  # a comment may stand between a comma and its bracket
        text = _COMMENT_OR_LAST_COMMA.sub(lambda match: match[1] or "", text)
    try:
        data = scrub_json(json.loads(text if text.strip() else "{}", parse_constant=_refuse_constant))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}. Correct it or remove it.") from None
    if not isinstance(data, dict):
        raise ConfigError(f"{path} must hold one JSON object, in braces.")
    return data


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number that JSON allows")


def validate(data: Any, shape: type[T], path: Path) -> T:
    """`data`, which came from `path`, as a `shape`."""
    try:
        return msgspec.convert(data, shape, strict=False)
    except msgspec.ValidationError as error:
        with importing("pi_core.config.choices"):
            from pi_core.config.choices import choices_for

        choices = ", ".join(map(json.dumps, choices_for(error, shape)))
        fix = f"Choose one of: {choices}." if choices else "Correct that value."
        raise ConfigError(f"{path}: {error}. {fix}") from None


def update_json(path: Path, change: Callable[[Json], object]) -> None:
    """Apply `change` to the file's object under a lock. Unknown keys stay; a broken file is left alone."""
    try:
        with lock_file(_lock_for(path), timeout=5):
            data = read_json(path)
            change(data)
            _keep_comments(path)
            write_private(path, msgspec.json.format(msgspec.json.encode(data)) + b"\n")
    except OSError as error:
        raise ConfigError(f"Cannot save {path}: {error.strerror or error}.") from None


def _lock_for(path: Path) -> Path:
    """That of a project's file lies elsewhere, so that it is not left in the repository."""
    if make_private_dir(path.parent).name != ".pi":
        return path.with_name(f".{path.name}.lock")
    return make_private_dir(data_dir()) / f".project-{path.name}.lock"


def _keep_comments(path: Path) -> None:
    """Saving drops comments, so a file that has some is first copied beside itself."""
    text = read_text(path) or ""
    if any(match[0].startswith("//") for match in _COMMENT_OR_LAST_COMMA.finditer(text)):
        write_private(path.with_name(f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}.bak"), path.read_bytes())
