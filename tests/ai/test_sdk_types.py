"""The SDKs' own types judge our requests and shape the replies, so the test server is not the only judge."""

import collections.abc
import functools
import json
import types
import typing

import pytest
from anthropic.types import RawMessageStreamEvent
from anthropic.types.beta import message_create_params
from google.genai import types as gemini
from openai.types.chat import ChatCompletionChunk, completion_create_params
from openai.types.responses import ResponseStreamEvent, response_create_params
from pydantic import TypeAdapter
from typing_extensions import get_type_hints, is_typeddict

from pi_core.ai.messages import Image, SystemMessage, Text, UserMessage
from pi_core.models.registry import Registry
from tests.support import rules, wire
from tests.support.llm import KEY, FakeLLM
from tests.support.models import ask, fake_model, opening, result_of, vendor_model, write_providers
from tests.support.wire import APIS, ENCODERS, Call, Events, Reply

REPLY = Reply([wire.Thinking("hm"), wire.Text("Reading."), Call("read", {"path": "a"})], cached_tokens=30)
hints = functools.cache(get_type_hints)


def conforms(value, shape):
    """Unlike pydantic, this refuses unknown keys and looks inside iterables."""
    origin, parts = typing.get_origin(shape), typing.get_args(shape)
    if is_typeddict(shape):
        marked = get_type_hints(shape, include_extras=True) if isinstance(value, dict) else {}
        required = {key for key, hint in marked.items() if typing.get_origin(hint) is typing.Required}
        fits = isinstance(value, dict) and required <= value.keys() <= marked.keys()
        return fits and all(conforms(item, hints(shape)[key]) for key, item in value.items())
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin is dict:
        return isinstance(value, dict)
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence) or "SequenceNotStr" in str(
        origin
    ):
        return isinstance(value, list) and all(conforms(item, parts[0]) for item in value)
    return origin is None and isinstance(shape, type) and isinstance(value, shape)


async def full_request(llm, model, level):
    """A request with every kind of content in it."""
    image = Image("AAAA", "image/png")
    context = opening([Text("look"), image])
    for is_error in (False, True):
        (call,) = (await ask(model, context, thinking=level)).message.calls
        context.messages.append(result_of(call, Text("seen"), image, is_error=is_error))
    context.messages += [SystemMessage("", {"rules": "Be kind."}), UserMessage("more")]
    await ask(model, context, thinking=level, session_id="s" * 100)
    return llm.requests[-1].body


@pytest.mark.parametrize("level", ["off", "max"])
@pytest.mark.parametrize(
    "name",
    [
        "anthropic/claude-sonnet-5-6",
        "anthropic/claude-haiku-4-5",
        "openai/gpt-6-luna",
        "openai/gpt-5.5",
        "xai/grok-4.7",
    ],
)
async def test_messages_and_responses_bodies_fit(name, level, monkeypatch):
    monkeypatch.setenv("PI_CACHE_RETENTION", "long")
    module = message_create_params if name.startswith("anthropic") else response_create_params
    shape = getattr(module, "MessageCreateParamsStreaming", None) or module.ResponseCreateParamsStreaming
    with FakeLLM(then=lambda _: Reply([*REPLY.blocks[:2], Call("read", {})])) as llm:
        body = await full_request(llm, vendor_model(llm, name), level)
    assert conforms(body, shape)
    assert not conforms(body | {"tools": [body["tools"][0] | {"mistyped": 1}]}, shape)


async def test_a_chat_completions_body_fits():
    with FakeLLM(then=Reply(REPLY.blocks[1:])) as llm:
        write_providers(openai={"api": "openai-completions", "baseUrl": llm.url + "/v1", "apiKey": KEY})
        body = await full_request(llm, Registry().get("openai", "gpt-5.5"), "high")
    assert conforms(body, completion_create_params.CompletionCreateParamsStreaming)
    assert body["messages"][0]["role"] == "developer" and "max_tokens" not in body


@pytest.mark.parametrize("name", ["google/gemini-4-neon", "google/gemini-2.5-flash"])
async def test_a_gemini_body_fits(name):
    with FakeLLM(then=REPLY) as llm:
        body = await full_request(llm, vendor_model(llm, name), "max")
    shape = {
        "contents": list[gemini.Content],
        "systemInstruction": gemini.Content,
        "tools": list[gemini.Tool],
        "generationConfig": gemini.GenerationConfig,
    }
    assert body.keys() == shape.keys()
    for key, value in body.items():  # these models refuse unknown fields
        TypeAdapter(shape[key]).validate_json(json.dumps(value))


def rebuilt_by_sdk(api, request):
    """The server's events after a trip through the SDK's types, which spell out every null."""
    shape = {
        "anthropic-messages": RawMessageStreamEvent,
        "openai-responses": ResponseStreamEvent,
        "openai-completions": ChatCompletionChunk,
        "google-generative-ai": gemini.GenerateContentResponse,
    }[api]
    frames = ENCODERS[api](REPLY, "fake-model", rules.sign(api, request.body))
    payloads = [frame.partition(b"data: ")[2] for frame in frames if b"[DONE]" not in frame]
    events = map(TypeAdapter(shape).validate_json, payloads)
    return Events([event.model_dump(mode="json", by_alias=True) for event in events])


@pytest.mark.parametrize("api", APIS)
async def test_events_built_from_the_sdks_types_are_read(api):
    with FakeLLM(strict=False) as llm:
        model = fake_model(llm, api)
        await ask(model)
        llm.steps.append(rebuilt_by_sdk(api, llm.requests[0]))
        message = (await ask(model)).message
    assert (message.error_message, message.stop_reason) == (None, "toolUse")
    assert (message.content[0].thinking, message.text, message.calls[0].arguments) == (
        "hm",
        "Reading.",
        {"path": "a"},
    )
    assert (message.usage.input, message.usage.cache_read, message.usage.output) == (70, 30, 20)
