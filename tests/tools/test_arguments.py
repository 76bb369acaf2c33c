import json

import msgspec
import pytest

from pi_core.agent.access import Reads, Runs
from pi_core.agent.tool import ToolError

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
    ],
)
def test_common_slips_are_repaired(toolbox, arguments):
    parse = toolbox.tools["edit"].parse
    assert parse({"path": "f", **arguments}) == parse({"path": "f", "edits": [EDIT]})


def test_null_is_the_default_and_text_stays_text(toolbox):
    args = toolbox.tools["read"].parse({"path": "[1]", "offset": None, "limit": "5"})
    assert (args.path, args.offset, args.limit) == ("[1]", 1, 5)


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("write", {"path": "f"}, "missing required field `content`"),
        ("write", {"path": "f", "content": None}, "content"),
        ("edit", {"path": "f", "oldText": "a"}, "newText"),
        ("edit", {"path": "f", "edits": "[{"}, "edits"),
        ("bash", {"command": "ls", "cwd": "elsewhere"}, "unknown field `cwd`. It takes command, timeout"),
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
