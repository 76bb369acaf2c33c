"""Warnings and errors for the user."""

import contextlib
import sys

from pi_cli.render.plain import clean


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        print(f"pi: {clean(text)}", file=sys.stderr, flush=True)
