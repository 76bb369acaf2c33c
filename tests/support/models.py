"""Models that point at a `FakeLLM`, and short ways to call them."""

import json

from pi_core.ai.messages import SystemMessage, Text, ToolResultMessage, ToolSpec, UserMessage
from pi_core.ai.options import Context, Options
from pi_core.ai.stream import stream
from pi_core.config.paths import config_dir
from pi_core.models.providers import BUILT_IN
from pi_core.models.registry import Registry
from tests.support.llm import KEY

READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})


def write_providers(**providers):
    (config_dir() / "models.json").write_text(json.dumps({"providers": providers}))


def fake_model(llm, api="anthropic-messages", **entry):
    llm.configure(config_dir(), api, **entry)
    return Registry().default("fake", entry.get("id", "fake-model"))


def vendor_model(llm, name):
    """A built-in provider's model, such as "groq/openai/gpt-oss-120b", with only its address changed."""
    provider, _, model_id = name.partition("/")
    api = next(known.api for known in BUILT_IN if known.id == provider)
    write_providers(**{provider: {"baseUrl": llm.base_url(api), "apiKey": KEY}})
    return Registry().get(provider, model_id)


def opening(text="hi"):
    return Context([SystemMessage("Be brief.", tools_added=[READ]), UserMessage(text)])


def result_of(call, *content, is_error=False):
    return ToolResultMessage(call.id, call.name, list(content or [Text("fine")]), is_error)


async def ask(model, context=None, **options):
    """The finished stream, with its `message`, which the context now ends with."""
    context = context or opening()
    answer = stream(model, context, Options(**options))
    answer.message = await answer.result()
    context.messages.append(answer.message)
    return answer


async def key_sent_by(model):
    headers = await model.endpoint.auth.headers()
    return headers.get("x-goog-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
