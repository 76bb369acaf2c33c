import asyncio
import json
import os

import pytest

from pi_core.ai.errors import ProviderError
from pi_core.config.secret_values import resolve_value
from pi_core.errors import ConfigError
from pi_core.models.key_file import KeyFile
from pi_core.models.registry import Registry
from tests.support.llm import FakeLLM
from tests.support.models import ask, fake_model, key_sent_by, write_providers
from tests.support.wire import Refusal, say


def save_key(registry, key):
    """As a login does, less the check with the provider."""
    file = KeyFile()
    file.save("groq", key)
    registry.reload()
    return file.path


async def key_of(registry, provider="groq"):
    return await key_sent_by(registry.get(provider, "openai/gpt-oss-120b"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("plain", "plain"),
        ("$WORD", "$x"),
        ("a${WORD}b", "a$xb"),
        ("$$WORD", "$WORD"),
        ("$!x 5$", "!x 5$"),
        ("!echo ' hi'", "hi"),
    ],
)
async def test_values_are_resolved(text, value, monkeypatch):
    monkeypatch.setenv("WORD", "$x")
    assert resolve_value(text) == value


@pytest.mark.parametrize("text", ["$NOT_SET", "!false SECRET", "!TOKEN=SECRET true"])
def test_a_value_that_does_not_resolve_says_why_and_shows_no_argument(text):
    with pytest.raises(ConfigError, match=r"NOT_SET|`false`.*exited|`true`.*nothing") as caught:
        resolve_value(text)
    assert "SECRET" not in str(caught.value)


async def test_a_saved_key_wins_then_models_json_then_the_variable(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "variable")
    assert await key_of(Registry()) == "variable"
    write_providers(groq={"apiKey": "written"})
    registry = Registry()
    model = registry.default("groq", None)
    save_key(registry, "!sa$ved")
    assert await key_sent_by(model) == await key_of(Registry()) == "!sa$ved"
    assert await registry.keyring.sign_out("groq") and not await registry.keyring.sign_out("groq")
    assert await key_sent_by(model) == "written"


async def test_a_model_does_not_send_a_new_addresses_key_to_its_old_one():
    write_providers(groq={"apiKey": "old", "baseUrl": "https://old.example"})
    registry = Registry()
    model = registry.default("groq", None)
    write_providers(groq={"apiKey": "new", "baseUrl": "https://new.example"})
    registry.reload()
    assert await key_sent_by(model) == "old"


def test_saving_is_private_and_keeps_entries_that_pi_cannot_use(config):
    oauth = {"anthropic": {"type": "oauth", "access": "an-oauth-access-token"}, "odd": 5}
    (config / "auth.json").write_text(json.dumps(oauth))
    registry = Registry()
    path = save_key(registry, "k")
    assert json.loads(path.read_text()) == oauth | {"groq": {"type": "api_key", "key": "k"}}
    assert (path.stat().st_mode & 0o777, registry.logged_in()) == (0o600, ["groq"])
    assert registry.secrets() == {"an-oauth-access-token"}


def test_an_oauth_login_alone_says_that_it_is_not_enough(config):
    (config / "auth.json").write_text(json.dumps({"anthropic": {"type": "oauth", "access": "a"}}))
    with pytest.raises(ConfigError, match=r"cannot use its OAuth login.*ANTHROPIC_API_KEY"):
        Registry().default(None, None)


@pytest.mark.parametrize("key", [{}, {"key": "$GROQ_API_KEY"}])
async def test_a_saved_entrys_variables_serve_its_provider_alone_and_outlive_a_login(
    config, monkeypatch, key
):
    monkeypatch.setenv("GROQ_API_KEY", "from-the-shell")
    env = {"GROQ_API_KEY": "from-the-saved-entry", "XAI_API_KEY": "not-for-xai", "ODD": 5}
    (config / "auth.json").write_text(json.dumps({"groq": {"type": "api_key", "env": env, **key}}))
    registry = Registry()
    assert await key_of(registry) == "from-the-saved-entry" and "from-the-saved-entry" in registry.secrets()
    assert {model.provider for model in registry.available()} == {"groq"}
    assert json.loads(save_key(registry, "new").read_text())["groq"]["env"] == env


async def test_a_saved_command_runs_once_when_first_needed_and_its_output_is_a_secret(config, project):
    command = "!echo ran >> log; echo key-from-a-command"
    (config / "auth.json").write_text(json.dumps({"groq": {"type": "api_key", "key": command}}))
    registry = Registry()
    assert registry.available() and registry.secrets() == set() and not (project / "log").exists()
    assert {await key_of(registry), await key_of(registry)} == registry.secrets() == {"key-from-a-command"}
    assert (project / "log").read_text() == "ran\n"


async def test_a_failing_command_is_an_auth_error():
    write_providers(groq={"apiKey": "!exit 3"})
    with pytest.raises(ProviderError, match="exited with 3") as caught:
        await key_of(Registry())
    assert caught.value.kind == "auth"


async def test_an_abort_ends_a_command_that_hangs(project):
    write_providers(groq={"apiKey": "!echo $$ > draft; mv draft pid; exec sleep 60"})
    task = asyncio.create_task(key_of(Registry()))
    while not (project / "pid").exists():
        await asyncio.sleep(0.005)
    task.cancel()
    await asyncio.wait([task])
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)


def test_secrets_cover_variables_and_headers_but_not_placeholders(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "token-in-a-variable")
    monkeypatch.setenv("XAI_API_KEY", "key-in-a-variable")
    headers = {"Authorization": "Bearer $MY_TOKEN", "X-Title": "a-long-but-public-title"}
    write_providers(mine={"apiKey": "ollama", "headers": headers})
    registry = Registry()
    assert registry.secrets() == {"token-in-a-variable", "key-in-a-variable"}
    assert {"MY_TOKEN", "XAI_API_KEY"} <= registry.key_variables()


async def test_a_saved_keys_command_runs_again_when_its_key_is_refused(config, tmp_path):
    token = tmp_path / "token"
    token.write_text("first-token")
    (config / "auth.json").write_text(json.dumps({"fake": {"type": "api_key", "key": f"!cat {token}"}}))
    expired = Refusal(401, "expired", "authentication_error")
    with FakeLLM(say("one"), expired, say("two"), expired, expired) as llm:
        model = fake_model(llm)
        await ask(model)
        token.write_text("second-token")
        assert (await ask(model)).message.text == "two"
        assert (await ask(model)).error.kind == "auth"
    sent = [request.headers["x-api-key"] for request in llm.requests]
    assert sent == ["first-token"] * 2 + ["second-token"] * 3
