"""OpenRouter's own list of models."""

import asyncio
import json
import threading

import pytest

from pi_core.ai.price import Price, Tier
from pi_core.models.registry import Registry
from tests.support.llm import KEY, FakeLLM
from tests.support.models import write_providers
from tests.support.wire import Refusal

NEW = {
    "id": "acme/new-1",
    "context_length": 2_000_000,
    "top_provider": {"context_length": 900_000, "max_completion_tokens": 70_000},
    "architecture": {"input_modalities": ["text", "image", "file"]},
    "supported_parameters": ["tools", "reasoning"],
    "reasoning": {"mandatory": True, "supported_efforts": ["max", "low"]},
    "pricing": {
        "prompt": "0.000002",
        "completion": "0.00001",
        "input_cache_read": "0.0000002",
        "overrides": [
            {"min_prompt_tokens": 200_000, "prompt": "0.000004"},
            {"utc_start": 100, "prompt": "0"},
        ],
    },
}
ROUTER = {
    "id": "acme/auto",
    "supported_parameters": ["tools"],
    "pricing": {"prompt": "-1", "completion": "-1"},
}
UNFIT = [
    {"id": "acme/no-tools", "supported_parameters": []},
    NEW | {"id": "acme/nan", "pricing": {"prompt": "nan"}},
    NEW | {"id": "acme/odd", "top_provider": {"context_length": "big"}},
    7,
]
BUNDLED = "anthropic/claude-opus-5.5"


@pytest.fixture
def openrouter(monkeypatch):
    """Answers with `.page` once `.gate` is open, and keeps the headers of each fetch."""

    def answer(headers):
        llm.fetches.append(headers)
        llm.gate.wait(10)
        return llm.page

    monkeypatch.delenv("PI_OFFLINE")
    with FakeLLM(pages={"/v1/models": answer}) as llm:
        llm.page, llm.fetches, llm.gate = {"data": [NEW, ROUTER, *UNFIT]}, [], threading.Event()
        llm.gate.set()
        write_providers(openrouter={"baseUrl": f"{llm.url}/v1", "apiKey": KEY})
        yield llm
        llm.gate.set()


async def test_an_unknown_model_is_described_by_the_list_which_is_then_kept(openrouter):
    registry = Registry()
    guess = registry.get("openrouter", "acme/new-1")
    assert not openrouter.fetches and guess.price is None
    model = await registry.refreshed(guess)
    assert (model.context_window, model.max_tokens, model.takes_images) == (900_000, 70_000, True)
    assert model.thinking_levels == {"low": "low", "max": "max"}
    assert model.price == Price(2, 10, 0.2, 2, [Tier(4, 10, 0.2, 2, input_tokens_above=200_000)])
    assert await registry.refreshed(model) is model
    later = Registry()
    assert later.get("openrouter", "acme/new-1:nitro").context_window == 900_000
    assert {m.id: bool(m.price) for m in later.available()} == {"acme/new-1": True, "acme/auto": False}
    (headers,) = openrouter.fetches
    assert "authorization" not in headers


async def test_a_known_model_never_waits_for_the_list_and_gets_it_later(openrouter):
    openrouter.gate.clear()
    openrouter.page = {"data": [NEW | {"id": BUNDLED}]}
    registry = Registry()
    model = registry.default(None, None)
    async with asyncio.timeout(2):
        assert await registry.refreshed(model) is model
        openrouter.gate.set()
        while (fresh := await registry.refreshed(model)) is model:
            await asyncio.sleep(0.01)
    assert fresh.context_window == 900_000 and len(openrouter.fetches) == 1


async def test_nothing_is_fetched_offline(openrouter, monkeypatch):
    monkeypatch.setenv("PI_OFFLINE", "1")
    registry = Registry()
    await registry.refreshed(registry.get("openrouter", "acme/new-1"))
    assert sum(model.takes_images for model in registry.available()) > 100 and not openrouter.fetches


@pytest.mark.parametrize("page", [Refusal(503, "down"), [], {"data": None}, {"data": UNFIT}])
def test_a_failed_fetch_leaves_the_old_list(openrouter, config, page):
    known = [model.id for model in Registry().available()]
    cache = config / "cache/models-openrouter.json"
    cache.write_text(json.dumps(json.loads(cache.read_text()) | {"time": 1}))
    openrouter.page = page
    assert [model.id for model in Registry().available()] == known and len(openrouter.fetches) == 2


def test_a_torn_cache_is_fetched_again(openrouter, config):
    (config / "cache").mkdir()
    (config / "cache/models-openrouter.json").write_text('{"url": ')
    assert "acme/new-1" in [model.id for model in Registry().available()]
