"""What a server offers, and keeping that up to date."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable

from msgspec import Struct, field

from pi_core.ai.messages import Json
from pi_core.mcp.requests import McpFailure, Requester, list_all

PROMPTS_SECONDS = 5  # the tools do not wait longer for them
# Some servers announce a change after each listing. They get this many listings in that many seconds.
BURST, BURST_SECONDS = 5, 15


class ServerCatalog(Struct):
    tools: list[Json] = field(default_factory=list)
    prompts: list[Json] = field(default_factory=list)
    has_resources: bool = False
    instructions: str = ""


async def fetch_catalog(request: Requester, capabilities: Json, instructions: str) -> ServerCatalog:
    catalog = ServerCatalog(has_resources="resources" in capabilities, instructions=instructions)
    try:  # some servers have tools, and declare nothing
        if "tools" in capabilities or not capabilities:
            catalog.tools = await list_all(request, "tools/list", "tools")
    except McpFailure as failure:
        if failure.kind != "refused" or capabilities.keys() == {"tools"}:
            raise
    if "prompts" in capabilities:
        with contextlib.suppress(McpFailure, TimeoutError):
            listing = list_all(request, "prompts/list", "prompts")
            catalog.prompts = await asyncio.wait_for(listing, PROMPTS_SECONDS)
    return catalog


class CatalogWatch:
    def __init__(self) -> None:
        self.is_current = asyncio.Event()  # false only while a listing is due at once
        self.is_current.set()
        self._changed = asyncio.Event()
        self._listed: deque[float] = deque(maxlen=BURST)

    def note_change(self) -> None:
        self._changed.set()
        if not self._pause():
            self.is_current.clear()

    async def follow(self, relist: Callable[[], Awaitable[None]]) -> None:
        """Until cancelled. If a listing fails, the one before it stands."""
        try:
            while await self._changed.wait():
                await asyncio.sleep(self._pause())
                self._changed.clear()
                self._listed.append(time.monotonic())
                with contextlib.suppress(McpFailure):
                    await relist()
                if self._pause() or not self._changed.is_set():
                    self.is_current.set()
        finally:
            self.is_current.set()

    def _pause(self) -> float:
        return max(self._listed[0] + BURST_SECONDS - time.monotonic(), 0) if len(self._listed) == BURST else 0
