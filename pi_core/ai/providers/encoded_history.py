"""A conversation in one API's JSON, extended as it grows so that old turns are not encoded again."""

from collections.abc import Iterable
from typing import Any

from msgspec import structs

from pi_core.ai.errors import SentRequest
from pi_core.ai.history import History, Turn
from pi_core.ai.messages import Json, Message, prompt_of
from pi_core.ai.model import Request
from pi_core.ai.providers.efforts import EffortMarks, last_switch, marked_effort
from pi_core.ai.providers.wire import Body, Wire
from pi_core.ai.tokens import estimate_tokens
from pi_core.ai.unicode import encode_json

PIECE_BYTES = 256 * 1024


class EncodedHistory:
    def __init__(self, wire: Wire, request: Request, trusted_from: int) -> None:
        model, messages = request.model, request.context.messages
        self.model = model
        self._cache_points = request.context.cache_points
        self._efforts = EffortMarks(model) if marked_effort(request) else None
        self.trusted_from = trusted_from
        self._wire = wire
        self.history = History(model, messages, max(trusted_from, last_switch(request)))
        system = self.history.system
        self._system = prompt_of(system).strip()
        self._tools = [wire.tool(model, spec) for spec in system.tools_added]
        self._tokens = 0
        self._pieces: list[bytes] = []  # the items of the settled turns, each followed by a comma
        self._last_turn: Turn | None = None  # held back, since it carries a cache mark for one request
        self._last_turn_start = 0  # the index of its first message
        self._last_turn_end = 0

    def serves(self, request: Request) -> bool:
        """Whether the request only adds to what has been encoded."""
        return (
            self.model is request.model
            and self._cache_points == request.context.cache_points
            and (self._efforts is None) == (marked_effort(request) is None)
            and self.history.leads_to(request.context.messages)
        )

    def body(self, request: Request) -> Body:
        self._extend(request.context.messages)
        wire = self._wire
        limit = request.output_limit(self._tokens)
        prompt, framed = self.history.prompt, request
        if self._efforts:
            prompt = self._efforts.marked(prompt, marked_effort(request))
            framed = self._efforts.at_first_effort(request)
        frame = wire.frame(framed, self._system, self._tools, limit)
        for path in self.model.compat.omitted_fields:
            frame = _without(frame, path.split("."))
        frame = self.model.endpoint.frame(frame)
        leading = _encode(frame.pop(wire.HISTORY, ()))
        head = b'%b,"%b":[%b' % (encode_json(frame)[:-1], wire.HISTORY.encode(), leading)
        # The cache looks back only 20 blocks from a mark, so the previous request's end keeps its own.
        # There are four marks in all. Just after a pruning that one is useless, and an older point needs it.
        tail = self._encode_turn(self._last_turn, cache_mark=len(self._cache_points) < 2)
        tail += _encode(wire.prompt_items(self.model, prompt, cache_mark=True))[:-1] + b"]}"
        return Body([head, *self._pieces, tail], SentRequest(frame, limit, request.thinking[1]))

    def _extend(self, messages: list[Message]) -> None:
        for message in messages[self.history.count :]:
            self._tokens += estimate_tokens(message)
            if turn := self.history.add(message):
                span = range(self._last_turn_start, self._last_turn_end)
                settled = self._encode_turn(self._last_turn, any(n in span for n in self._cache_points))
                self._last_turn = self._with_effort(turn)
                self._last_turn_start, self._last_turn_end = self._last_turn_end, self.history.count
                if self._pieces and len(self._pieces[-1]) < PIECE_BYTES:
                    self._pieces[-1] += settled
                elif settled:
                    self._pieces.append(settled)

    def _with_effort(self, turn: Turn) -> Turn:
        if self._efforts is None or turn.reply.model != self.model.id:
            return turn
        prompt = self._efforts.marked(turn.prompt, turn.reply.provider_thinking_level)
        self._efforts.add(turn.reply.provider_thinking_level)
        return structs.replace(turn, prompt=prompt)

    def _encode_turn(self, turn: Turn | None, cache_mark: bool) -> bytes:
        if turn is None:
            return b""
        asked = self._wire.prompt_items(self.model, turn.prompt, cache_mark)
        return _encode([*asked, *self._wire.reply_items(self.model, turn.reply.content)])


def encoded_history_of(wire: Wire, request: Request, *, forget_reasoning: bool = False) -> EncodedHistory:
    """The context's conversion so far if it still holds, else a new one, which the context keeps."""
    context = request.context
    known = context.converted if isinstance(context.converted, EncodedHistory) else None
    if known and known.serves(request) and not forget_reasoning:
        return known
    trusted_from = len(context.messages) if forget_reasoning else known.trusted_from if known else 0
    context.converted = fresh = EncodedHistory(wire, request, trusted_from)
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
