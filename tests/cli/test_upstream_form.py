"""The command line as scripts for the TypeScript pi write it, and the options for CI."""

import json
import os

import pytest

from pi_core import __version__
from tests.support.llm import FakeLLM
from tests.support.machine import needs_sandbox
from tests.support.resources import skill, write_files
from tests.support.sessions import pi, records, session_files
from tests.support.wire import Reply, Text, say, use

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def llm(config):
    with FakeLLM() as server:
        yield server.configure(config)


def tools_of(request):
    return {tool["name"] for tool in request.body.get("tools", ())}


def test_several_messages_go_one_after_another_and_the_last_answer_is_printed(llm, project):
    llm.steps += [say("ONE"), say("TWO")]
    (project / "a.md").write_text("FILE")
    run = pi(
        "--provider",
        "FAKE",
        "--model",
        "fake-model",
        "- first, a list",
        "@a.md",
        "second",
        "--tui-mode",
        "regular",
    )
    assert (run.returncode, run.stdout, run.stderr) == (0, "TWO\n", "")
    assert (
        "- first" in llm.requests[0].text
        and "FILE" in llm.requests[0].text
        and "second" not in llm.requests[0].text
    )


def test_the_version_is_a_bare_number_and_help_fits_a_screen():
    assert pi("-v").stdout == f"{__version__}\n" and len(pi("--help").stdout.splitlines()) <= 35


@pytest.mark.parametrize(
    ("args", "fix"),
    [
        (["modles"], "pi models"),
        (["-p", "--modle", "x", "hi"], "--model"),
        (["-p", "hi", "--model"], "needs a value"),
        (["-p", "--fork", "nonesuch", "hi"], "pi sessions"),
        (["-p", "--session-id", "../x", "hi"], "letters and digits"),
        (["-p", "--api-key", "k", "hi"], "--model"),
        (["-p", "-t", "read,+ls", "hi"], "plain names"),
        (["-p", "--timeout", "soon", "hi"], "10m"),
        (["-p", "-e", "gone", "hi"], "gone"),
        (["-p", "-o", "no/such/folder", "hi"], "--output"),
        (["-C", "gone", "sessions"], "gone"),
        (["--mode", "rpc", "hi"], "prompt"),
        (["-p", "-r", "hi"], "--continue"),
    ],
)
def test_bad_usage_exits_2_and_sends_nothing(llm, args, fix):
    run = pi(*args)
    assert (run.returncode, llm.requests) == (2, []) and fix in run.stderr and "Traceback" not in run.stderr


def test_sessions_are_named_forked_listed_and_exported_in_a_folder_of_choice(llm, project, config, tmp_path):
    place = "--session-dir", str(tmp_path / "logs")
    pi("-p", *place, "--session-id", "job-1", "-n", "First", "ALPHA")
    pi("-p", *place, "--session-id", "job-1", "BETA")
    (source,) = (tmp_path / "logs").iterdir()
    before = source.read_bytes()
    assert pi("run", *place, "--fork", str(source), "--session-id", "job-2", "GAMMA").returncode == 0
    sent = llm.requests[-1].text
    assert "ALPHA" in sent and "BETA" in sent and source.name not in sent and source.read_bytes() == before
    listed = json.loads(pi("-C", str(tmp_path), "sessions", "--json", "--all", *place).stdout)
    assert [(each["id"], each["name"], each["cwd"]) for each in listed] == [
        (id, "First", str(project)) for id in ("job-2", "job-1")
    ]
    assert (
        pi("--export", str(source), "out.html").returncode == 0
        and "BETA" in (project / "out.html").read_text()
    )
    assert not session_files(config)


def test_a_word_after_fork_is_still_the_prompt_of_pi_run(llm, config):
    pi("run", "ALPHA")
    assert pi("run", "--fork", "again").returncode == 0 and len(session_files(config)) == 2
    assert "ALPHA" in llm.requests[1].text and "again" in llm.requests[1].text


def test_a_session_starts_in_an_empty_file_that_a_program_has_made(llm, project):
    (project / "mine.jsonl").touch()
    for word in ("ALPHA", "BETA"):
        assert pi("-p", "--session", "mine.jsonl", word).stderr == ""
    assert "ALPHA" in llm.requests[1].text


def test_switches_leave_out_what_is_found_but_not_what_is_given(llm, config, project):
    write_files(config, {"skills/a/SKILL.md": skill("found"), "AGENTS.md": "RULE", "extensions/x.py": "1/0"})
    write_files(project, {"s/SKILL.md": skill("given"), "t.md": "TEMPLATE $1", "more.md": "MORE"})
    run = pi("-p", "-ns", "-nc", "-ne", "-np", "--skill", "s", "--prompt-template", "t.md",
             "-t", "re*,ls", "-xt", "ls",
             "--append-system-prompt", "more.md", "--append-system-prompt", "AND THIS", "/t x")  # fmt: skip
    sent = llm.requests[0]
    assert (
        all(word in sent.text for word in ("About given", "TEMPLATE x", "MORE", "AND THIS"))
        and run.stderr == ""
    )
    assert "About found" not in sent.text and "RULE" not in sent.text and tools_of(sent) == {"read"}


def test_no_tools_is_where_additions_start(llm):
    pi("-p", "-nt", "-t", "+read", "hi")
    assert tools_of(llm.requests[0]) == {"read"}


def test_a_given_key_is_used_and_saved_nowhere(llm, config):
    pi("-p", "--model", "fake-model", "--api-key", "given-key-0123456789", "hi")
    assert llm.requests[0].headers["x-api-key"] == "given-key-0123456789"
    assert not any(b"given-key" in path.read_bytes() for path in config.rglob("*") if path.is_file())


