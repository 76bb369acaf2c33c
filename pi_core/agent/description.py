"""What a tool says about one of its calls: to front ends, to summaries and to stream rules."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pi_core.ai.messages import Json

CallKind = Literal["read", "list", "search", "edit", "execute", "fetch", "think", "other"]
MAX_VALUE = 200  # characters of one argument in a subject


class CallDescription(Struct, frozen=True):
    """Plain text, which each front end makes safe for its own medium."""

    label: str  # "Read"
    subject: str = ""  # "cart.py:1-40"; for the kind `execute`, the whole command
    kind: CallKind = "other"
    path: str | None = None  # the file or folder that the call names
    added_text: str | None = None  # what it puts into that file
    is_whole_file: bool = False  # whether that text replaces all of the file
    asks_user: bool = False  # whether its result holds the user's own words


Describe = Callable[[str, Json], CallDescription]  # takes a tool's name and a call's arguments


def describe_plainly(label: str, arguments: Json) -> CallDescription:
    subject = " ".join(f"{name}={brief(value)}" for name, value in arguments.items())
    return CallDescription(label, subject, path=path_argument(arguments))


def brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= MAX_VALUE else text[:MAX_VALUE] + "…"


def text_argument(arguments: Json, name: str) -> str:
    value = arguments.get(name)
    return str(value) if isinstance(value, str | int | float) else ""


def path_argument(arguments: Json) -> str | None:
    path = arguments.get("path")
    return path if isinstance(path, str) else None


def shown_path(arguments: Json, cwd: Path) -> str:
    """The `path` argument, as short as it can be said from the working folder."""
    path = text_argument(arguments, "path").removeprefix(f"{cwd}/").removeprefix("./")
    return "." if path == str(cwd) else path
