"""The permission modes."""

from typing import Literal

Mode = Literal["plan", "ask", "auto", "full"]
MODES: dict[Mode, str] = {  # the strictest first
    "plan": "read only; nothing changes",
    "ask": "each change and command asks first",
    "auto": "free in the project and its sandbox",
    "full": "no sandbox and no questions",
}


def stricter(one: Mode, other: Mode) -> Mode:
    return min(one, other, key=list(MODES).index)
