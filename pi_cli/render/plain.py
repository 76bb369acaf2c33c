"""Text from outside, made safe for a terminal, and small figures in words."""

import json
import re
import traceback

from pi_core.system.control_codes import strip_control_codes

_LAYOUT_MARKS = r"\u2028-\u202e\u2066-\u2069\ud800-\udfff"  # they reorder or break lines; half surrogates
_INVISIBLE = rf"[\x00-\x08\x0b-\x1f\x7f-\x9f{_LAYOUT_MARKS}]"


def clean(text: str) -> str:
    """`text` without escape sequences and control codes. Tabs stay, and line ends become LF."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    text = strip_control_codes(text.replace("\r\n", "\n").replace("\r", "\n"))
    return re.sub(f"[{_LAYOUT_MARKS}]", "", text)


def reveal(text: str) -> str:
    """`text` with its control codes spelled out, for a command or a change in which nothing may hide."""
    return text if text.isprintable() else re.sub(_INVISIBLE, lambda code: ascii(code[0])[1:-1], text)


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def fenced(text: str, language: str = "") -> str:
    """`text` in a Markdown fence that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def without_json(error: str) -> str:
    """A provider's error, with the words of its JSON body in place of that body."""
    head, colon, rest = error.partition(": ")
    words: list[str] = []

    def collect(found: dict[str, object]) -> None:
        words.extend(text for key in ("raw", "message", "error") if isinstance(text := found.get(key), str))

    try:
        end = json.JSONDecoder(object_hook=collect).raw_decode(rest)[1]
    except (ValueError, RecursionError):
        return error
    return head + colon + " · ".join(dict.fromkeys(reversed(words))) + rest[end:] if any(words) else error


def bug_report(error: Exception) -> str:
    """What went wrong and where, without the local variables, which may hold keys."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{frame.filename.rpartition('/')[2]}:{frame.lineno}"
    return f"A bug in pi: {type(error).__name__}: {str(error)[:300]} ({place})"


def abridged(lines: list[str], most: int = 200) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"… {len(lines) - most:,} more"]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60}m"
    return f"{minutes}m {rest}s" if minutes else f"{rest}s"
