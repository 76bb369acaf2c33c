"""A shell command's side of a sign-in."""

import asyncio
import os
import select
import sys
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from pi_cli.render.plain import clean
from pi_core.config.programs import trusted_environment
from pi_core.oauth.prompt import SignInError
from pi_core.system.browser import open_in_browser

T = TypeVar("T")
SIGN_IN_SECONDS = 300


class ShellSignIn:
    def __init__(self, opens_browser: bool = True) -> None:
        self._opens_browser = opens_browser

    def show(self, url: str) -> None:
        print(f"Sign in at this address:\n\n{clean(url)}\n", flush=True)
        if self._opens_browser:
            open_in_browser(url, trusted_environment(Path.cwd()))

    async def ask(self, problem: str) -> str | None:
        question = problem or "If the browser is on another machine, paste the address that it ends at."
        print(f"{question}\n> ", end="", file=sys.stderr, flush=True)
        try:
            # A thread that waited for the line could not be cancelled when the browser comes back.
            while not select.select([0], [], [], 0)[0]:
                await asyncio.sleep(0.02)
            if (line := os.read(0, 65536)) or os.isatty(0):
                return line.decode(errors="replace") if line else None
            return await asyncio.Future[str]()  # there is no input, so only the browser can answer
        except asyncio.CancelledError:
            print(file=sys.stderr)
            raise


async def within(seconds: float, sign_in: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(sign_in, seconds)
    except TimeoutError:
        raise SignInError(f"The sign-in was not finished within {seconds:g} s. Try again.") from None
