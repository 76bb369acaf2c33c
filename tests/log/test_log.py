import json
import random
import resource
import shutil
import signal
from pathlib import Path

import pytest

from pi_core import ConfigError, Script, call
from pi_core.agent.messages import CustomMessage, InjectionDetails
from pi_core.ai.messages import text_of
from pi_core.log.entries import MessageEntry
from pi_core.log.store import find_session, list_sessions
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, records, session_files

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
async def saved(start):
    """A closed session of two exchanges."""
    session = start(Script("ANSWER1", "ANSWER2"))
    await session.prompt("PROMPT1")
    await session.prompt("PROMPT2")
    await session.close()
    return session


def said(session):
    return [text_of(message.content) for message in session.messages()]


def write_lines(path, *lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


async def test_a_prompt_is_on_disk_before_its_request_and_only_its_owner_can_read_it(start):
    session = start(Script(lambda _: "saved" if "PROMPT" in session.log.path.read_text() else "not yet"))
    assert (await session.prompt("PROMPT")).text == "saved"
    assert session.log.path.stat().st_mode & 0o077 == session.log.path.parent.stat().st_mode & 0o077 == 0


async def test_an_empty_or_unsaved_session_leaves_no_file(start, config):
    empty = start(Script())
    empty.set_name("nothing")
    await empty.close()
    await start(Script("ok"), save=False).prompt("go")
    assert not session_files(config)


@pytest.mark.parametrize("api", wire.APIS)
async def test_a_resumed_session_sends_the_same_bytes_as_a_live_one(start, config, api):
    step = wire.Reply([wire.Thinking("hmm"), wire.Call("bash", {"command": "echo é"})])
    with FakeLLM(step, wire.Refusal(500, "oops")).configure(config, api, reasoning=True) as llm:
        live = start()
        await live.prompt("one")
        copy = shutil.copy(live.log.path, config / "copy.jsonl")
        await live.prompt("two")
        await start(session=copy).prompt("two")
    assert llm.requests[-1].raw == llm.requests[-2].raw


@pytest.mark.parametrize(
    ("damage", "warns"),
    [
        (lambda data: data + b'{"type":"message","id":"to', True),
        (lambda data: data + b"\0" * 500, True),
        (lambda data: data.replace(b"\n", b"\n\0\0\0", 5), False),
        (lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"), False),
        (lambda data: data.rstrip(b"\n"), False),
    ],
    ids=["torn line", "NUL tail", "NULs inside", "BOM and CRLF", "no last newline"],
)
async def test_a_damaged_file_opens_whole_and_goes_on(start, saved, damage, warns):
    saved.log.path.write_bytes(damage(saved.log.path.read_bytes()))
    second = start(Script("ANSWER3"), resume=True)
    assert bool(second.warnings) == warns
    await second.prompt("PROMPT3")
    await second.close()
    third = start(Script(), resume=True)
    assert said(third) == [f"{word}{n}" for n in (1, 2, 3) for word in ("PROMPT", "ANSWER")]
    assert not third.warnings


async def test_a_lost_line_in_the_middle_costs_only_that_line(start, saved):
    lines = saved.log.path.read_bytes().split(b"\n")
    saved.log.path.write_bytes(b"\n".join(b"\0" * 40 if b"ANSWER1" in line else line for line in lines))
    session = start(Script(), resume=True)
    assert said(session) == ["PROMPT1", "PROMPT2", "ANSWER2"] and session.warnings


async def test_half_a_surrogate_in_a_prompt_or_a_file_is_mended(start, saved):
    saved.log.path.write_bytes(saved.log.path.read_bytes().replace(b"ANSWER1", rb"half \ud83d"))
    session = start(Script("ok"), resume=True)
    assert (await session.prompt("raw \udcff")).status == "done"
    assert said(session)[1::3] == ["half \ufffd", "raw \ufffd"]


async def test_a_second_writer_continues_in_a_copy(start, saved):
    first, second = start(Script("one"), resume=True), start(Script("two"), resume=True)
    await first.prompt("FIRST")
    await second.prompt("SECOND")
    assert "another pi" in second.warnings[0] and second.log.header.parent_session == str(saved.log.path)
    assert "SECOND" not in first.log.path.read_text() and "PROMPT1" in second.log.path.read_text()


async def test_a_full_disk_stops_the_run_and_loses_nothing_once_there_is_room(start, saved, project):
    session = start(Script(["long " * 500, call("bash", command="touch ran")], "after"), resume=True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (saved.log.path.stat().st_size + 600, limits[1]))
    try:
        outcome = await session.prompt("PROMPT3")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "Cannot save" in outcome.error and not (project / "ran").exists()
    await session.prompt("PROMPT4")
    await session.close()
    reopened = start(Script(), resume=True)
    assert said(reopened) == said(session) and not reopened.warnings


async def test_a_file_deleted_in_mid_session_is_written_again_whole(start, saved, config):
    session = start(Script("ok"), resume=True)
    shutil.rmtree(config / "sessions")
    await session.prompt("PROMPT3")
    await session.close()
    assert said(start(Script(), resume=True)) == said(session)


async def test_branching_keeps_both_branches_and_outlasts_a_restart(start, saved):
    session = start(Script(), resume=True)
    _, _, answer, _, _ = (e for e in session.log.branch() if isinstance(e, MessageEntry))
    session.branch(answer.id)
    await session.close()
    script = Script("ok")
    await start(script, resume=True).prompt("OTHER")
    assert "PROMPT2" not in as_text(script.requests) and "ANSWER1" in as_text(script.requests)
    assert "ANSWER2" in saved.log.path.read_text()


async def test_a_branch_at_a_tool_call_is_valid_and_reruns_nothing(start, config, project):
    with FakeLLM(wire.use("bash", command="echo ran >> log")).configure(config):
        session = start()
        await session.prompt("go")
        session.branch(next(e.id for e in session.log.branch() if "toolUse" in as_text(e)))
        assert (await session.prompt("other")).status == "done"
    assert (project / "log").read_text() == "ran\n"


async def test_a_fork_leaves_the_original_alone_and_keeps_unknown_entries(start, saved):
    with saved.log.path.open("a") as file:
        file.write(json.dumps({"type": "future", "id": "f", "parentId": saved.log.leaf_id, "x": 1}) + "\n")
    before = saved.log.path.read_text()
    fork = start(Script("ok"), session=saved.id[:8], fork=True)
    await fork.prompt("more")
    assert saved.log.path.read_text() == before and not fork.warnings
    assert records(before)[1:] == records(fork.log.path.read_text())[1 : len(records(before))]


async def test_sessions_are_listed_and_found_by_name(start, saved, project):
    newer = start(Script("ok"))
    await newer.prompt('mentions "session_info"')
    newer.set_name("old name")
    newer.set_name("Big Job")
    listed = [(info.id, info.name, info.first_prompt) for info in list_sessions(project)]
    assert listed == [(newer.id, "Big Job", 'mentions "session_info"'), (saved.id, None, "PROMPT1")]
    assert find_session("big job", project) == newer.log.path
    with pytest.raises(ConfigError, match="pi sessions"):
        find_session("nothing", project)


async def test_each_folder_has_its_own_sessions_whatever_its_name(start, project):
    names = ["a-b", "a/b", "a:b", "é" * 120 + "/1", "é" * 120 + "/2", "bad\udcff", "bad\udcfe", "[x]\n*"]
    for number, name in enumerate(names):
        (project / name).mkdir(parents=True)
        assert (await start(Script("ok"), cwd=project / name).prompt(str(number))).status == "done"
    for number, name in enumerate(names):
        assert [info.first_prompt for info in list_sessions(project / name)] == [str(number)]


async def test_a_resumed_session_whose_model_is_gone_says_so(start, saved, config):
    with FakeLLM().configure(config) as llm:
        session = start(resume=True)
        assert session.state.model is None and "scripted/script" in (await session.prompt("go")).error
    assert not llm.requests


@pytest.mark.parametrize("text", ["", "hello\n", '{"type":"session","version":9,"id":"x"}\n'])
async def test_a_file_that_is_no_session_of_ours_is_refused_and_untouched(start, project, text):
    (project / "file").write_text(text)
    with pytest.raises(ConfigError, match="file"):
        start(Script(), session="file")
    assert (project / "file").read_text() == text


def message(role, text, **more):
    content = [{"type": "text", "text": text}]
    return {"type": "message", "message": {"role": role, "content": content, "timestamp": 1, **more}}


def chained(*entries):
    return [
        {**entry, "id": f"e{n}", "parentId": f"e{n - 1}" if n else None} for n, entry in enumerate(entries)
    ]


@pytest.mark.parametrize("version", [1, 2])
async def test_upstreams_older_versions_open_and_are_upgraded(start, project, version):
    kept = {"firstKeptEntryIndex": 3} if version == 1 else {"firstKeptEntryId": "e2"}
    entries = [
        message("user", "DROPPED"),
        message("assistant", "DROPPED", stopReason="stop"),
        message("user", "KEPT"),
        {"type": "compaction", "summary": "SUMMARY", "tokensBefore": 9, **kept},
        message("hookMessage", "HOOK", customType="x", display=True),
    ]
    header = {"type": "session", "id": "old", "cwd": "/"} | ({"version": 2} if version == 2 else {})
    path = write_lines(project / "old.jsonl", header, *(chained(*entries) if version == 2 else entries))
    script = Script("ok")
    await start(script, session=path).prompt("go")
    sent = as_text(script.requests)
    assert all(word in sent for word in ("KEPT", "SUMMARY", "HOOK")) and "DROPPED" not in sent
    assert records(path.read_text())[0]["version"] == 3 and path.read_text().count("DROPPED") == 2


async def test_every_entry_type_of_upstream_has_its_meaning(start, project):
    usage = {"input": 5, "output": 0, "totalTokens": 5, "cost": {"total": 0.5}}
    shell = {
        "role": "bashExecution",
        "command": "ls",
        "output": "SHELL",
        "cancelled": False,
        "truncated": False,
    }
    entries = chained(
        {"type": "message", "message": {"role": "system", "content": "", "sections": {"docs": "THEIRS"}}},
        {"type": "message", "message": {"role": "user", "content": "OMITTED"}},
        message("user", "ORIGINAL"),
        message("assistant", "REPLY", stopReason="stop", thinkingLevel="high", usage=usage),
        {"type": "context_edit", "targetId": "e1", "replacement": None},
        {"type": "context_edit", "targetId": "e2", "replacement": {"content": "REPLACED"}},
        {"type": "model_change", "provider": "openai", "modelId": "gpt"},
        {"type": "thinking_level_change", "thinkingLevel": "high"},
        {"type": "usage", "kind": "cache_warm", "provider": "p", "model": "m", "usage": usage},
        {"type": "branch_summary", "fromId": "e0", "summary": "BRANCH"},
        {"type": "custom", "customType": "x", "data": "STATE"},
        {"type": "custom_message", "customType": "x", "content": "INJECTED", "display": False},
        {"type": "label", "targetId": "e2", "label": "mark"},
        {"type": "message", "message": shell},
        {"type": "session_info", "name": "Named"},
    )
    path = write_lines(project / "all.jsonl", {"type": "session", "version": 3, "id": "all"}, *entries)
    script = Script("ok")
    session = start(script, session=path)
    await session.prompt("go")
    sent = as_text(script.requests)
    assert all(word in sent for word in ("REPLACED", "REPLY", "BRANCH", "INJECTED", "SHELL"))
    assert not any(word in sent for word in ("OMITTED", "ORIGINAL", "STATE"))
    assert "docs" not in script.requests[0][0].sections
    assert (session.state.name, session.totals.cost, session.warnings) == ("Named", 1.0, [])


async def test_a_session_written_by_release_0_1_opens_whole(start, config, project):
    path = shutil.copy(FIXTURES / "0.1.0.jsonl", project)
    with FakeLLM().configure(config) as llm:
        session = start(session=path, model="fake/fake-model")
        assert len(session.messages()) == 15
        notes = [message.injection for message in session.messages() if isinstance(message, CustomMessage)]
        assert InjectionDetails(["no-eval"], cut=True) in notes
        assert (await session.prompt("go on")).status == "done"
    assert (session.state.name, session.warnings) == ("Fix the sum", [])
    assert "The sum is fixed" in llm.requests[0].text and "Now explain" in llm.requests[0].text


@pytest.mark.parametrize("seed", range(5))
async def test_entries_in_any_order_make_the_same_conversation(start, saved, seed):
    header, *entries = records(saved.log.path.read_text())
    random.Random(seed).shuffle(entries)
    session = start(Script(), session=write_lines(saved.log.path, header, *entries))
    assert said(session) == said(saved) and not session.warnings


async def test_entries_that_descend_from_each_other_still_load(start, saved):
    header, *entries = records(saved.log.path.read_text())
    entries[0]["parentId"] = entries[-1]["id"]
    session = start(Script(), session=write_lines(saved.log.path, header, *entries))
    assert session.warnings and len(session.log.branch()) == len(entries)


@pytest.mark.parametrize(
    "odd",
    [
        {"usage": None, "model": None, "stopReason": None},
        {"usage": {"input": 1.5, "cost": {"total": None}}},
        {"timestamp": "yesterday", "stopReason": "new"},
        {"content": [None, {"type": "new"}, {"type": "text", "text": "ANSWER2"}]},
    ],
)
async def test_an_odd_field_does_not_cost_its_message(start, saved, odd):
    lines = records(saved.log.path.read_text())
    lines[-1]["message"] |= odd
    session = start(Script(), session=write_lines(saved.log.path, *lines))
    assert said(session) == said(saved) and not session.warnings
