"""What a session no longer uses, but has yet to release."""

import asyncio
from collections.abc import Awaitable, Callable

from pi_core.log.conversation import Conversation


class Retired:
    def __init__(self) -> None:
        self.closing: set[asyncio.Task[None]] = set()
        self._conversations: list[Conversation] = []

    def add(self, conversation: Conversation) -> None:
        self._conversations.append(conversation)

    def release_files(self, is_last_try: bool = False) -> None:
        """One that the disk refuses stays open, for another try."""
        left, self._conversations = self._conversations, []
        for conversation in left:
            if conversation.save() and not is_last_try:
                self._conversations.append(conversation)
            else:
                conversation.log.close()

    async def close(self, *closers: Callable[[], Awaitable[None]]) -> None:
        """Closing goes on if the caller is cancelled, or a file would stay locked and servers running."""

        async def close_all() -> None:
            for close in closers:
                await close()

        task = asyncio.create_task(close_all())
        self.closing.add(task)
        task.add_done_callback(self.closing.discard)
        await asyncio.shield(task)
