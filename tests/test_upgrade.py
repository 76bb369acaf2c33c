"""What release 0.1.0 stored opens whole."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from pi_cli.render.theme import load_theme
from pi_core import UserMessage, text_of
from pi_core.log.store import sessions_dir
from pi_core.undo.journal import Journal
from tests.support.llm import KEY, FakeLLM
from tests.support.resources import write_files
from tests.support.sessions import pi
from tests.support.terminal import PI, UP, Terminal

RELEASED = Path(__file__).with_name("from_0_1")
(SESSION,) = (RELEASED / "sessions").iterdir()
ENTRIES = [json.loads(line) for line in SESSION.read_text().splitlines()]


def replace_in(path, replacements):
    text = path.read_text()
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    path.write_text(text)


def copy_store(name, project):
    folder = shutil.copytree(RELEASED / name, Journal(str(project)).folder, copy_function=shutil.copyfile)
    (folder / "git/refs").mkdir(exist_ok=True)  # git keeps no empty folder


def set_usual_modes(project):
    for path in project.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)


def id_of_reply(text):
    return next(entry["id"] for entry in ENTRIES if text in json.dumps(entry.get("message", {})))


@pytest.fixture
def llm(config, project, monkeypatch):
    """Puts the files in place, with their providers aimed at this server."""
    shutil.copytree(RELEASED / "agent", config, dirs_exist_ok=True)
    shutil.copytree(RELEASED / "project-pi", project / ".pi")
    session = shutil.copytree(RELEASED / "sessions", sessions_dir(project)) / SESSION.name
    for path in (session, config / "trusted.json"):
        replace_in(path, {'"/shop"': json.dumps(str(project))})
    (config / "mcp.json").rename(config / "mcp.unused")  # a server would slow down every test
    monkeypatch.setenv("LAB_KEY", "key-from-the-variable")
    with FakeLLM() as server:
        replace_in(config / "models.json", {"http://models.invalid": server.url})
        yield server


async def test_settings_trust_rules_and_themes_apply_without_a_remark(llm, start):
    session = start(permissions=None)
    state = session.state
    assert (session.warnings, state.untrusted_files) == ([], [])
    assert (state.model.name, state.thinking, state.mode) == ("a/m-a", "low", "auto")
    assert state.settings.permissions.deny == [
        "bash(terraform apply *)",
        "read(customers/)",
        "bash(terraform *)",
    ]
    assert (state.loaded.extensions, state.loaded.rules) == (["decisions"], ["no-pickle"])
    assert state.loaded.templates == ["review"]
    assert load_theme(state.settings.theme, state.loaded.themes).accent.color.name == "#ff8700"


async def test_a_changed_extension_still_loses_its_trust(llm, start, project):
    replace_in(project / ".pi/extensions/decisions.py", {"Recorded": "Changed"})
    state = start().state
    assert (state.untrusted_files, state.loaded.extensions) == ([".pi/extensions/decisions.py"], [])


async def test_mcp_servers_connect_or_stay_off(llm, start, config, monkeypatch):
    monkeypatch.setattr("pi_core.mcp.servers.FIRST_REQUEST_WAIT", 60)  # for a busy machine
    servers = (config / "mcp.unused").rename(config / "mcp.json")
    replace_in(servers, {"PYTHON": sys.executable, "SERVER": RELEASED.parent / "extensions/server.py"})
    session = start()
    await session.prompt("hi")
    assert "mcp__docs__variable" in llm.requests[0].text and not session.warnings
    assert [server.state for server in session.state.mcp_servers] == ["connected", "disabled"]


@pytest.mark.parametrize("provider", ["a", "r", "c", "g"])
async def test_every_apis_messages_go_on_in_each_api(llm, start, provider):
    session = start(resume=True, model=f"{provider}/m-{provider}")
    session.branch(id_of_reply("HALF a reply"))  # before the compaction
    assert (await session.prompt("go on")).status == "done"
    (request,) = llm.requests
    words = ("FIRST done", "SECOND done", "iVBOR", "CHILD report", "TASK done", "HALF a reply")
    assert [word for word in words if word not in request.text] == [] and not session.warnings
    assert (KEY if provider == "a" else "key-from-the-variable") in str(request.headers)
    assert request.headers["x-team"] == "blue"


async def test_the_session_goes_on_from_its_summary_and_keeps_its_other_branch(llm, start):
    session = start(session="Rich one")
    await session.prompt("/write-up")
    sent = llm.requests[0].text
    assert all(word in sent for word in ("SUMMARY of it all", "THIRD done", "/undo", "Use tabs (habit)"))
    assert not any(word in sent for word in ("FIRST done", "HIDDENOUT", "LEFT branch"))
    session.branch(id_of_reply("LEFT branch"))
    prompts = [text_of(message.content) for message in session.messages() if isinstance(message, UserMessage)]
    assert prompts[0] == "first edit" and prompts[-1] == "a dead end"


def test_the_session_is_listed_and_exported(llm, project):
    assert "Rich one" in pi("sessions").stdout and pi("export", "out.md").returncode == 0
    page = (project / "out.md").read_text()
    assert all(word in page for word in ("+two", "CHILD report", "HALF a reply", "SHELLOUT", "third ☕ edit"))


def test_the_chat_shows_the_session_and_recalls_what_was_typed(llm):
    with Terminal([*PI, "chat", "-c"]) as terminal:
        terminal.expect("THIRD done", "ask anything")
        terminal.send(UP * 2)
        terminal.expect("unsent draft", "line two")


async def test_undo_brings_back_modes_links_and_ignored_and_binary_files(llm, start, project):
    copy_store("checkpoints", project)
    write_files(project, {"a.txt": "two\n", "run.sh": "echo hi\n", "local.cfg": "x=2\n", "d/bin": "\0\1"})
    (project / "d/e").mkdir()
    set_usual_modes(project)
    (project / "run.sh").chmod(0o755)
    (project / "link").symlink_to("a.txt")
    session = start(resume=True)
    assert "+x=2" in await session.diff()
    assert (await session.redo()).prompt == "third ☕ edit" and (project / "e.txt").exists()
    assert [(await session.undo()).conflicts for _ in range(3)] == [[], [], []]
    names = [".pi", "a.txt", "b.txt", "dot.png", "local.cfg", "run.sh"]
    assert sorted(path.name for path in project.iterdir()) == names
    assert [(project / name).read_text() for name in ("a.txt", "local.cfg")] == ["one\n", "x=1\n"]
    assert (project / "dot.png").read_bytes().startswith(b"\x89PNG")
    assert (project / "run.sh").stat().st_mode & 0o777 == 0o644


def test_a_command_during_which_it_was_killed_is_undone(project):
    write_files(project, {"a.txt": "two\n", "started": ""})
    set_usual_modes(project)
    copy_store("killed-checkpoints", project)  # last, since the record's time says when pi was killed
    assert "cut short" in pi("undo", "--yes").stdout
    assert [(path.name, path.read_text()) for path in project.iterdir()] == [("a.txt", "one\n")]
