"""Bedrock, Vertex and Azure, with their real credential libraries and only loopback servers."""

import asyncio
import json
import subprocess
import sys
import time
from datetime import UTC, datetime

import anthropic
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from pi_core.ai.messages import text_of
from pi_core.errors import ConfigError
from pi_core.models.registry import Registry
from pi_core.turn_hooks.advice import explain
from tests.support.clouds import FakeBedrock, FakeCloud, FakeVertex
from tests.support.llm import KEY, FakeLLM
from tests.support.models import ask, opening, result_of, write_providers
from tests.support.sessions import pi, results
from tests.support.wire import use

KEY_ID, SECRET, TOKEN = "ASIA7TEST4KEY9ID2", "tEst7/sEcret+k29Qw0Lp", "tEst7-sEssion-t0k3n-Zr81"
NEVER = 2.0**40
OPUS = "us.anthropic.claude-opus-5-5"


@pytest.fixture(autouse=True)
def setenv(monkeypatch):
    """Sets variables. A library's request to another host ends at a proxy here, and fails the test."""

    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    with FakeLLM() as trap:
        set_all(HTTP_PROXY=trap.url, HTTPS_PROXY=trap.url, NO_PROXY="127.0.0.1")
        yield set_all
    assert not trap.connections


@pytest.fixture
def bedrock(setenv):
    with FakeBedrock() as server:
        server.accounts[KEY_ID] = SECRET, TOKEN, NEVER
        setenv(AWS_ENDPOINT_URL_BEDROCK_RUNTIME=server.url)
        yield server


@pytest.fixture
def aws_keys(setenv):
    setenv(AWS_ACCESS_KEY_ID=KEY_ID, AWS_SECRET_ACCESS_KEY=SECRET, AWS_SESSION_TOKEN=TOKEN)


@pytest.fixture
def vertex(setenv, tmp_path):
    with FakeVertex() as server:
        (tmp_path / "key.json").write_text(json.dumps(server.service_account()))
        setenv(GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "key.json", GOOGLE_CLOUD_PROJECT="acme")
        write_providers(**{"google-vertex": {"baseUrl": server.url}})
        yield server


async def said(model, **options):
    answer = await ask(model, **options)
    assert answer.error is None
    return answer.message.text


def on_bedrock(id=OPUS):
    return Registry().get("amazon-bedrock", id)


async def test_bedrock_takes_a_signed_tool_round_with_its_betas_in_the_body(bedrock, aws_keys):
    bedrock.steps = [use("read", path="ü.txt")]
    model, context = on_bedrock(), opening()
    (call,) = (await ask(model, context, thinking="high")).message.calls
    context.messages.append(result_of(call))
    answer = await ask(model, context, thinking="high")
    assert call.arguments == {"path": "ü.txt"} and answer.message.text == "done"
    assert answer.message.usage.cost.total > 0
    request = bedrock.requests[1]
    assert request.body["anthropic_beta"][0].startswith("thinking-binding")
    assert "anthropic-beta" not in request.headers


@pytest.mark.parametrize(
    ("id", "region", "version"),
    [
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "us-east-1", "bedrock-2023-05-31"),
        ("eu.anthropic.claude-opus-4-6-v1", "eu-central-1", "bedrock-2023-05-31"),
        ("global.anthropic.claude-opus-4-7", "us-east-1", "2026-10-21"),
        ("arn:aws:bedrock:ap-south-1:1:application-inference-profile/x1", "ap-south-1", "bedrock-2023-05-31"),
    ],
)
async def test_an_id_decides_bedrocks_region_and_version(bedrock, aws_keys, id, region, version):
    bedrock.region = region
    assert await said(on_bedrock(id)) == "done"
    assert bedrock.requests[0].body["anthropic_version"] == version


