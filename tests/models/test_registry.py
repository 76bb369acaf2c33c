import re
import subprocess
import sys

import pytest

from pi_core.ai.model import Model
from pi_core.ai.price import Price, Tier
from pi_core.errors import ConfigError
from pi_core.models.providers import VENDORS
from pi_core.models.registry import Registry
from tests.support.models import key_sent_by, write_providers

MINE = {"api": "openai-completions", "baseUrl": "https://llm.example/v1", "apiKey": "k"}


@pytest.fixture
def all_keys(monkeypatch):
    for provider in VENDORS:
        monkeypatch.setenv(provider.key_variables[0], f"key-for-{provider.id}")


@pytest.mark.parametrize("provider", VENDORS, ids=lambda provider: provider.id)
async def test_a_key_alone_gives_a_priced_default_model_that_uses_it(provider, monkeypatch):
    monkeypatch.setenv(provider.key_variables[0], "the-key\n")
    model = Registry().default(None, None)
    assert (model.provider, model.endpoint.url) == (provider.id, provider.base_url)
    assert model.price.input > 0 and model.context_window > 128_000 and model.thinking_levels
    assert await key_sent_by(model) == "the-key"


@pytest.mark.parametrize(
    ("text", "pattern", "level"),
    [
        ("sonnet:high", "anthropic/claude-sonnet-", "high"),
        (" Opus-4.5:MAX ", "anthropic/claude-opus-4-5", "max"),
        ("gpt", "openai/gpt-6.2-sol", None),
        ("Google/", "google/gemini-4-argon", None),
        ("openrouter/sonnet", "openrouter/anthropic/claude-sonnet-", None),
        ("groq/openai/gpt-oss-120b:low", "groq/openai/gpt-oss-120b", "low"),
        ("claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4-5-20250929", None),
        ("openai/gpt-4", "openai/gpt-4$", None),
        ("groq/brand-new:8b", "groq/brand-new:8b", None),
    ],
)
def test_loose_names_are_resolved(all_keys, text, pattern, level):
    model, asked = Registry().resolve(text)
    assert re.match(pattern, model.name) and asked == level


def test_a_loose_name_means_the_newest():
    write_providers(
        mine=MINE | {"models": [{"id": name} for name in ("big-3.5-70b", "big-4.1-8b", "big-4-20250101")]}
    )
    assert Registry().resolve("big")[0].id == "big-4.1-8b"


def test_an_id_that_begins_with_a_keyless_vendor_goes_to_the_host_that_has_it(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "k")
    assert Registry().resolve("openai/gpt-oss-120b")[0].provider == "groq"


@pytest.mark.parametrize(
    ("attempt", "fix"),
    [
        (lambda registry: registry.default(None, None), "ANTHROPIC_API_KEY.*Ollama"),
        (lambda registry: registry.default("google", "gemini-4-neon"), "GEMINI_API_KEY.*pi login google"),
        (lambda registry: registry.default("google", None), "GEMINI_API_KEY"),
        (lambda registry: registry.resolve("sonnet"), "ANTHROPIC_API_KEY"),
        (lambda registry: registry.resolve("nonsense"), "pi models"),
        (lambda registry: registry.resolve(" "), "pi models"),
        (lambda registry: registry.get("nowhere", "x"), "models.json"),
        (lambda registry: registry.get("ollama", "x"), "Ollama does not answer"),
        (lambda registry: registry.resolve("ollama/x"), "Ollama does not answer"),
    ],
)
def test_what_cannot_run_gets_its_fix(attempt, fix):
    with pytest.raises(ConfigError, match=fix):
        attempt(Registry())


def test_an_unknown_models_cost_is_unknown_even_behind_a_local_address(all_keys):
    write_providers(mine=MINE, home=MINE | {"baseUrl": "http://localhost:9/v1"})
    registry = Registry()
    assert registry.get("mine", "x").price is registry.get("openai", "brand-new").price is None
    assert registry.get("home", "qwen3").price is None


def test_written_rates_overrule_listed_tiers_and_leave_nothing_free(all_keys):
    cost = {"input": 1, "output": 2, "tiers": [{"inputTokensAbove": 9, "output": 4}]}
    write_providers(
        mine=MINE | {"models": [{"id": "a", "cost": cost}]},
        deepseek={"modelOverrides": {"deepseek-v4-pro": {"cost": {"input": 0, "output": 0}}}},
    )
    registry = Registry()
    assert registry.get("mine", "a").price == Price(1, 2, 1, 1, [Tier(1, 4, 1, 1, input_tokens_above=9)])
    assert registry.get("deepseek", "deepseek-v4-pro").price.tiers == []


