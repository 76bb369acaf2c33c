"""Questions for the user, which each front end shows in its own way."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from msgspec import Struct

YES, NO = "Yes", "No"


class Inquiry(Struct, frozen=True):
    kind: Literal["select", "confirm", "input", "editor"]
    title: str
    text: str = ""  # what is to be confirmed or chosen; an input's placeholder; an editor's first text
    options: Sequence[str] = ()  # a confirmation's are `YES` and `NO`
    timeout: float | None = None  # seconds


class Dialogs:
    """A front end sets `show`, which gives an option or a text, or `None` if the user declines to answer."""

    def __init__(self) -> None:
        self.show: Callable[[Inquiry], Awaitable[str | None]] | None = None
        self._turn = asyncio.Lock()

    async def ask(self, inquiry: Inquiry) -> str | None:
        """`None` too if nobody is there, or the time is up."""
        if self.show is None:
            return None
        try:
            async with self._turn, asyncio.timeout(inquiry.timeout):
                answer = await self.show(inquiry)
        except TimeoutError:
            return None
        return answer if not inquiry.options or answer in inquiry.options else None
