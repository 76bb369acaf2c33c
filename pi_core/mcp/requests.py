"""Asking a server for something, and why that failed, in terms that decide what happens next."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, Protocol

from pi_core.ai.messages import Json

FailureKind = Literal[
    "refused",  # the server has answered, and asking again would not help
    "failed",  # it could not be started, or kept silent
    "transient",  # the connection is sound, and the server is in trouble
    "undelivered",  # the connection is gone, and the server has not acted on the request
    "lost",  # the connection is gone, and the server may have acted
    "needs-auth",
]
OnProgress = Callable[[str], None]
MAX_PAGES = 100


class McpFailure(Exception):
    def __init__(self, text: str, kind: FailureKind = "failed", challenge: Any = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.challenge = challenge  # what the server asks of a sign-in, in the SDK's form


class Requester(Protocol):
    def __call__(
        self, method: str, params: Json, *, repeatable: bool = True, on_progress: OnProgress | None = None
    ) -> Awaitable[Json]:
        """The server's result, as it was sent. Raises `McpFailure`."""


def objects_in(value: object) -> list[Json]:
    """The objects of what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


async def list_all(request: Requester, method: str, key: str) -> list[Json]:
    """Every page of a list. Some servers give the same cursor for ever."""
    items: list[Json] = []
    cursors: list[str] = []
    while len(cursors) < MAX_PAGES:
        page = await request(method, {"cursor": cursors[-1]} if cursors else {})
        items += objects_in(page.get(key))
        cursor = page.get("nextCursor")
        if not cursor or str(cursor) in cursors:
            break
        cursors.append(str(cursor))
    return items
