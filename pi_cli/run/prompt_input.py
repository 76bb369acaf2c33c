"""Builds prompts from the command line's words, its `@files` and piped input."""

import os
import select
import sys
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct, field

from pi_cli.stderr import say
from pi_core.agent.tool import ToolError
from pi_core.ai.messages import Content, Text
from pi_core.errors import UsageError
from pi_core.tools.images import load_image

MAX_INPUT_BYTES = 16 * 1024 * 1024
STDIN_PATIENCE = 2  # seconds


class Prompts(Struct):
    first: str = ""
    attachments: list[Content] = field(default_factory=list)  # they go with the first
    later: list[str] = field(default_factory=list)


def read_words(words: list[str], joins: bool, requires_files: bool = True) -> Prompts:
    """Each word that is no `@file` is a message, unless `joins` makes one of them all."""
    files = [
        word
        for word in words
        if _names_file(word) and (requires_files or os.path.isfile(os.path.expanduser(word[1:])))
    ]
    texts = [word for word in words if word not in files and word.strip()]
    first, *later = [" ".join(texts)] if joins or not texts else texts
    return Prompts(first, [_attach(Path(os.path.expanduser(word[1:]))) for word in files], later)


def read_prompts(words: list[str], joins: bool) -> Prompts:
    """With the piped input."""
    prompts, piped = read_words(words, joins), _read_stdin()
    if not prompts.first:
        prompts.first = piped
    elif piped.strip():
        prompts.attachments.insert(0, Text(f"<stdin>\n{piped}\n</stdin>"))
    if not (prompts.first.strip() or prompts.attachments):
        raise UsageError(
            'There is no prompt. Give one, as in `pi run "explain this project"`, or pipe it in.'
        )
    return prompts


def _names_file(word: str) -> bool:
    """A sentence may begin with @ too."""
    return word.startswith("@") and len(word) > 1 and (" " not in word or os.path.exists(word[1:]))


def _attach(path: Path) -> Content:
    try:
        if path.is_file() and (image := load_image(path)):
            return image
        with path.open("rb") as file:
            return Text(f'<file name="{path}">\n{_read_text(file, str(path))}\n</file>')
    except OSError as error:
        raise UsageError(
            f"Cannot attach {path}: {error.strerror}. Give the path of a file after @."
        ) from None
    except ToolError as error:
        raise UsageError(str(error)) from None


def _read_stdin() -> str:
    if sys.stdin.isatty():
        return ""
    if not select.select([sys.stdin], [], [], STDIN_PATIENCE)[0]:
        say("Waiting for piped input. If none is coming, run pi with </dev/null.")
    return _read_text(sys.stdin.buffer, "The piped input")


def _read_text(file: BinaryIO, name: str) -> str:
    data = file.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(
            f"{name} is over the limit of {MAX_INPUT_BYTES >> 20} MB. Name the file in the prompt instead."
        )
    if b"\0" in data:
        raise UsageError(f"{name} is binary or UTF-16. Give UTF-8 text; an image can be attached with @FILE.")
    return data.decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n").rstrip("\n")