async def test_requests_have_the_address_and_frame_of_anthropics_own_cloud_clients(bedrock, vertex, setenv):
    setenv(AWS_BEARER_TOKEN_BEDROCK=KEY, CLOUD_ML_REGION="us-east5")
    bedrock.tokens[KEY] = NEVER
    at_vertex = {
        "base_url": f"{vertex.url}/v1",
        "project_id": "acme",
        "access_token": "google-token-number-0",
    }
    profile = f"arn:aws:bedrock:us-east-1:1:inference-profile/{OPUS}"
    for server, model, client in (
        (bedrock, on_bedrock(profile), anthropic.AsyncAnthropicBedrock(aws_region="x", base_url=bedrock.url)),
        (
            vertex,
            Registry().resolve("google-vertex/haiku-4.5")[0],
            anthropic.AsyncAnthropicVertex(**at_vertex),
        ),
    ):
        assert await said(model) == "done"
        async with client:
            events = await client.messages.create(model=model.id, max_tokens=9, messages=[], stream=True)
            assert [event async for event in events]
        ours, theirs = server.requests
        assert (
            ours.target == theirs.target and ours.headers["authorization"] == theirs.headers["authorization"]
        )
        for name in ("model", "stream", "anthropic_version"):
            assert ours.body.get(name) == theirs.body.get(name)


async def test_a_wrong_aws_secret_is_refused_and_the_echoed_token_is_hidden(bedrock, aws_keys, setenv):
    setenv(AWS_SECRET_ACCESS_KEY="another-secret-0123456789")
    error = (await ask(on_bedrock())).error
    assert error.kind == "auth" and "does not match" in str(error) and TOKEN not in str(error)


async def test_a_profile_gives_the_region_and_keys_that_are_replaced_before_they_expire(
    bedrock, home, setenv
):
    def issue(key_id, seconds):
        expires = time.time() + seconds
        bedrock.accounts = {key_id: (SECRET, TOKEN, expires)}
        keys = {"Version": 1, "AccessKeyId": key_id, "SecretAccessKey": SECRET, "SessionToken": TOKEN}
        keys["Expiration"] = datetime.fromtimestamp(expires, UTC).isoformat()
        (home / "issued.json").write_text(json.dumps(keys))

    (home / ".aws").mkdir()
    profile = f"[profile work]\nregion = eu-west-3\ncredential_process = cat {home}/issued.json\n"
    (home / ".aws/config").write_text(profile)
    setenv(AWS_PROFILE="work")
    bedrock.region, registry = "eu-west-3", Registry()
    model = registry.get("amazon-bedrock", OPUS)
    for key_id, seconds in (("ASIAFIRST", 60), ("ASIASECOND", 3600)):
        issue(key_id, seconds)
        assert await said(model) == "done"
    (home / "issued.json").unlink()  # keys that are fresh are not asked for again
    assert await said(model) == "done" and {SECRET, TOKEN} <= registry.secrets()


async def test_expired_keys_are_refused_until_their_file_is_rewritten(bedrock, home):
    def save(key_id):
        keys = f"aws_access_key_id={key_id}\naws_secret_access_key={SECRET}\naws_session_token={TOKEN}\n"
        (home / ".aws/credentials").write_text(f"[default]\n{keys}")

    (home / ".aws").mkdir()
    bedrock.accounts["ASIAOLD"], model = (SECRET, TOKEN, time.time() - 1), on_bedrock()
    save("ASIAOLD")
    assert "expired" in str((await ask(model)).error)
    save(KEY_ID)
    assert await said(model) == "done"


async def test_the_variables_of_a_saved_entry_choose_the_cloud_and_sign(bedrock, config):
    env = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}
    (config / "auth.json").write_text(json.dumps({"amazon-bedrock": {"type": "api_key", "env": env}}))
    assert SECRET in Registry().secrets() and await said(Registry().default(None, None)) == "done"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("throttlingException", "transient"),
        ("modelStreamErrorException", "transient"),
        ("validationException", "invalid"),
    ],
)
async def test_an_error_inside_bedrocks_stream_is_classified(bedrock, aws_keys, name, kind):
    bedrock.failure = name
    error = (await ask(on_bedrock())).error
    assert error.kind == kind and name in str(error)


async def test_missing_aws_credentials_or_libraries_get_their_fix(bedrock, setenv, monkeypatch):
    assert "Set AWS_PROFILE" in str((await ask(on_bedrock())).error)
    setenv(AWS_PROFILE="nowhere")
    assert "(nowhere) could not be found" in str((await ask(on_bedrock())).error)
    monkeypatch.setitem(sys.modules, "botocore.eventstream", None)
    assert '"bedrock" extra' in str((await ask(on_bedrock())).error) and not bedrock.requests


