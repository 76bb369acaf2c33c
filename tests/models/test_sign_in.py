"""Signing in to OpenRouter and ChatGPT, and `pi auth`."""

import asyncio
import json
import subprocess
import sys
import time

import pytest
from msgspec import structs

from pi_core import events
from pi_core.errors import ConfigError, UsageError
from pi_core.models.registry import Registry
from pi_core.models.sign_in import chatgpt
from pi_core.models.sign_in.offers import SIGN_INS, registrations_path
from pi_core.turn_hooks.adaptation.memory import apply_adaptations
from tests.support.llm import FakeLLM
from tests.support.models import ask, key_sent_by, write_providers
from tests.support.sessions import pi, seen
from tests.support.sign_in_site import Site, User, query, visit
from tests.support.wire import Refusal, say

MODEL = "gpt-6.2-sol"
# pi, with the sites in its first argument.
LAUNCHER = """
import json, sys
from pi_cli.__main__ import main
from pi_core.models.sign_in.offers import SIGN_INS, SignInOffer
SIGN_INS.update({name: SignInOffer(*fields) for name, fields in json.loads(sys.argv.pop(1)).items()})
main()
"""


@pytest.fixture
def site(monkeypatch):
    """Its `llm` takes only a token that the site has issued, and that has not expired."""

    def answer(request):
        return say("ok") if site.scopes_of(request.headers["authorization"]) else Refusal(401, "expired")

    with Site() as site, FakeLLM(then=answer) as site.llm:
        apis = {"openai": f"{site.llm.url}/v1", "openrouter": f"{site.url}/api/v1"}
        for name, api in apis.items():
            monkeypatch.setitem(SIGN_INS, name, structs.replace(SIGN_INS[name], site=site.url, api=api))
        monkeypatch.setattr(
            "pi_core.models.sign_in.chatgpt.REDIRECT_URI", f"{site.url}/auth/callback"
        )  # in use
        write_providers(**{name: {"baseUrl": api} for name, api in apis.items()})
        yield site


def start_pi(*args):
    sites = json.dumps({name: structs.astuple(offer) for name, offer in SIGN_INS.items()})
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-c", LAUNCHER, sites, *args], stdin=pipe, stdout=pipe, text=True
    )


def saved(config):
    return json.loads((config / "auth.json").read_text())


async def signed_in(site, **options):
    registry = Registry()
    await registry.keyring.sign_in("openai", user := User(site), **options)
    return registry, query(user.page)


@pytest.mark.parametrize(
    "pastes", [None, lambda url: ["http://127.0.0.1/other?code=1", url], lambda url: [query(url)["code"]]]
)
async def test_openrouter_gives_a_key_for_a_redirect_a_pasted_address_or_a_code(site, config, pastes):
    await Registry().keyring.sign_in("openrouter", User(site, pastes))
    assert saved(config) == {"openrouter": {"type": "api_key", "key": "sk-or-issued-0123456789"}}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda url: "made-up", "403"),
        (lambda url: url.replace("code=", "error="), "refused"),
        (lambda url: None, "cancel"),
    ],
)
async def test_a_failed_sign_in_saves_nothing(site, config, answer, cause):
    with pytest.raises(UsageError, match=cause):
        await Registry().keyring.sign_in("openrouter", User(site, lambda url: [answer(url)]))
    assert not (config / "auth.json").exists()


async def test_a_stray_visit_does_not_end_the_wait(site):
    class Visited(User):
        async def ask(self, problem):
            assert await asyncio.to_thread(visit, self.redirect.replace("state=", "state=x")) == 404
            return await super().ask(problem)

    await Registry().keyring.sign_in("openai", Visited(site))
    assert Registry().logged_in() == ["openai"]


