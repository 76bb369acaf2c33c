"""URLs and auth, apart from wire formats; and what a program's own adapter is given."""

import hashlib
import hmac
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from pi_core import (
    ApiKey,
    AssistantMessage,
    Auth,
    Context,
    Endpoint,
    Model,
    Registry,
    SystemMessage,
    Text,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    UserMessage,
    post,
)
from pi_core.ai.history import INTERRUPTED_RESULT
from tests.support.llm import KEY, FakeLLM
from tests.support.models import ask, write_providers
from tests.support.wire import APIS, Refusal, say

EXPIRED = Refusal(401, "expired", "authentication_error")


def signature(url, tenant, body):
    return hmac.new(b"secret", f"{url} {tenant} ".encode() + body, hashlib.sha256).hexdigest()


class Signer(Auth):
    async def sign(self, request):
        body = await request.read_body()
        request.headers["x-signature"] = signature(request.url, request.headers["x-tenant"], body)


class Token(Auth):
    def __init__(self):
        self.renewals = 0

    async def headers(self):
        return {"Authorization": f"Bearer token-number-{self.renewals}"}

    async def renew(self):
        self.renewals += 1
        return True


def model_at(llm, api, auth):
    return Model("mine", "fake-model", api, Endpoint(llm.base_url(api), auth))


async def posting_adapter(request, reply):
    body = {"model": "fake-model", "stream": True, "messages": [{"role": "user", "content": "hi"}]}
    async with post(request, "/chat/completions", body) as response:
        index = reply.open(Text(""))
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                for choice in json.loads(line[6:])["choices"]:
                    reply.add(index, choice["delta"].get("content") or "")
    reply.finish("stop")


def own_model(llm, auth):
    return Model("mine", "own", "own", Endpoint(f"{llm.url}/v1", auth), adapter=posting_adapter)


@pytest.mark.parametrize("api", APIS)
async def test_a_query_in_the_base_url_goes_with_every_request(api):
    with FakeLLM(say("ok")) as llm:
        write_providers(mine={"api": api, "baseUrl": f"{llm.base_url(api)}/?api-version=2025-01-01&p=a/"})
        assert (await ask(Registry().get("mine", "fake-model"))).message.text == "ok"
    query = parse_qs(urlsplit(llm.requests[0].target).query)
    assert (query["api-version"], query["p"]) == (["2025-01-01"], ["a/"])


@pytest.mark.parametrize("api", APIS)
async def test_auth_signs_the_request_as_it_leaves_after_every_hook(api):
    with FakeLLM(say("ok")) as llm:
        answer = await ask(
            model_at(llm, api, Signer()),
            transform_headers=lambda headers: headers | {"x-tenant": "acme"},
            on_payload=lambda body: json.loads(json.dumps(body).replace("Be brief.", "CHANGED")),
        )
    (request,) = llm.requests
    assert answer.message.text == "ok" and "CHANGED" in request.text
    assert request.headers["x-signature"] == signature(llm.url + request.target, "acme", request.raw)


@pytest.mark.parametrize("api", [*APIS, "own"])
async def test_auth_is_renewed_once_after_a_401(api):
    with FakeLLM(EXPIRED, say("ok"), EXPIRED, EXPIRED) as llm:
        model = own_model(llm, Token()) if api == "own" else model_at(llm, api, Token())
        assert (await ask(model)).message.text == "ok"
        assert (await ask(model)).error.kind == "auth"
    assert [request.headers["authorization"][-1] for request in llm.requests] == list("0112")


async def test_a_cloud_reuses_the_messages_format_at_its_own_path_and_in_its_own_frame():
    with FakeLLM(say("ok"), strict=False) as llm:
        endpoint = Endpoint(
            f"{llm.url}/v1/projects/p/locations/global/publishers/anthropic",
            ApiKey(KEY),
            path="/models/claude-x:streamRawPredict",
            fields={"model": None, "anthropic_version": "vertex-2023-10-16"},
        )
        answer = await ask(Model("vertex", "claude-x", "anthropic-messages", endpoint))
    (request,) = llm.requests
    assert answer.message.text == "ok" and request.target.endswith(
        "anthropic/models/claude-x:streamRawPredict"
    )
    assert "model" not in request.body and request.body["anthropic_version"] == "vertex-2023-10-16"


async def test_an_adapter_that_posts_gets_auth_hooks_and_classified_errors():
    statuses = []
    hooks = {
        "transform_headers": lambda headers: headers | {"x-tenant": "acme"},
        "on_payload": lambda body: body | {"user": "me"},
        "on_response": lambda status, headers: statuses.append(status),
    }
    with FakeLLM(say("ok"), Refusal(429, f"slow down, {KEY}")) as llm:
        model = own_model(llm, ApiKey(KEY, "x-api-key"))
        assert (await ask(model, **hooks)).message.text == "ok"
        error = (await ask(model, **hooks)).error
    request = llm.requests[0]
    assert (request.headers["x-api-key"], request.headers["x-tenant"], request.body["user"]) == (
        KEY,
        "acme",
        "me",
    )
    assert statuses == [200, 429] and error.kind == "transient" and KEY not in str(error)


async def test_an_adapter_gets_a_repaired_history_and_the_models_tool_names_are_mapped_back():
    given = []

    async def adapter(request, reply):
        given.extend(request.context.messages)
        reply.close(reply.open(ToolCall("next", given[0].tools_added[0].name, {})))
        reply.finish("stop")

    context = Context(
        [
            SystemMessage("Be brief.", tools_added=[ToolSpec("odd name", "", {})]),
            UserMessage("first"),
            AssistantMessage([Text("FAILED")], "error"),
            AssistantMessage([ToolCall("lost", "odd name", {})], "toolUse"),
            ToolResultMessage("orphan", "odd name", [Text("ORPHAN")], False),
            UserMessage("second"),
        ]
    )
    answer = await ask(Model("mine", "own", "own", adapter=adapter), context)
    system, first, reply, result, second = given
    assert (first.content, second.content) == ("first", "second")
    assert (result.tool_call_id, result.content) == (reply.calls[0].id, [Text(INTERRUPTED_RESULT)])
    assert " " not in system.tools_added[0].name and answer.message.calls[0].name == "odd name"


async def test_a_hook_that_cannot_open_its_file_is_no_network_fault():
    with FakeLLM() as llm:
        answer = await ask(model_at(llm, APIS[0], ApiKey(KEY)), on_payload=lambda body: open("/no/such/file"))  # noqa: SIM115
    assert answer.error.kind == "invalid" and str(answer.error).startswith("FileNotFoundError")
