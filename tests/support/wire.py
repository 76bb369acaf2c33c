"""Scripted replies, and how each vendor's API spells them as server-sent events."""

import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
_serial = itertools.count(1)


@dataclass
class Text:
    text: str


@dataclass
class Thinking:
    text: str


@dataclass
class Call:
    name: str
    args: Json | str  # a string goes out as it is, so it can be broken JSON
    id: str = field(default_factory=lambda: f"call_{next(_serial):06d}")

    @property
    def text(self) -> str:
        return self.args if isinstance(self.args, str) else json.dumps(self.args)


@dataclass
class Reply:
    """One streamed answer, with the ways it can be slow or break."""

    blocks: list[Text | Thinking | Call]
    chunk: int = 16  # characters per delta
    rate: float = 0  # events per second; 0 is as fast as the client reads
    cut_at: float | None = None  # end the body cleanly after this share of the events
    drop: bool = False  # close the connection in place of ending the body
    stall_at: float | None = None  # go silent after this share, until the client hangs up
    hit_limit: bool = False  # stop for "output token limit"
    input_tokens: int = 100
    cached_tokens: int = 0  # the part of the input that was read from the cache

    @property
    def has_calls(self) -> bool:
        return any(isinstance(block, Call) for block in self.blocks)

    def pieces(self, text: str) -> list[str]:
        return [text[i : i + self.chunk] for i in range(0, len(text), self.chunk)]


@dataclass
class Events:
    """A stream spelled out by hand. Bytes go out as they are."""

    events: list[Json | bytes]

    def frames(self) -> Iterator[bytes]:
        for event in self.events:
            if isinstance(event, bytes):
                yield event
            else:
                yield _event(event["type"], **event) if "type" in event else _data(event)


@dataclass
class Refusal:
    """An HTTP error instead of a stream."""

    status: int
    message: str
    kind: str = "api_error"
    headers: dict[str, str] = field(default_factory=dict)
    extra: Json = field(default_factory=dict)  # more fields of the error object

    def body(self) -> bytes:
        error = {"type": self.kind, "code": self.kind, "message": self.message, **self.extra}
        return json.dumps({"type": "error", "error": error}).encode()


def _data(payload: Json) -> bytes:
    return f"data: {json.dumps(payload)}\n\n".encode()


def _event(kind: str, /, **payload: Any) -> bytes:
    return f"event: {kind}\n".encode() + _data({"type": kind, **payload})