async def test_a_plans_requests_keep_its_rules_and_a_refused_token_is_refreshed(site, config):
    registry, _ = await signed_in(site)
    site.expire()
    assert (await ask(registry.get("openai", MODEL))).message.text == "ok"
    body = site.llm.requests[1].body
    assert not body.keys() & {"max_output_tokens", "tools"} and body["store"] is False
    assert [item["role"] for item in body["input"]] == ["developer", "developer", "user"]
    assert body["input"][1]["tools"][0]["name"] == "read"
    assert saved(config)["openai"]["refresh"] in site.refresh and set(site.access) <= registry.secrets()
    site.access, site.refresh = {}, {}
    assert "pi login openai" in (await ask(registry.get("openai", MODEL))).message.error_message


async def test_the_client_is_registered_once_for_an_account_and_a_logout_revokes(site):
    registry, first = await signed_in(site)
    assert await registry.keyring.sign_out("openai") and site.revoked == list(site.refresh)
    (_, again), (_, other) = await signed_in(site), await signed_in(site, new_account=True)
    assert first["agent_name_hint"] == "pi-python" and "agent_name_hint" not in again
    assert [each["client_id"] for each in (again, other)] == ["client-1", "dynamic_agent_client"]
    assert len({each["ext_agent_host_id"] for each in (first, again, other)}) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("claims", {"nonce": "another"}),
        ("claims", {"aud": "another"}),
        ("claims", {"exp": 1}),
        ("claims", {"sub": "someone else"}),
        ("signer", "another"),
        ("granted_scope", "openid"),
    ],
)
async def test_a_grant_that_is_not_sound_leaves_the_old_one(site, config, name, value):
    await signed_in(site)
    before = saved(config)
    setattr(site, name, value)
    with pytest.raises(UsageError):
        await signed_in(site)
    assert saved(config) == before


async def test_several_pis_refresh_once(site):
    site.lifetime = 1
    await signed_in(site)
    site.lifetime, site.refresh_pause = 3600, 0.5
    processes = [start_pi("auth", "print-bearer-token", "--provider", "openai") for _ in range(3)]
    (token,) = {process.communicate()[0].strip() for process in processes}
    assert site.scopes_of(token) and len(site.spent) == 1


async def test_an_abort_or_an_outage_does_not_lose_the_sign_in(site, config):
    site.lifetime = 100
    registry, _ = await signed_in(site)
    model, site.outages = registry.get("openai", MODEL), 1
    assert site.scopes_of(await key_sent_by(model)) and not site.spent
    site.lifetime, site.refresh_pause = 3600, 0.2
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(key_sent_by(model), 0.1)
    assert await key_sent_by(model) == saved(config)["openai"]["access"] and len(site.spent) == 1


async def test_the_token_goes_to_no_other_address(site, monkeypatch):
    await signed_in(site)
    write_providers(openai={"baseUrl": site.llm.url + "/v1", "models": [{"id": "m", "baseUrl": site.url}]})
    assert "good only for" in (await ask(Registry().get("openai", "m"))).message.error_message
    write_providers(openai={"baseUrl": site.url})
    monkeypatch.setenv("OPENAI_API_KEY", "the-gateways-key")
    assert await key_sent_by(Registry().get("openai", MODEL)) == "the-gateways-key"


async def test_of_upstreams_sign_ins_only_an_ordinary_key_is_used(config):
    entry = {"type": "oauth", "access": "a", "refresh": "", "expires": time.time() * 2000}
    theirs = {"openrouter": entry, "openai": entry | {"refresh": "r", "clientId": "theirs"}}
    (config / "auth.json").write_text(json.dumps(theirs))
    assert await Registry().keyring.key("openrouter", required=True) == "a"
    with pytest.raises(ConfigError, match="cannot use its OAuth login"):
        Registry().get("openai", MODEL)


def test_a_login_over_ssh_takes_the_pasted_address(site, config):
    with start_pi("auth", "login", "openrouter", "--no-browser") as process:
        page = next(line for line in process.stdout if line.startswith("http"))
        output, _ = process.communicate(site.approve(page.strip()))
    assert process.returncode == 0 and "Signed in" in output and "openrouter" in saved(config)