def test_models_are_listed_in_upstreams_columns_from_another_agent_folder(llm, config, monkeypatch):
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    rows = [
        line.split() for line in pi("--list-models", "fake", "--agent-dir", str(config)).stdout.splitlines()
    ]
    assert rows[0][:2] == ["provider", "model"] and rows[1] == [
        "fake",
        "fake-model",
        "200K",
        "16K",
        "no",
        "yes",
    ]


def test_an_extension_adds_flags_that_leave_the_prompt_whole(llm, project):
    source = "def setup(pi):\n    pi.instructions(f\"{pi.flag('loud')} {pi.flag('tone', default='')}\")\n"
    (project / "x.py").write_text(source)
    assert pi("-p", "-e", "x.py", "--tone", "very dry", "--loud", "hello").returncode == 0
    assert "True very dry" in llm.requests[0].text and "hello" in llm.requests[0].text


@needs_sandbox
def test_commands_get_the_sessions_variables_and_a_foreign_pythonpath_that_pi_ignores(llm, project, tmp_path):
    broken = "raise RuntimeError('built for another Python')"
    hidden = {
        f"{name}/__init__.py": broken
        for name in ("pydantic_core", "typer", "google", "h2", "difflib", "typing")
    }
    write_files(tmp_path / "site", hidden | {"helper.py": "WORD = 'HELPED'"})
    (project / "x.py").write_text("import helper\ndef setup(pi):\n    pi.instructions(helper.WORD)\n")
    llm.steps.append(use("bash", command="echo $PYTHONPATH $AI_AGENT $PI_PROVIDER/$PI_MODEL $PI_SESSION_ID"))
    run = pi(
        "-p",
        "-e",
        "x.py",
        "--session-id",
        "job-7",
        "go",
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
    )
    assert (
        run.stderr == ""
        and "site pi fake/fake-model job-7" in llm.requests[1].text
        and "HELPED" in llm.requests[1].text
    )


def test_the_last_event_says_why_the_run_ended_and_what_was_refused(llm):
    llm.then = use("write", path="/etc/outside", content="x")
    events = records(pi("--mode", "json", "--max-turns", "1", "go").stdout)
    kinds, last = [event["type"] for event in events], events[-1]
    assert (last["reason"], kinds.count("turn_start"), kinds.count("turn_end")) == ("turn_limit", 1, 1)
    assert [(each["toolName"], each["subject"]) for each in last["refused"]] == [("write", "/etc/outside")]


def test_a_timeout_stops_the_run_and_keeps_what_had_arrived(llm, config):
    llm.then = Reply([Text("FIRST " + "more " * 40_000)], rate=100)
    run = pi("--mode", "json", "--timeout", "0.5s", "talk")
    assert (run.returncode, records(run.stdout)[-1]["reason"]) == (
        1,
        "time_limit",
    ) and "--timeout" in run.stderr
    assert "talk" in session_files(config)[0].read_text()


def test_a_timeout_covers_start_hooks_and_leaves_no_earlier_answer(llm, project):
    hook = "import asyncio\ndef setup(pi):\n @pi.on_start\n async def hang(reason): await asyncio.sleep(60)"
    (project / "hang.py").write_text(hook)
    (project / "out").write_text("stale")
    run = pi("-p", "-e", "hang.py", "--timeout", "0.5s", "-o", "out", "talk")
    assert (run.returncode, (project / "out").read_text(), llm.requests) == (1, "", [])
    assert "--timeout" in run.stderr


def test_a_cost_limit_covers_every_message(llm, config):
    llm.configure(config, cost={"input": 1, "output": 1, "cacheRead": 1, "cacheWrite": 1})
    run = pi("-p", "--max-cost", "0.0000001", "one", "two")
    assert (run.returncode, len(llm.requests)) == (1, 1) and "--max-cost" in run.stderr


def test_a_tool_is_excluded_in_any_letter_case(llm):
    run = pi("-p", "-xt", "Bash", "hi")
    assert run.stderr == "" and '"name":"bash"' not in llm.requests[0].text.replace(" ", "")


def test_an_answer_is_sent_back_until_it_fits_the_schema(llm, project):
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    (project / "s.json").write_bytes(b"\xef\xbb\xbf" + json.dumps(schema).encode())
    llm.steps += [say("Three."), say('{"count": "3"}'), say('```json\n{"count": 3}\n```')]
    run = pi("-p", "--output-schema", "s.json", "-o", "out.json", "count")
    assert json.loads(run.stdout) == json.loads((project / "out.json").read_text()) == {"count": 3}
    assert (
        "integer" in llm.requests[0].text
        and "not JSON" in llm.requests[1].text
        and "$.count" in llm.requests[2].text
    )
    run = pi("-p", "--output-schema", "s.json", "count")
    assert (run.returncode, run.stdout, len(llm.requests)) == (1, "", 7) and "schema" in run.stderr


@pytest.mark.parametrize("schema", [{"type": "thing"}, {"$ref": "http://127.0.0.1:9/s.json"}])
def test_a_bad_schema_is_refused_before_anything_is_sent(llm, project, schema):
    (project / "s.json").write_text(json.dumps(schema))
    run = pi("-p", "--output-schema", "s.json", "go")
    assert (run.returncode, llm.requests) == (2, []) and "schema" in run.stderr


def test_verbose_progress_in_a_log_is_plain_lines(llm):
    llm.steps.append(use("ls"))
    run = pi("-p", "--verbose", "go", env=os.environ | {"FORCE_COLOR": "1"})
    assert run.stdout == "done\n" and "✓" in run.stderr and "tokens" in run.stderr
    assert "\x1b" not in run.stderr and "\r" not in run.stderr
