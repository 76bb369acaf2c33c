import asyncio
import json
import threading

import pytest

from pi_core.ai.price import Price
from pi_core.errors import ConfigError
from pi_core.models.discovery import local_urls
from pi_core.models.registry import Registry
from tests.support.llm import FakeLLM
from tests.support.models import ask, key_sent_by, write_providers
from tests.support.wire import Refusal, say


def listing(*ids, **fields):
    return {"data": [{"id": name, **fields} for name in ids]}


LLAMA_CPP = {
    "/v1/models": listing("smol", owned_by="llamacpp", meta={"n_ctx": 16_384}),
    "/props": {"default_generation_settings": {"n_ctx": 8192}},
}
OLLAMA = {
    "/v1/models": listing("idle:8b", "nomic-embed-text", "loaded:latest"),
    "/api/ps": {"models": [{"name": "loaded:latest", "context_length": 32_768}]},
    "/api/show": {"capabilities": ["completion", "vision"], "model_info": {"llama.context_length": 131_072}},
}
LM_STUDIO = {
    "/v1/models": listing("qwen"),
    "/api/v0/models": listing(
        "qwen", state="loaded", loaded_context_length=12_000, max_context_length=99_999
    ),
}


@pytest.mark.parametrize(
    ("pages", "windows"),
    [
        (LLAMA_CPP, {"llama.cpp/smol": 8192}),
        (OLLAMA, {"ollama/loaded:latest": 32_768, "ollama/idle:8b": 4096}),
        (
            OLLAMA | {"/api/show": {"parameters": "num_ctx  9000"}},
            {"ollama/loaded:latest": 32_768, "ollama/idle:8b": 9000},
        ),
        (LM_STUDIO, {"lmstudio/qwen": 12_000}),
        ({"/v1/models": listing("served", max_model_len=20_000)}, {"local/served": 20_000}),
    ],
)
async def test_a_local_server_is_found_with_its_real_windows_and_answers(pages, windows, monkeypatch):
    with FakeLLM(pages=pages) as llm, FakeLLM() as proxy:
        monkeypatch.setenv("PI_LOCAL_SERVERS", f"{proxy.url}, {llm.url}")
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert {model.name: model.context_window for model in Registry().available()} == windows
        model = Registry().default(None, None)
        assert (model.name, model.price) == (
            next(iter(windows)),
            None if model.provider == "local" else Price(),
        )
        assert Registry().get(model.provider, model.id).context_window == model.context_window
        assert (await ask(model)).message.text == "done"


@pytest.mark.parametrize(
    "page", [[], {"data": 5}, {"data": [1]}, {"data": [{"id": 5}]}, listing("a", max_model_len="x")]
)
def test_another_program_on_the_port_is_passed_over(page, monkeypatch):
    with FakeLLM(pages={"/v1/models": page}) as llm:
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        assert Registry().available() == []


def test_a_local_model_beats_a_hosted_one_with_a_similar_name(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "k")
    with FakeLLM(pages=OLLAMA | {"/v1/models": listing("gpt-oss:latest")}) as llm:
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        assert Registry().resolve("gpt-oss")[0].name == "ollama/gpt-oss:latest"


async def test_a_found_server_never_gets_the_key_of_its_namesake(monkeypatch):
    write_providers(ollama={"api": "openai-completions", "baseUrl": "https://cloud.example", "apiKey": "k"})
    with FakeLLM(pages=OLLAMA) as llm:
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        model = Registry().default(None, None)
        assert Registry().resolve(model.name)[0].endpoint.url == model.endpoint.url == f"{llm.url}/v1"
    assert model.provider != "ollama" and await key_sent_by(model) == ""


def test_a_server_keeps_its_usual_name_when_the_user_gives_it_another(monkeypatch):
    with FakeLLM(pages=LLAMA_CPP) as llm:
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        write_providers(mine={"api": "anthropic-messages", "baseUrl": llm.url, "models": [{"id": "smol"}]})
        assert [model.name for model in Registry().available()] == ["mine/smol", "llama.cpp/smol"]


def test_an_added_server_is_saved_beside_what_the_file_holds(config):
    write_providers(other={"unknown": 1})
    with FakeLLM(pages=LLAMA_CPP) as llm:
        for _ in range(2):
            assert [model.name for model in Registry().add_server(llm.url.removeprefix("http://"))] == [
                "llama.cpp/smol"
            ]
    saved = json.loads((config / "models.json").read_text())["providers"]
    assert saved["other"] == {"unknown": 1} and saved["llama.cpp"]["models"] == [
        {
            "id": "smol",
            "contextWindow": 8192,
            "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
        }
    ]
    with pytest.raises(ConfigError, match="No model server answers"):
        Registry().add_server(llm.url)


