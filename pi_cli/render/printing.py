"""Rows as text for a terminal's scrollback."""

from collections.abc import Iterable

from msgspec.structs import replace
from rich.console import Console
from rich.segment import Segment, Segments

from pi_cli.render.entries import Prose, UserPrompt
from pi_cli.render.key_names import KeyNames
from pi_cli.render.rows import Row
from pi_cli.render.theme import Theme


def as_text(rows: Iterable[Row], console: Console) -> str:
    """`rows` with the escape codes that `console` understands; each ends in a newline."""
    with console.capture() as capture:
        segments = [segment for row in rows for segment in (*row.segments(), Segment.line())]
        console.print(Segments(segments), crop=False)
    return capture.get()


def print_exchange(prompt: str, answer: str, theme: Theme) -> None:
    """Print a prompt and its answer as the chat shows them, each followed by a blank line."""
    console, theme = Console(), replace(theme, keys=KeyNames())  # no key works in the scrollback
    for entry in (UserPrompt(prompt), Prose(answer)):
        if entry.text.strip():
            rows = [row for part in entry.parts(False) for row in part.draw(console.width - 1, theme)]
            console.file.write(as_text([*rows, Row()], console))
    console.file.flush()
