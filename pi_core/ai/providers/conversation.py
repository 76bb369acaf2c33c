"""A conversation in one API's JSON, extended as it grows so that old turns are not encoded again."""

from collections.abc import Iterable

from pi_core.ai.history import History, Turn
from pi_core.ai.messages import Json, Message, ToolSpec, prompt_of
from pi_core.ai.model import Model
from pi_core.ai.providers.adapter import Body, Wire
from pi_core.ai.request import Request
from pi_core.ai.schemas import portable_schema
from pi_core.ai.tokens import estimate_tokens
from pi_core.ai.tool_names import portable_name
from pi_core.ai.unicode import encode_json

PIECE_BYTES = 256 * 1024


class EncodedHistory:
    def __init__(self, wire: Wire, model: Model, messages: list[Message], trusted_from: int) -> None:
        self.model = model
        self.trusted_from = trusted_from
        self._wire = wire
        self._history = History(model, messages, trusted_from)
        system = self._history.system
        self._system = prompt_of(system).strip()
        self._tools = [wire.tool(model, _portable(spec)) for spec in system.tools_added]
        self.tool_names = {portable_name(spec.name): spec.name for spec in system.tools_added}
        self._last_message: Message | None = None
        self._tokens = 0
        self._pieces: list[bytes] = []  # the items of the settled turns, each followed by a comma
        self._last_turn: Turn | None = None  # held back, since it carries a cache mark for one request

    def leads_to(self, messages: list[Message]) -> bool:
        """Whether `messages` only add to the end of what has been converted."""
        count = self._history.count
        is_prefix = 0 < count <= len(messages) and messages[count - 1] is self._last_message
        return is_prefix and all(map(self._history.can_take, messages[count:]))

    def body(self, request: Request) -> Body:
        self._extend(request.context.messages)
        wire = self._wire
        frame = wire.frame(request, self._system, self._tools, request.output_limit(self._tokens))
        leading = _encode(frame.pop(wire.HISTORY, ()))
        head = b'%b,"%b":[%b' % (encode_json(frame)[:-1], wire.HISTORY.encode(), leading)
        # The cache looks back only 20 blocks from a mark, so the previous request's end keeps its own.
        tail = self._encode_turn(self._last_turn, cache_mark=True)
        tail += _encode(wire.prompt_items(self.model, self._history.prompt, cache_mark=True))[:-1] + b"]}"
        return Body([head, *self._pieces, tail])

    def _extend(self, messages: list[Message]) -> None:
        for message in messages[self._history.count :]:
            self._tokens += estimate_tokens(message)
            self._last_message = message
            if turn := self._history.add(message):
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
        return _encode([*asked, *self._wire.reply_items(self.model, turn.reply)])


def conversation_of(wire: Wire, request: Request, *, forget_reasoning: bool = False) -> EncodedHistory:
    """The context's conversion so far if it still holds, else a new one, which the context keeps."""
    context = request.context
    known: EncodedHistory | None = context.converted
    if known and known.model is request.model and not forget_reasoning and known.leads_to(context.messages):
        return known
    trusted_from = len(context.messages) if forget_reasoning else known.trusted_from if known else 0
    context.converted = fresh = EncodedHistory(wire, request.model, context.messages, trusted_from)
    return fresh


def _encode(items: Iterable[Json]) -> bytes:
    return b"".join([encode_json(item) + b"," for item in items])


def _portable(spec: ToolSpec) -> ToolSpec:
    return ToolSpec(portable_name(spec.name), spec.description, portable_schema(spec.parameters))
