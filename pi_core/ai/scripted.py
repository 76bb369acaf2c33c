"""A model that plays a script: for tests, and for `pi demo`."""

import asyncio
import itertools
from collections.abc import Callable, Sequence

import msgspec

from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Block, Message, Text, Thinking, ToolCall
from pi_core.ai.model import Model, Request
from pi_core.ai.price import Price
from pi_core.ai.reply import Reply

ReplyPart = str | Block | ProviderError  # an error fails the reply at that point
ScriptedReply = ReplyPart | Sequence[ReplyPart]
Step = ScriptedReply | Callable[[Request], ScriptedReply]
CHUNK = 12
_call_numbers = itertools.count(1)


def call(name: str, /, **arguments: object) -> ToolCall:
    """A tool call for a script."""
    return ToolCall(f"call_{next(_call_numbers)}", name, arguments)


class Script:
    """Answers each request with the next step, and with `then` once they run out.

    `pause` is the seconds between deltas. `requests` holds the messages of each request.
    """

    def __init__(
        self, *steps: Step, then: Step | None = None, pause: float = 0, context_window: int = 200_000
    ) -> None:
        last = ProviderError("The script has no more replies.", "invalid") if then is None else then
        self.requests: list[list[Message]] = []
        self.model = Model(
            "scripted",
            "script",
            "scripted",
            context_window=context_window,
            takes_images=True,
            price=Price(),
            adapter=self._play,
        )
        self._steps = itertools.chain(steps, itertools.repeat(last))
        self._pause = pause

    async def _play(self, request: Request, reply: Reply) -> None:
        self.requests.append(list(request.context.messages))
        step = next(self._steps)
        turn = step(request) if callable(step) else step
        for part in [turn] if isinstance(turn, ReplyPart) else turn:
            if isinstance(part, ProviderError):
                raise part
            await self._stream_block(Text(part) if isinstance(part, str) else part, reply)
        reply.finish("stop")

    async def _stream_block(self, block: Block, reply: Reply) -> None:
        match block:
            case Text():
                index, text = reply.open(Text("")), block.text
            case Thinking():
                index, text = reply.open(Thinking("", block.thinking_signature)), block.thinking
            case ToolCall():
                index = reply.open(ToolCall(block.id, block.name, {}))
                text = msgspec.json.encode(block.arguments).decode()
        for start in range(0, len(text), CHUNK):
            reply.add(index, text[start : start + CHUNK])
            await asyncio.sleep(self._pause)
        reply.close(index)