def test_general_credentials_list_a_clouds_models_but_neither_choose_it_nor_are_looked_for(aws_keys, setenv):
    setenv(GOOGLE_CLOUD_PROJECT="acme", AZURE_OPENAI_RESOURCE_NAME="acme")
    registry = Registry()
    for attempt in (lambda: registry.default(None, None), lambda: registry.resolve("claude-opus-5-5")):
        with pytest.raises(ConfigError, match="ANTHROPIC_API_KEY"):
            attempt()
    assert "AWS_SECRET_ACCESS_KEY" not in registry.key_variables()
    code = (
        "import sys; from pi_core.models.registry import Registry;"
        "print(*sorted({model.provider for model in Registry().available()}),"
        "*sys.modules.keys() & {'botocore', 'google.auth', 'azure.identity'})"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["amazon-bedrock", "azure", "google-vertex"]


@pytest.mark.parametrize(("passed", "shown"), [([], "[]"), (["AWS_SECRET_ACCESS_KEY"], "[[masked:")])
async def test_commands_get_a_chosen_clouds_credentials_only_through_pass_env(
    bedrock, aws_keys, start, config, passed, shown
):
    (config / "settings.json").write_text(json.dumps({"permissions": {"passEnv": passed}}))
    bedrock.steps = [use("bash", command='echo "[$AWS_SECRET_ACCESS_KEY]$AWS_SESSION_TOKEN"')]
    session = start(model=f"amazon-bedrock/{OPUS}")
    assert (await session.prompt("go")).status == "done"
    assert text_of(results(session)[0].content).startswith(shown)
    assert not any(secret.encode() in bedrock.requests[1].raw for secret in (SECRET, TOKEN))


async def test_vertex_serves_gemini_and_claude_with_one_token(vertex, setenv):
    setenv(GOOGLE_CLOUD_LOCATION="europe-west4")
    registry = Registry()
    models = [registry.get("google-vertex", id) for id in ("gemini-4-argon", "claude-opus-5-5")]
    assert await asyncio.gather(*map(said, models)) == ["done", "done"]
    place = "/v1/projects/acme/locations/europe-west4/publishers"
    assert {request.target for request in vertex.requests} == {
        f"{place}/google/models/gemini-4-argon:streamGenerateContent?alt=sse",
        f"{place}/anthropic/models/claude-opus-5-5:streamRawPredict",
    }
    key_line = vertex.service_account()["private_key"].splitlines()[1]
    assert len(vertex.tokens) == 1 and {*vertex.tokens, key_line} <= registry.secrets()


async def test_a_google_token_is_replaced_when_it_is_about_to_expire_or_is_refused(vertex):
    model, vertex.lifetime = Registry().default(None, None), 30
    await said(model)
    vertex.lifetime = 3600
    await said(model)
    assert len(vertex.tokens) == len(vertex.requests) == 2
    vertex.tokens = dict.fromkeys(vertex.tokens, 0)
    assert await said(model) == "done" and len(vertex.tokens) == 3


async def test_a_wrong_or_missing_service_account_gets_its_fix(vertex, tmp_path, config):
    (tmp_path / "wrong.json").write_text(
        json.dumps(vertex.service_account(rsa.generate_private_key(65537, 2048)))
    )
    for name in ("wrong.json", "missing.json"):
        entry = {"type": "api_key", "env": {"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / name)}}
        (config / "auth.json").write_text(json.dumps({"google-vertex": entry}))
        error = (await ask(Registry().default(None, None))).error
        assert error.kind == "auth" and "gcloud auth" in str(error) and not vertex.requests


async def test_a_vertex_key_serves_gemini_and_never_goes_with_claude(vertex, setenv):
    setenv(GOOGLE_CLOUD_API_KEY=KEY)
    vertex.keys = {"x-goog-api-key": KEY}
    assert await said(Registry().default(None, None)) == "done" and not vertex.tokens
    assert await said(Registry().resolve("google-vertex/opus")[0]) == "done"
    gemini, claude = vertex.requests
    assert gemini.target.startswith("/v1/publishers/google/") and KEY not in str(claude.headers)


@pytest.mark.parametrize(
    ("name", "path", "header"),
    [
        ("azure/gpt-6.2-sol", "/openai/v1/responses", "api-key"),
        ("azure/deepseek-v4-pro", "/openai/v1/chat/completions", "api-key"),
        ("azure/claude-opus-5-5", "/anthropic/v1/messages", "x-api-key"),
        ("azure-foundry/claude-opus-5-5", "/anthropic/v1/messages", "x-api-key"),
    ],
)
async def test_azure_is_sent_its_key_and_the_deployments_name(setenv, name, path, header):
    with FakeCloud() as azure:
        azure.keys = {header: KEY}
        setenv(AZURE_OPENAI_BASE_URL=f"{azure.url}/openai/v1", AZURE_OPENAI_API_KEY=KEY)
        setenv(ANTHROPIC_FOUNDRY_BASE_URL=f"{azure.url}/anthropic/", ANTHROPIC_FOUNDRY_API_KEY=KEY)
        setenv(AZURE_OPENAI_DEPLOYMENT_NAME_MAP=f"other=x, {name.partition('/')[2]} = mine,")
        model, _ = Registry().resolve(name)
        assert await said(model) == "done" and model.thinking_levels and model.price
    (request,) = azure.requests
    assert (request.target, request.body["model"]) == (
        path,
        "mine",
    ) and "authorization" not in request.headers


async def test_without_a_key_azure_uses_entra_and_replaces_a_token_about_to_expire(
    setenv, tmp_path, monkeypatch
):
    def issue(token, seconds):
        azure.tokens = {token: time.time() + seconds}
        (tmp_path / "token").write_text(
            json.dumps({"accessToken": token, "expires_on": int(azure.tokens[token])})
        )

    (tmp_path / "az").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\ncat {tmp_path}/token\n')
    (tmp_path / "az").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with FakeCloud() as azure:
        setenv(AZURE_OPENAI_BASE_URL=f"{azure.url}/openai/v1")
        registry = Registry()
        model = registry.default("azure", None)
        assert "az login" in str((await ask(model)).error)
        issue("first-entra-token", 60)
        await said(model)
        issue("second-entra-token", 3600)
        assert [await said(model), await said(model)] == ["done", "done"]
    calls = (tmp_path / "calls").read_text().splitlines()
    assert len(calls) == len(azure.requests) == 3 and "cognitiveservices.azure.com" in calls[0]
    assert "second-entra-token" in registry.secrets()


@pytest.mark.parametrize(
    ("name", "variables", "url"),
    [
        ("amazon-bedrock/", "AWS_REGION=eu-west-1", "bedrock-runtime.eu-west-1.amazonaws.com"),
        ("google-vertex/", "GCLOUD_PROJECT=p", "aiplatform.googleapis.com/v1"),
        (
            "google-vertex/",
            "GCLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu",
            "aiplatform.eu.rep.googleapis.com/v1",
        ),
        (
            "google-vertex/opus",
            "ANTHROPIC_VERTEX_PROJECT_ID=p GOOGLE_CLOUD_LOCATION=eu CLOUD_ML_REGION=us-east5",
            "us-east5-aiplatform.googleapis.com/v1",
        ),
        ("azure/", "AZURE_OPENAI_RESOURCE_NAME=r", "r.openai.azure.com/openai/v1"),
        ("azure/", "AZURE_OPENAI_BASE_URL=https://r.ai.azure.com/", "r.ai.azure.com/openai/v1"),
        (
            "azure/",
            "AZURE_OPENAI_RESOURCE_NAME=r AZURE_OPENAI_API_VERSION=2025-04-01-preview",
            "r.openai.azure.com/openai?api-version=2025-04-01-preview",
        ),
        ("azure/claude-opus-5-5", "AZURE_OPENAI_RESOURCE_NAME=r", "r.services.ai.azure.com/anthropic"),
        ("azure-foundry/", "ANTHROPIC_FOUNDRY_RESOURCE=r", "r.services.ai.azure.com/anthropic"),
    ],
)
def test_the_usual_variables_give_the_address(setenv, name, variables, url):
    setenv(**dict(pair.split("=") for pair in variables.split()))
    assert Registry().resolve(name)[0].endpoint.url == f"https://{url}"


@pytest.mark.parametrize(
    ("name", "variables", "fix"),
    [
        ("azure/gpt-5.4", {}, "AZURE_OPENAI_RESOURCE_NAME"),
        ("azure/gpt-5.4", {"AZURE_OPENAI_RESOURCE_NAME": "other.example/"}, "plain name"),
        ("azure/gpt-5.4", {"AZURE_OPENAI_BASE_URL": "nowhere"}, "AZURE_OPENAI_BASE_URL is not a valid URL"),
        ("google-vertex/opus", {"GOOGLE_CLOUD_API_KEY": KEY}, "GOOGLE_CLOUD_PROJECT"),
        ("amazon-bedrock/amazon.nova-pro-v1:0", {}, "only Claude"),
    ],
)
def test_a_cloud_that_is_half_set_up_says_what_it_lacks_and_spoils_no_listing(setenv, name, variables, fix):
    setenv(OPENAI_API_KEY=KEY, **variables)
    with pytest.raises(ConfigError, match=fix):
        Registry().resolve(name)
    assert Registry().available()


def test_upstreams_entry_for_an_inference_profile_is_known_by_its_name():
    profile = "arn:aws:bedrock:us-east-1:1:application-inference-profile/x1"
    models = [{"id": profile, "name": "Claude Opus 5.5"}]
    entry = {"api": "bedrock-converse-stream", "baseUrl": "https://vpc.example", "models": models}
    write_providers(**{"amazon-bedrock": entry})
    model = Registry().default(None, None)
    assert (model.id, model.api, model.context_window) == (profile, "anthropic-messages", 1_000_000)


async def test_aws_credentials_that_end_early_are_renewed_and_the_advice_names_no_key(bedrock, home, setenv):
    def issue(key_id):
        bedrock.accounts = {key_id: (SECRET, TOKEN, NEVER)}
        keys = {"Version": 1, "AccessKeyId": key_id, "SecretAccessKey": SECRET, "SessionToken": TOKEN}
        (home / "issued.json").write_text(json.dumps(keys | {"Expiration": "2099-01-01T00:00:00Z"}))

    (home / ".aws").mkdir()
    (home / ".aws/config").write_text(f"[default]\ncredential_process = cat {home}/issued.json\n")
    model = on_bedrock()
    for key_id in ("ASIAFIRST", "ASIASECOND"):
        issue(key_id)
        assert await said(model) == "done"
    bedrock.accounts = {}
    advice = explain((await ask(model)).error, model)
    assert "aws sso login" in advice and "pi login" not in advice and len(bedrock.requests) == 5


@pytest.mark.parametrize("odd", [rb"\ud83d", b"\xff"])
async def test_a_broken_character_in_bedrocks_stream_costs_only_itself(bedrock, aws_keys, odd):
    whole = bedrock.events
    bedrock.events = lambda request: [event.replace(b'"done"', b'"do%bne"' % odd) for event in whole(request)]
    assert await said(on_bedrock()) == "do\ufffdne"


@pytest.mark.parametrize("name", ["azure", "nvidia", "huggingface"])
@pytest.mark.parametrize("url_is_the_models", [False, True])
async def test_a_users_own_provider_with_a_built_in_name_keeps_keys_apart(setenv, name, url_is_the_models):
    setenv(AZURE_OPENAI_API_KEY=KEY, NVIDIA_API_KEY=KEY, HF_TOKEN=KEY)
    with FakeLLM() as own, FakeLLM() as other:
        setenv(AZURE_OPENAI_BASE_URL=other.url)
        model, place = {"id": "mine", "api": "openai-completions"}, {"baseUrl": f"{own.url}/v1"}
        write_providers(
            **{name: {"models": [model | place]} if url_is_the_models else {"models": [model], **place}}
        )
        assert await said(Registry().get(name, "mine")) == "done"
    assert KEY not in str(own.requests[0].headers) and not other.connections


def test_a_written_azure_resource_stays_the_cloud_and_wins_over_the_variables(setenv):
    setenv(AZURE_OPENAI_RESOURCE_NAME="other")
    models = [{"id": "mine", "api": "openai-completions"}]
    write_providers(azure={"baseUrl": "https://r.openai.azure.com", "apiKey": KEY, "models": models})
    assert Registry().get("azure", "mine").endpoint.url == "https://r.openai.azure.com/openai/v1"


def test_a_login_says_that_a_clouds_key_is_not_checked():
    done = pi("login", "azure", stdin=KEY)
    assert "Saved" in done.stdout and "could not be checked" in done.stderr