def anthropic(reply: Reply, model: str, signature: str) -> Iterator[bytes]:
    usage = {
        "input_tokens": reply.input_tokens - reply.cached_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{next(_serial)}", "type": "message", "role": "assistant", "model": model}
    yield _event("message_start", message={**message, "content": [], "stop_reason": None, "usage": usage})
    for index, block in enumerate(reply.blocks):
        start: Json
        if isinstance(block, Call):
            start = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
            kind, key = "input_json_delta", "partial_json"
        elif isinstance(block, Thinking):
            start, kind, key = (
                {"type": "thinking", "thinking": "", "signature": ""},
                "thinking_delta",
                "thinking",
            )
        else:
            start, kind, key = {"type": "text", "text": ""}, "text_delta", "text"
        yield _event("content_block_start", index=index, content_block=start)
        for piece in reply.pieces(block.text):
            yield _event("content_block_delta", index=index, delta={"type": kind, key: piece})
        if isinstance(block, Thinking):
            yield _event(
                "content_block_delta", index=index, delta={"type": "signature_delta", "signature": signature}
            )
        yield _event("content_block_stop", index=index)
    stop = "max_tokens" if reply.hit_limit else "tool_use" if reply.has_calls else "end_turn"
    yield _event(
        "message_delta", delta={"stop_reason": stop, "stop_sequence": None}, usage={"output_tokens": 20}
    )
    yield _event("message_stop")


def responses(reply: Reply, model: str, signature: str) -> Iterator[bytes]:
    sequence = itertools.count()

    def event(kind: str, /, **payload: Any) -> bytes:
        return _event(f"response.{kind}", sequence_number=next(sequence), **payload)

    response = {"id": f"resp_{next(_serial)}", "object": "response", "created_at": 1, "model": model}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    yield event("created", response={**response, "status": "in_progress", "output": []})
    output = []
    for index, block in enumerate(reply.blocks):
        item: Json
        at: Json = {"output_index": index}
        if isinstance(block, Call):
            item = {
                "type": "function_call",
                "id": f"fc_{next(_serial)}",
                "call_id": block.id,
                "name": block.name,
            }
            empty, full, stem, key = (
                {"arguments": ""},
                {"arguments": block.text},
                "function_call_arguments",
                "arguments",
            )
        elif isinstance(block, Thinking):
            item, at["summary_index"] = {"type": "reasoning", "id": f"rs_{next(_serial)}"}, 0
            full = {"summary": [{"type": "summary_text", "text": block.text}], "encrypted_content": signature}
            empty, stem, key = {"summary": []}, "reasoning_summary_text", "text"
        else:
            item, at["content_index"] = (
                {"type": "message", "id": f"msg_{next(_serial)}", "role": "assistant"},
                0,
            )
            full = {"content": [{"type": "output_text", "text": block.text, "annotations": []}]}
            empty, stem, key = {"content": []}, "output_text", "text"
        at["item_id"] = item["id"]
        more = {"logprobs": []} if isinstance(block, Text) else {}
        yield event("output_item.added", output_index=index, item={**item, **empty, "status": "in_progress"})
        if isinstance(block, Thinking):
            yield event("reasoning_summary_part.added", **at, part={"type": "summary_text", "text": ""})
        elif isinstance(block, Text):
            yield event(
                "content_part.added", **at, part={"type": "output_text", "text": "", "annotations": []}
            )
        for piece in reply.pieces(block.text):
            yield event(f"{stem}.delta", **at, **more, delta=piece)
        yield event(f"{stem}.done", **at, **more, **{key: block.text})
        output.append({**item, **full, "status": "completed"})
        yield event("output_item.done", output_index=index, item=output[-1])
    usage = {
        "input_tokens": reply.input_tokens,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": 20,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.input_tokens + 20,
    }
    status = "incomplete" if reply.hit_limit else "completed"
    why = {"reason": "max_output_tokens"} if reply.hit_limit else None
    yield event(
        status,
        response={**response, "status": status, "incomplete_details": why, "output": output, "usage": usage},
    )


def completions(reply: Reply, model: str, signature: str) -> Iterator[bytes]:
    head = {
        "id": f"chatcmpl-{next(_serial)}",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": model,
    }

    def chunk(delta: Json, finish: str | None = None) -> bytes:
        return _data({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    yield chunk({"role": "assistant", "content": ""})
    calls = itertools.count()
    for block in reply.blocks:
        if isinstance(block, Call):
            index = next(calls)
            function = {"name": block.name, "arguments": ""}
            yield chunk(
                {"tool_calls": [{"index": index, "id": block.id, "type": "function", "function": function}]}
            )
            for piece in reply.pieces(block.text):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        else:
            key = "reasoning_content" if isinstance(block, Thinking) else "content"
            yield from (chunk({key: piece}) for piece in reply.pieces(block.text))
    yield chunk({}, "length" if reply.hit_limit else "tool_calls" if reply.has_calls else "stop")
    usage = {
        "prompt_tokens": reply.input_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        "completion_tokens": 20,
        "total_tokens": reply.input_tokens + 20,
    }
    yield _data({**head, "choices": [], "usage": usage})
    yield b"data: [DONE]\n\n"


def gemini(reply: Reply, model: str, signature: str) -> Iterator[bytes]:
    def chunk(part: Json, candidate: Json | None = None, **rest: Any) -> bytes:
        content = {"content": {"role": "model", "parts": [part]}, "index": 0}
        return _data({"candidates": [{**content, **(candidate or {})}], "modelVersion": model, **rest})

    signed = {"thoughtSignature": signature}  # only the first call of an answer carries one
    for block in reply.blocks:
        if isinstance(block, Call):
            yield chunk({"functionCall": {"name": block.name, "args": block.args}, **signed})
            signed = {}
        else:
            thought = {"thought": True} if isinstance(block, Thinking) else {}
            yield from (chunk({"text": piece, **thought}) for piece in reply.pieces(block.text))
    usage = {
        "promptTokenCount": reply.input_tokens,
        "cachedContentTokenCount": reply.cached_tokens,
        "candidatesTokenCount": 20,
        "totalTokenCount": reply.input_tokens + 20,
    }
    yield chunk(
        {"text": ""}, {"finishReason": "MAX_TOKENS" if reply.hit_limit else "STOP"}, usageMetadata=usage
    )


ENCODERS: dict[str, Callable[[Reply, str, str], Iterator[bytes]]] = {
    "anthropic-messages": anthropic,
    "openai-responses": responses,
    "openai-completions": completions,
    "google-generative-ai": gemini,
}
APIS = list(ENCODERS)


def say(text: str) -> Reply:
    return Reply([Text(text)])


def use(tool: str, /, **arguments: Any) -> Reply:
    return Reply([Call(tool, arguments)])