@pytest.mark.parametrize(
    ("line", "status", "printed"),
    [
        (
            "check --provider groq --json --credentials",
            0,
            '{"status":"ready","provider":"groq","authType":"api_key","credentials":"k"}',
        ),
        ("check --model xai/grok-4.7", 1, "not_ready"),
        ("check", 2, ""),
        ("print-api-key --provider Groq", 0, "k"),
        ("print-bearer-token --provider groq", 1, ""),
        ("logout xai", 0, "Nothing is saved for xai. Variables and models.json are left alone."),
    ],
)
def test_credentials_are_checked_and_printed_with_upstreams_statuses(monkeypatch, line, status, printed):
    monkeypatch.setenv("GROQ_API_KEY", "k")
    done = pi("auth", *line.split())
    assert (done.returncode, done.stdout.strip()) == (status, printed) and "Traceback" not in done.stderr


async def test_refreshed_tokens_outlive_a_file_that_cannot_be_saved(site, config, monkeypatch):
    def refuse(path, data):
        raise OSError("No space left on device")

    site.lifetime = 1
    registry, _ = await signed_in(site)
    with monkeypatch.context() as full_disk:
        full_disk.setattr("pi_core.config.files.write_private", refuse)
        await key_sent_by(registry.get("openai", MODEL))
        site.lifetime = 3600
        token = await key_sent_by(registry.get("openai", MODEL))
    assert (config / "auth.json.refreshed").stat().st_mode & 0o077 == 0
    with start_pi("auth", "print-bearer-token", "--provider", "openai") as another:
        assert another.communicate()[0].strip() == token == saved(config)["openai"]["access"]
    assert site.scopes_of(token) and len(site.spent) == 2 and not (config / "auth.json.refreshed").exists()


async def test_a_refresh_token_is_not_used_up_without_room_for_the_next(site, config):
    site.lifetime = 100
    registry, _ = await signed_in(site)
    (config / "auth.json.refreshed").mkdir()
    assert site.scopes_of(await key_sent_by(registry.get("openai", MODEL))) and not site.spent


@pytest.mark.parametrize("odd", [{}, {"expires_in": None}, {"expires_in": "soon", "scope": []}])
async def test_a_refresh_that_names_no_lifetime_is_kept(odd):
    path = "/api/accounts/oauth/token"
    with FakeLLM(pages={path: {"access_token": "new", "refresh_token": "next", **odd}}) as server:
        offer = structs.replace(SIGN_INS["openai"], site=server.url)
        tokens = await chatgpt.refresh(offer, chatgpt.PlanTokens("a", "r", 0, "client"))
    assert tokens.refresh == "next" and not tokens.is_due()


async def test_a_plan_outlives_its_registration_and_a_key_that_pays_instead_is_pointed_out(
    site, start, config, monkeypatch
):
    await signed_in(site)
    registrations_path().unlink()
    monkeypatch.setenv("OPENAI_API_KEY", "the-paid-key")
    assert site.scopes_of(await key_sent_by(Registry().get("openai", MODEL)))
    (config / "auth.json").write_text(json.dumps({"openai": saved(config)["openai"] | {"issuedTo": ""}}))
    site.llm.then = say("ok")
    session = start(model=f"openai/{MODEL}")
    await session.prompt("go")
    assert "billed to your API key" in seen(session, events.Notice)[0].text


async def test_what_a_plan_refuses_is_still_sent_with_a_key(site, start):
    await signed_in(site)
    site.llm.steps = [Refusal(400, "Unsupported parameter: 'prompt_cache_key'")]
    assert (await start(model=f"openai/{MODEL}").prompt("go")).text == "ok"
    models = [Registry(keys).get("openai", MODEL) for keys in ({}, {"openai": "the-paid-key"})]
    assert [apply_adaptations(model).compat.omitted_fields for model in models] == [("prompt_cache_key",), ()]
