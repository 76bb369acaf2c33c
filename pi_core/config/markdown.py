"""Markdown files with YAML front matter: skills, templates and rules."""

import os
import re
from pathlib import Path

from pi_core.ai.messages import Json
from pi_core.config.files import read_text
from pi_core.errors import ConfigError
from pi_core.system.imports import importing

MARKDOWN_SUFFIXES = (".md", ".mdc")
MAX_FRONT_MATTER = 64 * 1024
# People write `description: Fix: a bug` and `argument-hint: [a] [b]`, which YAML would refuse.
_PROSE_LINE = r"(?m)^(description|argument-hint):[ \t]+([^\s'\"|>].*)$(?!\n[ \t])"


def list_folder(folder: Path, suffix: str | tuple[str, ...] = "") -> list[Path]:
    """What is in `folder`, by name, less hidden files; nothing if it cannot be listed."""
    try:
        names = [name for name in os.listdir(folder) if name.lower().endswith(suffix) and name[0] != "."]
    except OSError:
        return []
    return [folder / name for name in sorted(names)]


def markdown_files(folder: Path) -> list[Path]:
    return list_folder(folder, MARKDOWN_SUFFIXES)


def read_document(path: Path) -> tuple[Json, str]:
    """The front matter, which may be absent, and the body."""
    text = (read_text(path) or "").strip()
    parts = re.split(r"(?m)^---[ \t]*$", text, maxsplit=2)
    if len(parts) < 3 or parts[0]:
        return {}, text
    if len(parts[1]) > MAX_FRONT_MATTER:
        raise ConfigError(f"{path}: the front matter is over the limit of {MAX_FRONT_MATTER >> 10} KB.")
    with importing("yaml"):
        import yaml

    try:
        # Every value stays a string, so that `name: no` or `condition: 404` mean what they say.
        data = yaml.load(re.sub(_PROSE_LINE, _quoted, parts[1]), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(
            f"{path}: the front matter is not valid YAML{where}: {getattr(error, 'problem', error)}. "
            "Put values that hold : * [ { or \\ in single quotes."
        ) from None
    if not isinstance(data, dict):
        raise ConfigError(f"{path}: the front matter must be `key: value` lines.")
    return {key[:1].lower() + key[1:]: value for key, value in data.items()}, parts[2].strip()


def text_field(front: Json, key: str) -> str:
    """The value on one line; empty unless it is text, since YAML's aliases can make a list of any size."""
    value = front.get(key)
    return " ".join(value.split()) if isinstance(value, str) else ""


def _quoted(line: re.Match[str]) -> str:
    return "{}: '{}'".format(line[1], line[2].strip().replace("'", "''"))