def test_upstreams_file_works_and_what_pi_cannot_call_is_skipped(config):
    chat = {
        "id": "a",
        "name": "A",
        "reasoning": True,
        "thinkingLevelMap": {"low": None, "max": "most"},
        "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0},
        "compat": {"maxTokensField": "max_completion_tokens", "zaiToolStream": True},
    }
    others = [
        {"id": "a", "type": "classifier", "contextWindow": 5},
        {"id": "b", "api": "bedrock-converse-stream"},
    ]
    override = {"modelOverrides": {"a": {"cost": {"output": 9}, "maxTokens": 77}}}
    write_providers(
        mine=MINE | override | {"models": [chat, *others], "compat": {"supportsDeveloperRole": True}},
        radius={"baseUrl": "https://radius.example"},
    )
    path = config / "models.json"
    path.write_bytes(b"\xef\xbb\xbf// mine\r\n" + path.read_bytes())
    (model,) = Registry().available()
    assert (model.name, model.price, model.max_tokens, model.context_window) == (
        "mine/a",
        Price(1, 9),
        77,
        128_000,
    )
    assert model.thinking_levels == {"off": "", "medium": "medium", "high": "high", "max": "most"}
    assert model.compat.supports_developer_role and model.compat.max_tokens_field == "max_completion_tokens"


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"models": [{"id": "a", "contextWindow": "big"}]}, "models.json.*mine.*contextWindow"),
        ({"models": [{"id": "a", "maxTokens": 0}]}, "models.json.*maxTokens"),
        ({"models": [{"id": "a", "cost": {"input": "nan"}}]}, "models.json.*mine/a.*input"),
        ({"models": [{"id": "a", "cost": {"output": "dear"}}]}, "models.json.*mine/a.*output"),
        ({"baseUrl": "llm.example"}, "not a valid URL"),
        ({"baseUrl": "http://host:port"}, "not a valid URL"),
        ({"api": "smoke-signals"}, "must be one of"),
        ({"apiKey": "$MY_KEY"}, "Set MY_KEY"),
    ],
)
def test_a_broken_entry_is_named(entry, problem):
    write_providers(mine=MINE | entry)
    with pytest.raises(ConfigError, match=problem):
        Registry().get("mine", "a")


def test_a_base_url_variable_moves_only_its_own_provider(all_keys, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1/")
    urls = [Registry().default(provider, None).endpoint.url for provider in ("openai", "xai")]
    assert urls == ["https://gateway.example/v1", "https://api.x.ai/v1"]


def test_an_added_model_is_found_after_a_reload():
    registry, model = Registry(), Model("lab", "echo-1", "custom")
    registry.add(model)
    registry.reload()
    assert registry.resolve("lab/echo")[0] is registry.default(None, None) is registry.available()[0] is model


def test_a_second_start_imports_no_price_list_sdk_or_http_library(all_keys):
    Registry().resolve("claude-sonnet-4-5-20250929")
    code = (
        "import sys; from pi_core.models.registry import Registry;"
        "assert Registry().default('anthropic', 'claude-sonnet-4-5-20250929').price;"
        "print(*sys.modules.keys() & {'genai_prices', 'anthropic', 'httpx2', 'pydantic'})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_a_model_is_found_by_its_name_and_a_negative_cost_is_unknown():
    entry = {"id": "r-1", "name": "My Router", "cost": {"input": -1, "output": -1}}
    write_providers(mine={"api": "openai-completions", "baseUrl": "http://127.0.0.1:9/v1", "models": [entry]})
    model, _ = Registry().resolve("my router")
    assert (model.name, model.price) == ("mine/r-1", None)


@pytest.mark.parametrize(
    ("text", "provider"), [("sonnet", None), ("anthropic/sonnet", None), ("sonnet", "Anthropic")]
)
async def test_a_given_key_serves_only_the_chosen_models_provider(text, provider):
    registry = Registry()
    assert registry.give_key("!given-$key-0123", text, provider) == "anthropic"
    assert await key_sent_by(registry.resolve(text, provider)[0]) == "!given-$key-0123"
    assert "!given-$key-0123" in registry.secrets()
    with pytest.raises(ConfigError, match="no key"):
        registry.get("openai", "gpt-5")
