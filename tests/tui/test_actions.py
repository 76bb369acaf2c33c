import re
import sys
from pathlib import Path

from pi_cli.tui.actions.action import CommandAction
from pi_cli.tui.actions.table import ACTIONS
from tests.support.terminal import ENTER, Terminal, ctrl
from tests.support.wire import Refusal

REBOUND = """
from msgspec import structs
from pi_cli.tui.actions import table

KEYS = {"send": ("ctrl+s",), "new_line": ("enter",), "keys": ("ctrl+x",), "cut_to_line_start": ("ctrl+q",)}
table.ACTIONS = tuple(structs.replace(row, keys=KEYS.get(row.name, row.keys)) for row in table.ACTIONS)
from pi_cli.__main__ import main
main()
"""


def test_each_action_has_a_name_of_its_own_and_each_command_is_in_the_manual():
    names = [action.name for action in ACTIONS]
    documented = set(re.findall(r"`/([\w-]+)", (Path(__file__).parents[2] / "docs/chat.md").read_text()))
    assert len(set(names)) == len(names)
    assert {action.name for action in ACTIONS if isinstance(action, CommandAction)} <= documented


def test_the_table_alone_decides_what_keys_do_and_what_the_help_says(llm, project):
    with Terminal([sys.executable, "-c", REBOUND]) as terminal:
        terminal.expect("context")
        terminal.send("one" + ENTER + "cut" + ctrl("q") + "two" + ctrl("s"))
        terminal.expect("done")
        assert "one\\ntwo" in llm.requests[0].text
        terminal.send(ctrl("x"))
        terminal.expect("Keys", "ctrl+s")


def test_the_chat_saves_a_key_that_may_not_list_models_as_the_command_line_does(chat, config):
    pages = {"/v1/models": Refusal(403, "restricted", "permission_error")}
    terminal = chat(connected=False, ready="Connect a model", pages=pages)
    terminal.say("1restricted-key")
    terminal.idle("could not be checked", "Using anthropic/")
    assert "restricted-key" in (config / "auth.json").read_text()
