"""What a repository already has for other agents."""

import json
import subprocess

import pytest

from pi_core import Script, call
from pi_core.safety.trust import trust
from tests.support.resources import load_resources, skill, write_files
from tests.support.sessions import as_text

SERVERS = json.dumps({"mcpServers": {"theirs": {"command": "true"}}})
CLAUDES = {
    ".claude/commands/web/ship.md": "SHIP $ARGUMENTS",
    ".claude/skills/a/SKILL.md": skill("a"),
    ".mcp.json": SERVERS,
}


def instructions(cwd, **options):
    return load_resources(cwd, **options).sections["instructions"]


def test_imports_are_followed_once_each_and_not_from_code(project):
    main = "\ufeffSee @docs/a.md, and (@README).\r\n`@docs/code.md` me@docs/code.md\r\n"
    main += "```\r\n@docs/code.md\r\n```\r\n@gone.md"
    write_files(project, {"CLAUDE.md": main, "CLAUDE.local.md": "LOCAL @docs/b.md", "README": "PLAIN"})
    write_files(project / "docs", {"a.md": "ALPHA @b.md", "b.md": "BETA @../CLAUDE.md", "code.md": "CODE"})
    text = instructions(project)
    assert [text.count(word) for word in ("ALPHA", "BETA", "PLAIN", "LOCAL", "See", "CODE")] == [
        1,
        1,
        1,
        1,
        1,
        0,
    ]


def test_an_import_never_brings_secrets_or_denied_files(project, settings):
    settings(permissions={"deny": ["read(private/)"]})
    names = (".env", "db.yml", "private/a.md", ".git/HEAD")
    write_files(
        project,
        dict.fromkeys(names, "SECRET") | {"AGENTS.md": " ".join(f"@{name}" for name in (*names, "link.md"))},
    )
    (project / "link.md").symlink_to(".env")
    assert "SECRET" not in instructions(project, trusted=True)


async def test_an_import_from_outside_the_project_awaits_trust_but_the_users_own_does_not(
    start, project, home, config
):
    write_files(home, {"notes.md": "PRIVATE", "style.md": "STYLE"})
    write_files(project, {"AGENTS.md": "@inner.md", "inner.md": "@~/notes.md"})
    write_files(config, {"AGENTS.md": "@~/style.md"})
    assert "PRIVATE" not in instructions(project) and "STYLE" in instructions(project)
    assert start(Script()).state.untrusted_files == [f"inner.md -> {home}/notes.md"]
    trust(project)
    assert "PRIVATE" in instructions(project)


def test_a_worktree_inside_its_repository_gets_only_its_own(project):
    write_files(project, {"AGENTS.md": "STALE", "../AGENTS.md": "ABOVE"})
    script = "git init -q; git add .; git -c user.name=T -c user.email=t@example.com commit -qm x"
    subprocess.run(f"{script}; git worktree add -q .trees/w", shell=True, check=True)
    write_files(project, {".trees/w/AGENTS.md": "FRESH"})
    text = instructions(project / ".trees/w")
    assert "FRESH" in text and "ABOVE" in text and "STALE" not in text


@pytest.mark.parametrize(
    "step",
    [
        call("read", path="web/src/a.js"),
        call("write", path="web/new/b.js", content=""),
        call("bash", command="cd web && ls"),
    ],
)
async def test_a_subfolders_instructions_arrive_once_when_the_model_first_works_there(start, project, step):
    write_files(project, {"web/AGENTS.md": "WEBRULE", "web/src/a.js": "", "api/AGENTS.md": "APIRULE"})
    write_files(project, {"node_modules/x/AGENTS.md": "FOREIGN"})
    first = start(Script(call("ls", path="node_modules/x"), step, "ok"))
    await first.prompt("go")
    await first.close()
    session = start(Script(call("ls", path="web"), "ok"), resume=True)
    await session.prompt("more")
    text = as_text(session.messages())
    assert [text.count(word) for word in ("WEBRULE", "APIRULE", "FOREIGN")] == [1, 0, 0]


async def test_claude_codes_files_load_once_trusted_and_can_be_declined_for_good(start, project):
    write_files(project, CLAUDES)
    session = start(Script())
    state = session.state
    assert state.asks_for_trust and sorted(state.untrusted_files) == sorted(CLAUDES) and not state.mcp_servers
    session.decline_trust()
    assert not start(Script()).state.asks_for_trust
    await session.trust()
    state = session.state
    assert (state.loaded.templates, state.loaded.skills, state.mcp_servers[0].name) == (
        ["web:ship"],
        ["a"],
        "theirs",
    )


@pytest.mark.parametrize("is_from_0_1", [False, True])
async def test_earlier_trust_holds_but_does_not_cover_those_files(start, project, config, is_from_0_1):
    write_files(
        project, {".pi/settings.json": '{"permissions": {"deny": ["bash"]}}', ".pi/prompts/own.md": "Own"}
    )
    trust(project)
    if is_from_0_1:
        digests = json.loads((config / "trusted.json").read_text())[str(project)]
        (config / "trusted.json").write_text(
            json.dumps({str(project): {"settings.json": digests["settings.json"]}})
        )
    write_files(project, CLAUDES)
    for _ in range(2):
        state = start(Script()).state
        assert (state.settings.permissions.deny, state.loaded.templates, state.mcp_servers) == (
            ["bash"],
            ["own"],
            [],
        )


@pytest.mark.parametrize(
    ("usual", "options", "loads"),
    [("always", {}, True), ("never", {}, False), ("always", {"skip": ["project"]}, False)],
)
async def test_the_usual_trust_asks_nothing(start, project, settings, usual, options, loads):
    settings(defaultProjectTrust=usual)
    write_files(project, CLAUDES)
    state = start(Script(), **options).state
    assert (bool(state.loaded.skills), state.asks_for_trust) == (loads, False)


def test_init_asks_for_an_agents_file(project):
    prompt = load_resources(project).expand("/init keep it short")
    assert "AGENTS.md" in prompt and prompt.endswith("keep it short")


@pytest.mark.parametrize(("decision", "usual", "tools"), [(True, "ask", ["read"]), (False, "always", ["ls"])])
async def test_what_the_user_told_upstream_about_a_project_holds(
    start, project, config, settings, decision, usual, tools
):
    settings(defaultProjectTrust=usual, defaultTools=["ls"])
    write_files(project, {".pi/settings.json": '{"defaultTools": ["read"]}', ".mcp.json": SERVERS})
    (config / "trust.json").write_text(json.dumps({str(project.parent): decision}))
    state = start(Script()).state
    assert (state.tools, state.mcp_servers) == (tools, [])


async def test_a_subfolders_own_pi_folder_counts_unless_the_root_has_one(start, project):
    write_files(project, {".git/HEAD": "", "sub/.pi/settings.json": '{"defaultTools": ["ls"]}'} | CLAUDES)
    session = start(Script(), cwd=project / "sub")
    assert ".pi/settings.json" in session.state.untrusted_files
    await session.trust()
    assert (session.state.tools, session.state.loaded.skills, session.state.untrusted_files) == (
        ["ls"],
        ["a"],
        [],
    )
    (project / ".pi").mkdir()
    assert "sub/.pi is not used" in start(Script(), cwd=project / "sub").warnings[0]


def test_an_import_over_the_limit_costs_no_later_one(project):
    write_files(project, {"AGENTS.md": "@big.md @small.md", "big.md": "x" * 200_001, "small.md": "SMALL"})
    resources = load_resources(project)
    (warning,) = resources.warnings
    assert "big.md" in warning and "SMALL" in resources.sections["instructions"]
