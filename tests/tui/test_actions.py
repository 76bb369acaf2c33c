import json
import os
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

from pi_cli.tui.actions.action import CommandAction
from pi_cli.tui.actions.bindings import UPSTREAM_IDS
from pi_cli.tui.actions.setting_help import SETTING_HELP
from pi_cli.tui.actions.table import ACTIONS
from pi_cli.tui.attachments import image_paths
from pi_core.config.setting_list import list_settings
from pi_core.config.settings import Settings
from tests.support.resources import write_files
from tests.support.terminal import ENTER, ESC, ctrl
from tests.support.wire import Refusal, use


def test_each_action_has_a_name_of_its_own_and_each_command_is_in_the_manual():
    names = [action.name for action in ACTIONS]
    documented = set(re.findall(r"`/([\w-]+)", (Path(__file__).parents[2] / "docs/chat.md").read_text()))
    assert len(set(names)) == len(names)
    assert {action.name for action in ACTIONS if isinstance(action, CommandAction)} <= documented


def test_each_of_upstreams_ids_names_actions_that_exist():
    assert {name for names in UPSTREAM_IDS.values() for name in names.split()} <= {
        each.name for each in ACTIONS
    }


def test_the_users_file_decides_what_keys_do_and_what_the_help_says(chat, config):
    keys = {"tui.input.submit": "Ctrl+S", "tui.input.newLine": ["return"], "pi.keys": "ctrl+o"}
    odd = {"pi.cut_to_line_start": "ctrl+q", "app.exit": "hold+q", "app.models.clearAll": "l"}
    (config / "keybindings.json").write_text(json.dumps(keys | odd))
    terminal = chat(rows=50)
    terminal.expect("'hold+q'", "app.models.clearAll")
    terminal.send("one" + ENTER + "cut" + ctrl("q") + "two" + ctrl("s"))
    assert "one\\ntwo" in terminal.request(0).text
    terminal.idle("done")
    terminal.send(ctrl("o"))
    terminal.expect("Keys", "ctrl+s")
    terminal.send(ctrl("l"))
    terminal.expect("type to filter")
    terminal.send(ENTER)
    terminal.expect("Using fake/")


def test_hints_name_the_keys_in_force_and_follow_a_reload(chat, config):
    keys = {"app.tools.expand": "alt+o", "tui.input.newLine": [], "tui.select.cancel": "ctrl+q"}
    (config / "keybindings.json").write_text(json.dumps(keys | {"pi.diff_comment": "r"}))
    terminal = chat(use("bash", command="seq 30 | tee made; false"), args=["go"])
    terminal.idle("22 lines · alt+o", "/ commands · ? keys")
    terminal.say("/diff")
    assert "revert hunk" not in terminal.expect("r comment · R revert file · ctrl+q closes")
    terminal.send("r")
    terminal.expect("ctrl+q cancels")
    terminal.send(ctrl("q") * 2)
    terminal.expect("context")
    (config / "keybindings.json").unlink()
    terminal.say("/reload")
    terminal.expect("22 lines · ctrl+o", "ctrl+j new line")


def test_keys_given_to_lists_keep_their_meaning_in_the_editor(chat, config):
    keys = {"tui.select.down": ["down", "ctrl+j"], "tui.select.cancel": ["escape", "ctrl+c"]}
    (config / "keybindings.json").write_text(json.dumps(keys))
    terminal = chat()
    terminal.send("/" + ctrl("j"))
    terminal.expect("› /model")
    terminal.send(ESC)
    terminal.expect_gone("/model")
    terminal.say(ctrl("c") + "one" + ctrl("j") + "two")
    assert '"one\\ntwo"' in terminal.request(0).text


def test_a_paste_without_brackets_is_one_draft_and_ctrl_v_attaches_an_image(chat, home):
    Image.new("RGB", (4, 4)).save(home / "shot", "PNG")
    (home / "bin").mkdir()
    (home / "bin/xclip").write_text(f"#!/bin/sh\ncat {home}/shot\n")
    (home / "bin/xclip").chmod(0o755)
    env = {"DISPLAY": ":9", "SSH_CONNECTION": "", "SSH_TTY": "", "PATH": f"{home}/bin:{os.environ['PATH']}"}
    terminal = chat(env=env | {"TMPDIR": str(home / "agent")})
    terminal.send("one\rtwo\rthree")
    terminal.expect("three")
    terminal.send(ctrl("v"))
    terminal.expect("[image]")
    terminal.send(ENTER)
    assert "one\\ntwo\\nthree" in terminal.request(0).text and "base64" in terminal.request(0).text


@pytest.mark.parametrize("name", ["Shot at 9.41\u202fAM.png", "it's (1) & more.PNG", "no suffix"])
@pytest.mark.parametrize(
    "drop", [shlex.quote, lambda path: re.sub(r"[ '()&]", r"\\\g<0>", path), lambda path: Path(path).as_uri()]
)
def test_a_dropped_file_is_found_however_the_terminal_writes_it(project, name, drop):
    (project / name).touch()
    assert image_paths(f"look at {drop(str(project / name))} now", project) == [project / name]


def test_settings_show_their_source_and_a_bad_value_is_not_kept(chat, config, project):
    write_files(project, {".pi/settings.json": '{"retry": {"maxRetries": 7}}'})
    terminal = chat(args=["--approve"])
    terminal.say("/settings retry.maxRetries")
    terminal.expect("7 · the project")
    terminal.send("editGuard" + ENTER)
    terminal.expect("(the default)")
    terminal.send("2")
    terminal.expect("Saved editGuard: false", "false · yours")
    terminal.send("permissions.deny" + ENTER)
    terminal.expect("as JSON")
    terminal.send('["bash(oops"]' + ENTER)
    terminal.expect("✗")
    saved = json.loads((config / "settings.json").read_text())
    assert saved["editGuard"] is False and not saved["permissions"] and saved["retry"] == {"baseDelayMs": 10}


def test_each_setting_is_explained():
    assert {setting.key for setting in list_settings(Settings(), {"yours": {}})} == set(SETTING_HELP)


def test_a_part_of_a_key_narrows_the_settings_and_a_refused_value_leaves_the_file_alone(chat, config):
    terminal = chat()
    before = (config / "settings.json").read_bytes()
    terminal.say("/settings reserve")
    terminal.expect("› compaction.reserveTokens", "when less of the window is free")
    terminal.send(ENTER)
    terminal.expect("as JSON")
    terminal.say("plenty")
    terminal.expect("Not saved.", "› plenty")
    assert (config / "settings.json").read_bytes() == before


def test_the_chat_saves_a_key_that_may_not_list_models_as_the_command_line_does(chat, config):
    pages = {"/v1/models": Refusal(403, "restricted", "permission_error")}
    terminal = chat(connected=False, ready="Connect a model", pages=pages)
    terminal.say("1restricted-key")
    terminal.idle("could not be checked", "Using anthropic/")
    assert "restricted-key" in (config / "auth.json").read_text()
