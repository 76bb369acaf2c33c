"""A conversation in one API's JSON, extended as it grows so that old turns are not encoded again."""

from collections.abc import Iterable
from typing import Any

from pi_core.ai.errors import SentRequest
from pi_core.ai.history import History, Turn
from pi_core.ai.messages import Json, Message, prompt_of
from pi_core.ai.model import Model, Request
from pi_core.ai.providers.wire import Body, Wire
from pi_core.ai.tokens import estimate_tokens
from pi_core.ai.unicode import encode_json

PIECE_BYTES = 256 * 1024


class EncodedHistory:
    def __init__(self, wire: Wire, model: Model, messages: list[Message], trusted_from: int) -> None:
        self.model = model
        self.trusted_from = trusted_from
        self._wire = wire
        self.history = History(model, messages, trusted_from)
        system = self.history.system
        self._system = prompt_of(system).strip()
        self._tools = [wire.tool(model, spec) for spec in system.tools_added]
        self._tokens = 0
        self._pieces: list[bytes] = []  # the items of the settled turns, each followed by a comma
        self._last_turn: Turn | None = None  # held back, since it carries a cache mark for one request

    def body(self, request: Request) -> Body:
        self._extend(request.context.messages)
        wire = self._wire
        limit = request.output_limit(self._tokens)
        frame = wire.frame(request, self._system, self._tools, limit)
        for path in self.model.compat.omitted_fields:
            frame = _without(frame, path.split("."))
        frame = self.model.endpoint.frame(frame)
        leading = _encode(frame.pop(wire.HISTORY, ()))
        head = b'%b,"%b":[%b' % (encode_json(frame)[:-1], wire.HISTORY.encode(), leading)
        # The cache looks back only 20 blocks from a mark, so the previous request's end keeps its own.
        tail = self._encode_turn(self._last_turn, cache_mark=True)
        tail += _encode(wire.prompt_items(self.model, self.history.prompt, cache_mark=True))[:-1] + b"]}"
        return Body([head, *self._pieces, tail], SentRequest(frame, limit, request.thinking[1]))

    def _extend(self, messages: list[Message]) -> None:
        for message in messages[self.history.count :]:
            self._tokens += estimate_tokens(message)
            if turn := self.history.add(message):
                settled = self._encode_turn(self._last_turn, cache_mark=False)
                self._last_turn = turn
                if self._pieces and len(self._pieces[-1]) < PIECE_BYTES:
                    self._pieces[-1] += settled
                elif settled:
                    self._pieces.append(settled)

    def _encode_turn(self, turn: Turn | None, cache_mark: bool) -> bytes:
        if turn is None:
            return b""
        asked = self._wire.prompt_items(self.model, turn.prompt, cache_mark)
        return _encode([*asked, *self._wire.reply_items(self.model, turn.reply.content)])


def encoded_history_of(wire: Wire, request: Request, *, forget_reasoning: bool = False) -> EncodedHistory:
    """The context's conversion so far if it still holds, else a new one, which the context keeps."""
    context = request.context
    known = context.converted if isinstance(context.converted, EncodedHistory) else None
    is_current = known and known.model is request.model and known.history.leads_to(context.messages)
    if known and is_current and not forget_reasoning:
        return known
    trusted_from = len(context.messages) if forget_reasoning else known.trusted_from if known else 0
    context.converted = fresh = EncodedHistory(wire, request.model, context.messages, trusted_from)
    return fresh


def _without(value: Any, path: list[str]) -> Any:
    """A copy without the field at `path`, which goes through every item of a list on its way."""
    if isinstance(value, list):
        return [_without(item, path) for item in value]
    if not isinstance(value, dict) or path[0] not in value:
        return value
    if len(path) > 1:
        return value | {path[0]: _without(value[path[0]], path[1:])}
    return {name: item for name, item in value.items() if name != path[0]}


def _encode(items: Iterable[Json]) -> bytes:
    return b"".join([encode_json(item) + b"," for item in items])