@pytest.mark.parametrize(
    ("host", "url"),
    [("", "http://127.0.0.1:11434"), (":99", "http://127.0.0.1:99"), ("box.local", "http://box.local:11434")],
)
def test_the_usual_places_follow_ollama_host(host, url, monkeypatch):
    monkeypatch.delenv("PI_LOCAL_SERVERS")
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert local_urls() == [url, "http://127.0.0.1:8080", "http://127.0.0.1:1234"]


def lazy_ollama(llm):
    """Its one model has 32,768 tokens once it is loaded. Returns the list of requests to load it."""
    loads = []
    running = {"name": "idle:latest", "context_length": 32_768}
    llm.pages = OLLAMA | {
        "/v1/models": listing("idle:latest"),
        "/api/ps": lambda _: {"models": [running] if loads else []},
        "/api/generate": lambda _: loads.append(1) or {"done": True},
    }
    return loads


def lazy_router(llm):
    loads = []

    def props(_):
        loads[:] = [1]
        return {"default_generation_settings": {"n_ctx": 32_768}}

    def models(_):
        return listing("idle", owned_by="llamacpp", status={"value": "loaded" if loads else "unloaded"})

    llm.pages = {"/v1/models": models, "/props": props}
    return loads


def lazy_lm_studio(llm):
    def models(_):
        instances = [{"id": "idle", "config": {"context_length": 32_768}}] if llm.requests else []
        chat = {"type": "llm", "key": "idle", "loaded_instances": instances, "max_context_length": 99_999}
        return {"models": [chat, {"type": "embedding", "key": "vectors"}]}

    llm.pages, llm.strict = {"/v1/models": listing("idle"), "/api/v1/models": models}, False
    return llm.requests


@pytest.mark.parametrize("server", [lazy_ollama, lazy_router, lazy_lm_studio])
async def test_a_model_is_loaded_once_to_learn_its_window_and_never_by_a_listing(server, monkeypatch):
    with FakeLLM() as llm:
        loads = server(llm)
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        registry = Registry()
        (guess,) = registry.available()
        assert guess.context_window == 4096 and not loads
        model = await registry.refreshed(guess)
        assert (model.context_window, model.price, len(loads)) == (32_768, Price(), 1)
    assert await registry.refreshed(model) is model  # without the server, which is gone


@pytest.mark.parametrize(("written", "window"), [({}, 32_768), ({"contextWindow": 9000}, 9000)])
async def test_a_written_local_model_is_measured_unless_it_has_a_window(written, window):
    with FakeLLM() as llm:
        loads = lazy_ollama(llm)
        write_providers(
            box={
                "api": "openai-completions",
                "baseUrl": f"{llm.url}/v1",
                "models": [{"id": "idle", **written}],
            }
        )
        registry = Registry()
        assert (await registry.refreshed(registry.default(None, None))).context_window == window
    assert bool(loads) != bool(written)


async def test_a_guessed_window_is_not_saved(config):
    with FakeLLM() as llm:
        lazy_ollama(llm)
        Registry().add_server(llm.url)
        registry = Registry()
        assert (await registry.refreshed(registry.default(None, None))).context_window == 32_768
    assert "contextWindow" not in (config / "models.json").read_text()


async def test_a_model_that_fails_to_load_keeps_its_guess_and_a_slow_load_can_be_given_up(monkeypatch):
    with FakeLLM() as llm:
        lazy_ollama(llm)
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        registry, gate = Registry(), threading.Event()
        model = registry.default(None, None)
        llm.pages["/api/generate"] = Refusal(500, "out of memory")
        assert await registry.refreshed(model) is model
        llm.pages["/api/generate"] = lambda _: gate.wait(10)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(registry.refreshed(model), 0.2)
        gate.set()


def test_the_default_is_a_model_that_can_call_tools(monkeypatch):
    shown = iter([{"capabilities": ["completion"]}, {"capabilities": ["completion", "tools"]}])
    pages = {"/v1/models": listing("loaded:latest", "able:8b"), "/api/show": lambda _: next(shown)}
    with FakeLLM(pages=OLLAMA | pages) as llm:
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        assert Registry().default(None, None).id == "able:8b"


async def test_a_session_measures_a_prompt_against_the_loaded_window(start, monkeypatch):
    with FakeLLM(say("fits")) as llm:
        lazy_ollama(llm)
        monkeypatch.setenv("PI_LOCAL_SERVERS", llm.url)
        outcome = await start().prompt("word " * 6000)
    assert (outcome.status, outcome.message.text) == ("done", "fits")
