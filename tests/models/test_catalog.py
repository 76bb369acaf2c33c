"""The built-in providers' lists, and which model a name or the lack of one leads to."""

import json
import random
import re

import pytest

from pi_core.errors import ConfigError
from pi_core.models.families import family_of
from pi_core.models.listings import bundled_list
from pi_core.models.providers import BUILT_IN, HOSTS, VENDORS
from pi_core.models.registry import Registry
from tests.support.llm import KEY, FakeLLM
from tests.support.models import ask, key_sent_by, write_providers

MINE = {"api": "openai-completions", "baseUrl": "https://llm.example/v1", "apiKey": "k"}


def with_keys(*providers):
    return Registry(dict.fromkeys(providers, KEY))


def test_every_listed_model_can_be_built_and_each_default_is_listed(monkeypatch):
    for name in ("GOOGLE_CLOUD_PROJECT", "AZURE_OPENAI_RESOURCE_NAME", "ANTHROPIC_FOUNDRY_RESOURCE"):
        monkeypatch.setenv(name, "acme")
    models = {model.name: model for model in with_keys(*(provider.id for provider in BUILT_IN)).available()}
    for provider in BUILT_IN:
        listed = bundled_list(provider.id).models[provider.default_model]
        assert models[f"{provider.id}/{provider.default_model}"].max_tokens == listed.max_tokens
    assert len(models) > 1000 and all(model.context_window > 0 for model in models.values())


@pytest.mark.parametrize("provider", HOSTS, ids=lambda provider: provider.id)
async def test_a_hosts_variable_gives_its_default_model_and_that_answers(provider, monkeypatch):
    monkeypatch.setenv(provider.key_variables[0], KEY)
    assert Registry().default(provider.id, None).endpoint.url == provider.base_url
    with FakeLLM(strict=False) as llm:
        write_providers(**{provider.id: {"baseUrl": f"{llm.url}/v1"}})
        assert (await ask(Registry().default(provider.id, None), thinking="high")).message.text == "done"
    (request,) = llm.requests
    assert request.body["model"] == provider.default_model and KEY in request.headers["authorization"]
    assert provider.headers.items() <= request.headers.items()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("openai/gpt-5.1-codex", "openai/gpt-5.1-codex"),
        ("gpt-5.1-codex", "openai/gpt-5.1-codex"),
        ("gpt-5", "openai/gpt-5"),
        ("o3", "openai/o3"),
        ("claude-sonnet-4", "anthropic/claude-sonnet-4"),
        ("openrouter/deepseek/deepseek-v9", "openrouter/deepseek/deepseek-v9"),
        ("openrouter/claude-opus-5-5", "openrouter/anthropic/claude-opus-5.5"),
        ("opus-5", "anthropic/claude-opus-5"),
        ("codex", "openai/gpt-5.3-codex"),
        ("google/gemini-3-flash", "google/gemini-3-flash-preview"),
        ("amazon-bedrock/claude-haiku-4-5", "amazon-bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("amazon-bedrock/fable", "amazon-bedrock/us.anthropic.claude-fable-5-2"),
        ("eu.anthropic.claude-opus-9", "amazon-bedrock/eu.anthropic.claude-opus-9"),
    ],
)
def test_a_name_leads_to_its_own_model(text, name):
    assert with_keys("anthropic", "openai", "google", "openrouter").resolve(text)[0].name == name


def test_a_full_id_never_runs_a_longer_one():
    rng = random.Random(17)
    for _ in range(40):
        wanted = (
            f"{rng.choice(['acme', 'qwen3'])}{rng.choice('-:')}{rng.choice(['4', '4.1', '8b', '2-coder'])}"
        )
        others = [wanted + tail for tail in ("-mini", ".5", "0", "-q4")] + [f"distill-{wanted}"]
        write_providers(mine=MINE | {"models": [{"id": id} for id in rng.sample(others, 3)]})
        assert Registry().resolve(f"mine/{wanted}")[0].id == wanted
        with pytest.raises(ConfigError, match="No model matches"):
            Registry().resolve(wanted)


def test_retired_models_are_not_listed_but_keep_their_price():
    registry = with_keys("anthropic", "openai")
    assert not {"claude-opus-4-0", "gpt-5.1-codex-mini"} & {model.id for model in registry.available()}
    assert registry.get("anthropic", "claude-opus-4-0").price.input == 15


@pytest.mark.parametrize(
    ("hosted", "own"),
    [
        ("claude-haiku-4-5@20251001", "claude-haiku-4-5"),
        ("us.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/eu.anthropic.claude-opus-5-5", "claude-opus-5-5"),
        ("anthropic/claude-opus-4.5:nitro", "claude-opus-4-5"),
        ("openai.gpt-6.2-sol", "gpt-6.2-sol"),
    ],
)
def test_a_hosts_spelling_keeps_the_family(hosted, own):
    assert family_of("any", hosted) is family_of("any", own) is not None


async def test_a_workspace_goes_to_anthropic_alone(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    registry = with_keys("anthropic", "minimax")
    sent = [await registry.default(name, None).endpoint.auth.headers() for name in ("anthropic", "minimax")]
    assert [headers.get("anthropic-workspace-id") for headers in sent] == ["wrkspc_1", None]


def test_a_token_that_is_set_for_other_programs_displaces_no_model(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", KEY)
    with FakeLLM(pages={"/v1/models": {"data": [{"id": "served"}]}}) as llm:
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        registry = Registry()
        assert registry.default(None, None).name == "local/served"
        assert "HF_TOKEN" not in registry.key_variables()
    monkeypatch.setenv("PI_LOCAL_SERVERS", "")
    registry = Registry()
    assert registry.default(None, None).provider == "huggingface" and "HF_TOKEN" in registry.key_variables()


@pytest.mark.parametrize("name", ["nvidia", "azure"])
async def test_a_provider_of_the_users_own_only_shares_the_name_of_a_built_in_one(name, monkeypatch):
    monkeypatch.setenv("NVIDIA_API_KEY", KEY)
    entry = {"api": "openai-completions", "baseUrl": "https://own.example/v1", "models": [{"id": "a"}]}
    write_providers(**{name: entry})
    (model,) = [model for model in Registry().available() if model.provider == name]
    assert model.endpoint.url == entry["baseUrl"] and model.compat.supports_reasoning_effort
    assert await key_sent_by(model) == ""


def test_what_the_user_writes_wins_over_the_list(config):
    override = {"contextWindow": 50_000, "cost": {"output": 7}}
    entry = {"compat": {"thinkingFormat": "qwen"}, "modelOverrides": {"kimi-k2.7-code": override}}
    (config / "models.json").write_text(json.dumps({"providers": {"moonshotai": entry}}))
    model = with_keys("moonshotai").default(None, None)
    assert (model.context_window, model.compat.thinking_format) == (50_000, "qwen")
    assert (model.price.input, model.price.output) == (0.95, 7)


def test_the_manual_names_every_provider_and_variable(pytestconfig):
    manual = "".join(
        (pytestconfig.rootpath / "docs" / page).read_text() for page in ("models.md", "clouds.md")
    )
    named = set(re.findall(r"`([\w.-]+)`", manual))
    assert {word for p in BUILT_IN for word in (p.id, *p.key_variables)} <= named
    assert all(provider.default_model in manual for provider in VENDORS)
