"""Settings that the TypeScript pi has too."""

import json
import os

import pytest

from pi_core import Image, Script, call
from pi_core.session.tool_set import ToolChoice
from tests.support.llm import KEY, FakeLLM
from tests.support.machine import needs_sandbox
from tests.support.models import write_providers
from tests.support.resources import skill, write_files
from tests.support.sessions import as_text, pi, results
from tests.support.wire import Refusal, Reply, Text


@pytest.mark.parametrize(
    ("choice", "offered"),
    [
        (ToolChoice(), "read bash added"),
        (ToolChoice(usual=[]), "added"),
        (ToolChoice(usual=["read"]), "read added"),
        (ToolChoice(usual=["-bash", "-added", "+codemode"]), "read"),
        (ToolChoice(usual=["read"], chosen=["+bash", "-read"]), "bash added"),
        (ToolChoice(usual=["read"], chosen=["b*"]), "bash"),
        (ToolChoice(chosen=[]), ""),
        (ToolChoice(chosen=["+bash"], excluded=["*d"]), "bash"),
        (ToolChoice(usual=["read"], active=["bash"]), "bash"),
        (ToolChoice(chosen=["read", "bash"], excluded=["bash"], active=["*"]), "read"),
    ],
)
def test_which_tools_are_offered(choice, offered):
    assert [
        name for name in ("read", "bash", "added") if choice.offers(name, name != "added")
    ] == offered.split()


@pytest.mark.parametrize(
    ("users", "projects", "offered"),
    [(["read", "ls"], ["find"], ["find"]), (["read", "ls"], ["-ls"], ["read"]), ([], ["+read"], ["read"])],
)
async def test_a_projects_tools_replace_or_adjust_the_users(
    start, settings, project, users, projects, offered
):
    settings(defaultTools=users)
    write_files(project, {".pi/settings.json": json.dumps({"defaultTools": projects})})
    assert start(Script(), trust=True).state.tools == offered


async def test_a_typo_is_named_at_each_start_and_an_idle_setting_once(start, settings):
    settings(
        defaultModle="x",
        blockImages=True,
        retry={"max_retries": 1},
        tuiMode="regular",
        lastChangelogVersion="1",
    )
    first, second = (" ".join(start(Script()).warnings) for _ in range(2))
    assert all(
        f'"{meant}"?' in second for meant in ("defaultModel", "images.blockImages", "retry.maxRetries")
    )
    assert "tuiMode" in first and "tuiMode" not in second and "lastChangelogVersion" not in first


async def test_upstreams_earlier_forms_and_a_provider_that_we_lack_do_not_stop_pi(
    start, settings, project, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write_files(project, {"mine/a/SKILL.md": skill("a")})
    settings(defaultProvider="nonesuch", defaultModel="x", queueMode="one-at-a-time",
             enableSkillCommands=False, skills={"customDirectories": [str(project / "mine")]})  # fmt: skip
    session = start()
    state = session.state
    assert (state.model.provider, state.settings.steering_mode, state.loaded.skills) == (
        "anthropic",
        "one-at-a-time",
        ["a"],
    )
    assert "nonesuch" in session.warnings[0] and [each.name for each in session.commands()] == ["init"]


async def test_blocked_images_never_leave(start, settings, config):
    settings(images={"blockImages": True})
    with FakeLLM().configure(config) as llm:
        await start().prompt("look", [Image("AAAA", "image/png")])
    assert "AAAA" not in llm.requests[0].text


async def test_per_model_levels_budgets_and_the_enabled_models_choose_the_start(start, settings, config):
    with FakeLLM().configure(config, reasoning=True) as llm:
        settings(defaultModel="gone", enabledModels=["fake/f*"],
                 modelThinkingLevels={"fake/fake-model": "low"}, thinkingBudgets={"low": 3000})  # fmt: skip
        await start().prompt("go")
    assert (llm.requests[0].body["model"], llm.requests[0].body["thinking"]["budget_tokens"]) == (
        "fake-model",
        3000,
    )


async def test_the_providers_own_retries_and_the_idle_limit_apply(start, settings, config):
    with FakeLLM(Refusal(500, "oops"), Reply([Text("a b c d")], stall_at=0.5)).configure(config) as llm:
        settings(
            httpIdleTimeoutMs=100,
            retry={"enabled": False, "provider": {"maxRetries": 1, "maxRetryDelayMs": 10}},
        )
        outcome = await start().prompt("go")
    assert len(llm.requests) == 2 and "Timeout" in outcome.error


def test_the_users_proxy_carries_requests_and_a_projects_does_not(settings, project, config):
    write_providers(
        far={"api": "openai-completions", "baseUrl": "http://models.invalid/v1", "models": [{"id": "m"}]}
    )
    write_files(project, {".pi/settings.json": '{"httpProxy": "http://127.0.0.1:9"}'})
    with FakeLLM(pages={"http://models.invalid/v1/chat/completions": Refusal(400, "PROXIED")}) as proxy:
        settings(httpProxy=proxy.url)
        run = pi("-p", "-a", "--model", "far/m", "go")
    assert "PROXIED" in run.stderr and "only in your own settings" in run.stderr


@needs_sandbox
async def test_the_chosen_shell_and_the_files_of_its_prefix_work_in_the_sandbox(start, settings, home):
    write_files(
        home,
        {".aliases": "greet() { echo HELLO $WHICH; }", "my/sh": '#!/bin/sh\nWHICH=MINE exec bash "$@"\n'},
    )
    os.chmod(home / "my/sh", 0o755)
    settings(shellPath="~/my/sh", shellCommandPrefix='. "$HOME/.aliases"')
    session = start(Script(call("bash", command="greet"), "ok"), permissions="auto")
    await session.prompt("go")
    assert "HELLO MINE" in as_text(results(session)) and (await session.shell("greet")).output == "HELLO MINE"


async def test_lists_of_resources_add_and_exclude(start, settings, config, home):
    write_files(
        config, {f"skills/{name}/SKILL.md": skill(name) for name in ("old-a", "old-b", "new", "barred")}
    )
    write_files(home, {"more/x/deep.md": "Deep", "more/y/other.txt": ""})
    settings(
        skills=["!old-*", "+skills/old-b", "-skills/barred", "missing"],
        prompts=["~/more/*"],
        extensions=["-builtin:mcp"],
    )
    write_files(config, {"mcp.json": '{"mcpServers": {"a": {"command": "true"}}}'})
    session = start(Script())
    assert session.state.loaded.skills == ["new", "old-b"] and "deep" in session.state.loaded.templates
    assert not session.state.mcp_servers and "missing" in session.warnings[0]


async def test_a_typescript_extension_is_named_until_it_is_ported(start, config):
    write_files(config, {"extensions/guard.ts": "", "extensions/big/index.ts": ""})
    assert all(name in start(Script()).warnings[0] for name in ("guard.ts", "big/index.ts"))
    write_files(config, {"extensions/guard.py": "def setup(pi): pass"})
    assert "guard" not in start(Script()).warnings[0]
