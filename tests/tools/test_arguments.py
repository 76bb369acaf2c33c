import json
from pathlib import Path

import msgspec
import pytest

from pi_core import Script, call
from pi_core.agent.access import Reads, Runs
from pi_core.agent.tool import ToolError

EXAMPLES = Path(__file__).parents[2] / "examples"
EDIT = {"oldText": "a\nb", "newText": ""}


@pytest.mark.parametrize(
    "arguments",
    [
        {"edits": json.dumps([EDIT])},
        {"edits": json.dumps([EDIT]).replace("\\n", "\n")},
        {"edits": json.dumps(EDIT)},
        {"edits": EDIT},
        {"edits": [EDIT], "oldText": None, "newText": None},
        EDIT,
        {"old_string": "a\nb", "new_string": "", "replace_all": False, "explanation": "why"},
        {"edits": [{"old_str": "a\nb", "new_str": ""}], "file_path": "f"},
    ],
)
def test_common_slips_are_repaired(toolbox, arguments):
    parse = toolbox.tools["edit"].parse
    assert parse({"path": "f", **arguments}) == parse({"path": "f", "edits": [EDIT]})


@pytest.mark.parametrize(
    ("name", "theirs", "ours"),
    [
        ("read", {"filePath": "f", "start_line": 3, "end_line": 4}, {"path": "f", "offset": 3, "limit": 2}),
        ("write", {"file_path": "f", "file_text": "x"}, {"path": "f", "content": "x"}),
        (
            "edit",
            {"file_path": "f", "oldString": "a", "newString": "b"},
            {"path": "f", "oldText": "a", "newText": "b"},
        ),
        (
            "grep",
            {"pattern": "x", "include": "*.c", "-i": True},
            {"pattern": "x", "glob": "*.c", "ignoreCase": True},
        ),
    ],
)
def test_other_agents_names_mean_the_same_and_are_not_advertised(toolbox, project, name, theirs, ours):
    tool = toolbox.tools[name]
    assert tool.parse(theirs) == tool.parse(ours)
    assert tool.describe(theirs, project) == tool.describe(ours, project)
    assert not any(f'"{alias}"' in json.dumps(tool.spec.parameters) for alias in theirs.keys() - ours.keys())


async def test_an_extensions_guard_sees_a_call_under_our_names(start, project):
    script = Script(call("write", file_path="uv.lock", content="x"), "ok")
    await start(script, extensions=[EXAMPLES / "protect_lock_files.py"]).prompt("go")
    assert not (project / "uv.lock").exists()


def test_null_is_the_default_and_text_stays_text(toolbox):
    args = toolbox.tools["read"].parse({"path": "[1]", "offset": None, "limit": "5"})
    assert (args.path, args.offset, args.limit) == ("[1]", 1, 5)


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("write", {"path": "f"}, "missing required field `content`"),
        ("write", {"path": "f", "content": None}, "content"),
        ("edit", {"path": "f", "oldText": "a"}, "newText"),
        ("read", {"path": "f", "file_path": "other"}, "file_path"),
        ("edit", {"path": "f", "edits": "[{"}, "edits"),
        ("bash", {"command": "ls", "user": "root"}, "unknown field `user`. It takes command, timeout"),
        ("bash", {"command": "ls", "timeout": -1}, "timeout"),
    ],
)
def test_a_bad_call_says_what_to_correct(toolbox, name, arguments, reason):
    with pytest.raises(ToolError, match=reason):
        toolbox.tools[name].parse(arguments)


def test_calls_declare_what_they_touch(toolbox, project, home):
    def access(name, **arguments):
        return toolbox.tools[name].access(toolbox.tools[name].parse(arguments), project)

    assert access("read", path="~/f") == Reads(home / "f")
    assert access("ls") == access("find", pattern="*") == Reads(project)
    assert access("bash", command="ls", unsandboxed=True) == Runs("ls", True)
    write = access("write", path="f", content="new\n")
    assert write.preview().endswith("+new\n") and write.path == project / "f" and not write.path.exists()


def test_the_default_tools_take_few_tokens(toolbox):
    assert len(msgspec.json.encode([tool.spec for tool in toolbox.tools.values()])) / 4 < 1150
