"""Home is closed to commands and file tools alike, but for what the work needs."""

import json
import random
import re

import pytest

from pi_core.system.globs import as_posix_regexes, matches_path
from pi_core.system.path_table import PathTable, Right
from tests.support.machine import on_linux


def put(path, text="needle\n", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


async def test_a_search_of_home_finds_only_toolchains_and_their_settings(kernel, agent, home):
    closed = [
        ".bash_history",
        ".bashrc",
        "notes",
        "other/.env",
        ".config/app/token",
        ".cargo/credentials.toml",
    ]
    opened = [".cargo/config.toml", ".nvm/nvm.sh", ".config/git/ignore"]
    for name in closed + opened:
        put(home / name)
    found = (await agent.bash("grep -rsl needle ~")).content[0].text.split()
    assert sorted(found) == sorted(str(home / name) for name in opened) and not agent.questions


@pytest.mark.parametrize(
    ("tool", "path"), [("read", "~/d/a"), ("read", "link"), ("ls", "~/d"), ("grep", "~")]
)
async def test_file_tools_ask_outside_the_project(agent, home, project, tool, path):
    (project / "link").symlink_to(put(home / "d/a"))
    put(home / ".ssh/key", "needle of a key\n")
    arguments = {"path": path} | ({"pattern": "needle"} if tool == "grep" else {})
    assert (await agent.call(tool, **arguments)).is_error
    agent.answers = ["once"]
    result = await agent.call(tool, **arguments)
    assert ("a" if tool == "ls" else "needle") in result.text and "of a key" not in result.text
    assert [question.note for question in agent.questions] == ["outside the project"] * 2


async def test_a_yes_for_a_file_of_another_repository_can_cover_all_but_its_secrets(agent, home):
    for name in ("a", "deep/b", ".env", ".git/HEAD"):
        put(home / "other" / name)
    agent.answers = ["session"]
    await agent.call("read", path="~/other/a")
    assert agent.questions[0].remember == "reading ~/other/"
    assert await agent.succeeds("cat ~/other/deep/b") and not await agent.succeeds("touch ~/other/c")
    assert (await agent.call("read", path="~/other/.env")).is_error


async def test_a_command_that_names_a_closed_file_asks_and_gets_just_that(kernel, agent, home):
    put(home / "a"), put(home / "b", "other text")
    agent.answers = ["once"]
    result = await agent.bash("cat ~/a; cd; cat $(echo b)")
    assert "~/a is outside the project" in agent.questions[0].note
    assert "needle" in result.text and "other text" not in result.text


async def test_toolchains_are_found_through_path_without_their_logins(agent, home, monkeypatch):
    put(home / ".tool/bin/one", "#!/bin/sh\ncat ~/.tool/lib/data", 0o755)
    put(home / "kits/two-1.0/bin/two", "#!/bin/sh\ncd ~/kits/two-1.0; cat lib/data VERSION", 0o755)
    (home / "bin").mkdir()
    (home / "bin/two").symlink_to(home / "kits/two-1.0/bin/two")
    for name in (
        ".tool/lib/data",
        ".tool/login",
        "kits/two-1.0/lib/data",
        "kits/two-1.0/VERSION",
        "kits/notes",
    ):
        put(home / name)
    monkeypatch.setenv("PATH", f"{home}/.tool/bin:{home}/bin", prepend=":")
    assert await agent.succeeds("one && two")
    assert not await agent.succeeds("cat ~/.tool/login") and not await agent.succeeds("cat ~/kits/notes")


async def test_settings_that_are_included_linked_or_above_the_project_are_open(start, home):
    put(home / "dotfiles/git", "[include]\npath = ~/dotfiles/work\n[core]\nexcludesFile = ~/dotfiles/ignored")
    (
        put(home / "dotfiles/work", "[user]\nname = Included"),
        put(home / "dotfiles/ignored"),
        put(home / "dotfiles/zsh"),
    )
    (home / ".gitconfig").symlink_to("dotfiles/git")
    put(home / "code/.editorconfig"), put(home / "code/todo"), put(home / "code/app/a")
    agent = start(home / "code/app")
    assert await agent.succeeds(
        "git config user.name | grep Included && cat ~/dotfiles/ignored ../.editorconfig"
    )
    assert not await agent.succeeds("cat ~/dotfiles/zsh") and not await agent.succeeds("cat ../todo")


async def test_a_link_planted_on_path_opens_nothing(agent, start, home, project, monkeypatch):
    put(home / "private/bin/a"), put(home / "private/lib/b")
    monkeypatch.setenv("PATH", f"{project}/bin", prepend=":")
    assert await agent.succeeds("ln -s ~/private/bin bin")
    assert not await start().succeeds("cat ~/private/lib/b")


@on_linux
@pytest.mark.parametrize(
    ("script", "rule"),
    [
        ("cat ~/d/a", "read(~/d/a)"),
        ("ls ~/d", "read(~/d)"),
        ("echo > ~/d/a", "write(~/d/a)"),
        ("echo > ~/d/new", "write(~/d/)"),
        ("echo > ~/new", "write(~/new)"),
        ("mkdir -p ~/new/deep && echo > ~/new/deep/a", "write(~/new/)"),
        ("rm ~/d/a", "write(~/d/)"),
        ("chmod 600 ~/d/a", "write(~/d/a)"),
    ],
)
async def test_the_model_is_told_the_rule_that_it_lacks_and_a_yes_grants_just_that(agent, home, script, rule):
    put(home / "d/a"), put(home / "other")
    silent = await agent.script(f"({script}) > /dev/null 2>&1; true")
    assert f"refused: {rule}." in silent.text
    assert (await agent.script(script, allow=[rule])).is_error
    agent.answers = ["once"]
    result = await agent.script(f"{script} && ! cat ~/other", allow=[rule])
    assert not result.is_error, result.text
    assert agent.questions[1].title.startswith("Let this command") and len(agent.questions) == 2


@on_linux
async def test_a_refusal_is_told_once_while_commands_succeed_and_never_made_up(agent, home):
    put(home / "a")
    notes = ["refused" in (await agent.script(f"cat ~/a; {end}")).text for end in ("true", "true", "false")]
    assert notes == [True, False, True]
    assert (
        "sandbox" not in (await agent.script("echo Permission denied; cat ~/missing; mkdir ~; rm ~/no")).text
    )


@on_linux
async def test_what_a_job_was_refused_is_told_with_a_later_result(agent, project):
    await agent.script("until [ -e go ]; do sleep 0.01; done; touch ~/a", background=True)
    (project / "go").touch()
    assert "write(~/a)" in (await agent.call("job", id=1, wait=10)).text


@on_linux
async def test_deny_rules_bind_commands(start, project):
    put(project / "data/customers/all.csv"), put(project / "docs/a.md"), put(project / "ok")
    agent = start(deny=["read(data/customers/)", "write(docs/**)"])
    result = await agent.bash("grep -r needle .")
    assert (
        "./ok:" in result.text
        and "all.csv:needle" not in result.text
        and "read(data/customers/)" in result.text
    )
    for script in (
        "cat data/*/all.csv",
        "ln -s data/customers/all.csv link; cat link",
        "ln data/customers/all.csv hard",
        "mv data moved",
        "rm -r data",
        "echo > docs/a.md",
        "mv ok docs",
    ):
        assert not await agent.succeeds(script), script
    assert await agent.succeeds("cat docs/a.md && echo new > new && cat new")


async def test_where_deny_rules_cannot_bind_commands_they_ask(kernel, start):
    agent = start(deny=["read(customers/)"])
    await agent.bash("grep -r a .")
    assert ["cannot enforce" in each.note for each in agent.questions] == [True] * (kernel == "no listener")


@pytest.mark.parametrize(
    ("answer", "reach"),
    [("once", "000"), ("session", "100"), ("project", "110"), ("everywhere", "111")],
)
async def test_an_approval_lasts_as_long_as_was_chosen_and_can_be_revoked(
    start, home, tmp_path, answer, reach
):
    put(home / "a"), put(tmp_path / "elsewhere/a")
    agent = start()
    agent.answers = [answer]
    assert not (await agent.script("cat ~/a", allow=["read(~/a)"])).is_error
    agents = [agent, start(), start(tmp_path / "elsewhere")]
    assert "".join([str(int(await each.succeeds("cat ~/a"))) for each in agents]) == reach
    grants = agent.guard.state.grants
    assert [(grant.scope, grant.description) for grant in grants.all()] == [(answer, "reading ~/a")][
        : int(reach[0])
    ]
    for grant in grants.all():
        grants.revoke(grant)
    for each in agents:
        each.prompt("next")
        assert not await each.succeeds("cat ~/a")


@pytest.mark.parametrize("text", ["{", json.dumps({"everywhere": 3})])
async def test_broken_saved_approvals_grant_nothing_and_are_not_overwritten(agent, home, config, text):
    put(home / "a"), put(config / "grants.json", text)
    agent.answers = ["everywhere"]
    await agent.call("read", path="~/a")
    assert await agent.succeeds("cat ~/a") and (config / "grants.json").read_text() == text
    assert "grants.json" in agent.notices[0]


async def test_rules_in_the_settings_open_folders_to_commands(start, home):
    put(home / "notes/a"), put(home / "out/a")
    agent = start(allow=["read(~/notes)", "write(~/out/**)"])
    assert await agent.succeeds("cp ~/notes/a ~/out/b") and not await agent.succeeds("touch ~/notes/b")


async def test_a_request_that_is_no_rule_says_what_is(agent):
    assert "is none of read(PATH)" in (await agent.bash("true", allow=["network"])).text


async def test_a_sibling_worktree_can_be_made_used_and_removed(kernel, start, git, home):
    git("commit", "--allow-empty", "-m", "first")
    git("clone", "-q", ".", str(home / "code/app"))
    agent = start(home / "code/app")
    assert not (await agent.bash("git worktree add -b side ../app-side && touch ../app-side/a")).is_error
    assert not (await agent.write("../app-side/b", "text")).is_error
    assert await agent.succeeds("cd ../app-side && git add . && git commit -qm second")
    if kernel != "no listener":
        assert await agent.succeeds("git worktree remove ../app-side")
    assert (await agent.bash("git worktree add ~/.config/autostart")).is_error and not agent.questions


def test_the_trees_that_a_kernel_is_given_agree_with_the_table():
    rng = random.Random(1)
    paths = ["/" + "/".join(rng.choices(["a", "b", "a b"], k=rng.randint(1, 4))) for _ in range(60)]
    for _ in range(200):
        table = PathTable({path: rng.choice(list(Right)) for path in rng.sample(paths, 8)})
        for right in (Right.READ, Right.WRITE):
            trees = table.trees(right)
            for path in paths:
                tops = [top for top in trees if f"{path}/".startswith(top.rstrip("/") + "/")]
                granted = any(
                    not any(f"{path}/".startswith(f"{hole}/") for hole in trees[top]) for top in tops
                )
                assert granted == (table.right(path) >= right)


def test_a_glob_means_the_same_as_a_regular_expression():
    rng = random.Random(2)
    names = ["a", "b.c", "a+", "bb"]
    for _ in range(400):
        glob = rng.choice(["", "./", "/p/"]) + "/".join(
            rng.choices([*names, "*", "*.c", "b?", "[ab]"], k=rng.randint(1, 2))
        )
        glob = rng.choice(["", "**/"] if glob[0] not in "./" else [""]) + glob
        path = "/p/" + "/".join(rng.choices(names, k=rng.randint(1, 3)))
        if not glob.endswith("/*"):  # which the matcher holds to one level
            matched = any(re.search(regex, path) for regex in as_posix_regexes(glob, "/p"))
            assert matched == matches_path(glob, path, "/p"), (glob, path)


@on_linux
@pytest.mark.parametrize(
    ("script", "rule", "made"),
    [
        ("mkdir ~/new", "write(~/new)", "new"),
        ("touch ~/new", "write(~/new)", "new"),
        ("mkdir d; touch d/a; cp -r d ~/new", "write(~/new/)", "new/a"),
        ("mkdir -p ~/a/b/c; echo > ~/a/b/c/d", "write(~/a/b/)", "a/b/c/d"),
    ],
)
async def test_a_granted_path_is_made_by_the_command_itself(agent, home, script, rule, made):
    agent.answers = ["once"]
    assert not (await agent.script(script, allow=[rule])).is_error
    agent.guard.close()
    assert (home / made).exists() and not list(home.glob(".pi-*"))


@on_linux
async def test_a_yes_for_a_folder_shows_a_command_none_of_its_secret_files(agent, home):
    put(home / "other/.env", "needle=hidden"), put(home / "other/a")
    agent.answers = ["once"]
    result = await agent.bash("grep -r needle ~/other")
    assert "other/a:" in result.text and "hidden" not in result.text and "read(~/other/.env)" in result.text


async def test_a_repository_on_path_or_named_by_a_submodule_stays_closed(
    start, git, home, project, monkeypatch
):
    put(home / "work/bin/tool"), put(home / "work/lib/a"), put(home / "work/data/dump")
    git("init", "-q", str(home / "work"))
    put(project / ".gitmodules", f'[submodule "a"]\nurl = {home}/work')
    monkeypatch.setenv("PATH", f"{home}/work/bin", prepend=":")
    agent = start()
    assert await agent.succeeds("cat ~/work/lib/a")
    assert not await agent.succeeds("cat ~/work/data/dump") and not await agent.succeeds(
        "cat ~/work/.git/HEAD"
    )


@on_linux
async def test_a_builds_refused_read_is_told_by_its_message_or_else_on_its_next_run(agent, home, project):
    put(home / "a")
    put(project / "gradlew", "cat ~/a 2> $1")
    assert "read(~/a)" in (await agent.bash("sh gradlew /dev/stdout")).text
    assert ["read(~/a)" in (await agent.bash("sh gradlew /dev/null")).text for _ in range(2)] == [False, True]
