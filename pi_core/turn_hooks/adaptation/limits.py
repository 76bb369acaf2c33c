"""Remedies for a request with too much of something: tokens, images or tools."""

import re
from collections.abc import Iterator

from pi_core.ai.history import count_images
from pi_core.ai.messages import AssistantMessage
from pi_core.ai.tool_names import portable_name
from pi_core.turn_hooks.adaptation.memory import DAY, HOUR, WEEK, Adaptation
from pi_core.turn_hooks.adaptation.refusal import NUMBER, Change, ImageRemoval, RefusedRequest

LEAST_OUTPUT = 256
LEAST_WINDOW = 2048
LEAST_GUESSED_WINDOW = 8192
LEAST_TOOLS = 8
_MOST = (
    r"(?:at most|up to|no more than|more than|max(?:imum)?|limit(?:ed)?|only|<=|exceeds?)"
    r"[a-z_ ]{0,40}?[ :=(`'\"]+#"
)
_STATED_WINDOW = (
    r"n_ctx\W{1,3}#",
    r"(?:context.?(?:length|window|size|limit)|max_model_len|max_seq_len)"
    r"(?: is| of| only| limit| of this model)*[ :=(]+#",
    r"> # maximum",
    r"context limit: \d+ \+ \d+ > #",
    r"# maximum context",
    r"(?:maximum|max) (?:[a-z]+ ){0,4}?(?:length|tokens|allowed|size)(?: is| of)?[ :(]+#",
    r"(?:token limit|the limit of|configured limit of)[ :]+#",
    r"input length should be \[\d+, ?#",
    r"must (?:be <=|have less than) #",
)


def _output_limit(tokens: int, lifetime: int) -> Adaptation:
    return Adaptation("maxTokens", tokens, f"asks for at most {tokens:,} tokens of output", lifetime)


def _window(tokens: int, lifetime: int) -> Adaptation:
    return Adaptation("contextWindow", tokens, f"keeps requests within {tokens:,} tokens", lifetime)


def lower_output_limit(refused: RefusedRequest) -> Iterator[Change]:
    sent = refused.sent.output_limit
    numbers = [int(found.replace(",", "")) for found in re.findall(rf"(?<![\w.-]){NUMBER}\b", refused.text)]
    # Smaller numbers are statuses and the lower ends of ranges.
    stated = [number for number in numbers if number < sent and (number >= 1000 or number in (256, 512))]
    if stated:
        is_exclusive = re.search(r"exclusive|(less|lower) than (?!or)|< \d", refused.text)
        yield _output_limit(max(stated) - bool(is_exclusive), WEEK)
    elif (half := 1 << (sent - 1).bit_length() - 1) >= 1024:
        yield _output_limit(half, DAY)


def stay_within_credit(refused: RefusedRequest) -> Iterator[Change]:
    affordable = (refused.number("can only afford #") or 0) * 9 // 10  # each reply leaves less
    if LEAST_OUTPUT <= affordable < refused.sent.output_limit:
        yield _output_limit(affordable, HOUR)


def stay_within_plan(refused: RefusedRequest) -> Iterator[Change]:
    """A limit for each minute also caps one request, whose output limit counts towards it."""
    limit, requested = refused.number(r"limit:? #") or 0, refused.number(r"requested:? #") or 0
    if "output tokens per min" in refused.text:
        room = limit
    else:
        if LEAST_WINDOW <= limit < refused.model.context_window:
            yield _window(limit, DAY)
        room = (refused.sent.output_limit - (requested - limit)) * 9 // 10
    if LEAST_OUTPUT <= room < refused.sent.output_limit:
        yield _output_limit(room, DAY)


def narrow_window(refused: RefusedRequest) -> Iterator[Change]:
    window = refused.model.context_window
    # Unless a smaller request has worked, the size may have had nothing to do with it.
    has_worked = any(isinstance(message, AssistantMessage) for message in refused.messages)
    if stated := refused.number(*_STATED_WINDOW):
        if LEAST_WINDOW <= stated < window:
            yield _window(stated, WEEK)
    elif has_worked and LEAST_GUESSED_WINDOW <= refused.tokens < window:
        yield _window(refused.tokens, DAY)


def send_no_images(refused: RefusedRequest) -> Iterator[Change]:
    if any(refused.with_images()):
        yield Adaptation("images", False, "leaves them out", DAY)


def send_fewer_images(refused: RefusedRequest) -> Iterator[Change]:
    count, cap = sum(map(count_images, refused.messages)), refused.model.compat.max_images
    count = min(count, cap or count)
    most = refused.number(r"\d+ > #", _MOST)
    most = most if most is not None and most < count else count // 2
    if most:
        yield Adaptation("maxImages", most, f"sends only the newest images, at most {most}")
    else:
        yield from send_no_images(refused)


def remove_new_images(refused: RefusedRequest) -> Iterator[Change]:
    if new := refused.with_images()[1]:
        yield ImageRemoval(new)


def remove_suspect_images(refused: RefusedRequest) -> Iterator[Change]:
    yield from (ImageRemoval(indexes) for indexes in reversed(refused.with_images()) if indexes)


def remove_oldest_images(refused: RefusedRequest) -> Iterator[Change]:
    yield from (ImageRemoval(indexes) for indexes in refused.with_images() if indexes)


def send_fewer_tools(refused: RefusedRequest) -> Iterator[Change]:
    count, most = len(refused.tools), refused.number(_MOST, r"# (?:tools|functions)")
    most = most if most and most < count else count * 3 // 4 if count > LEAST_TOOLS else count
    if left_out := [tool.name for tool in refused.tools[most:]]:
        names = left_out[0] if len(left_out) == 1 else f"{left_out[0]} to {left_out[-1]}"
        yield Adaptation("maxTools", most, f"offers only the first {most} tools, and leaves out {names}")


def omit_named_tool(refused: RefusedRequest) -> Iterator[Change]:
    tools, omitted = refused.tools, refused.model.compat.omitted_tools
    quoted = re.findall(r"(?:function|tool) ['\"`]([\w-]+)", refused.text)
    named = [tool for tool in tools if portable_name(tool.name).lower() in quoted]
    index = refused.number(r"function_?declarations[.\[]#", r"tools[.\[/]#", r"\btool # ")
    for tool in named or (tools[index : index + 1] if index is not None else []):
        names = [*omitted, tool.name]
        yield Adaptation("omittedTools", names, f"leaves out {', '.join(names)}", DAY)
