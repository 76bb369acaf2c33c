"""The main screens at 60x20, against the text in screens/. `UPDATE_SCREENS=1 pytest` writes it anew."""

import os
import re
import time
from pathlib import Path

import pytest

from pi_cli.tui.dialogs import TYPING_PAUSE
from tests.support.machine import needs_sandbox
from tests.support.terminal import ESC, TAB, ctrl, wait_for
from tests.support.wire import say, use

SCREENS = Path(__file__).parent / "screens"


@pytest.fixture
def shop(home):
    folder = home / "shop"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / "cart.py").write_text("def total(prices, discount):\n    return sum(prices) - discount\n")
    (folder / "check.sh").write_text("echo 'FAILED: 990 != 900'; exit 1\n")
    return {"cwd": folder, "columns": 60, "rows": 20}


def steady(text):
    """Without what depends on the clock, or on the length of the system prompt."""
    text = re.sub(r"[⠀-⣿]", "*", re.sub(r"\d+% context", "N% context", text))
    text = re.sub(r"(?m)(?: ·)? +\d+s$| \d+s(?= · esc)", "", text)
    return re.sub(r"(?m)─{3,}$", "───", re.sub(r" +exit (\d)", r"  exit \1", text)) + "\n"


def matches(terminal, name, *phrases):
    path = SCREENS / f"{name}.txt"
    terminal.expect(*phrases)
    if os.environ.get("UPDATE_SCREENS"):
        time.sleep(0.5)
        path.write_text(steady(terminal.text), encoding="utf-8")
    expected = path.read_text(encoding="utf-8")
    wait_for(lambda: steady(terminal.text) == expected, lambda: f"{steady(terminal.text)}is not\n{expected}")


def test_first_launch(chat, shop):
    matches(chat(connected=False, ready="Connect a model", **shop), "first-launch")


@needs_sandbox
def test_a_job_from_start_to_end(chat, shop):
    edit = use("edit", path="cart.py", edits=[{"oldText": "- discount", "newText": "* (1 - discount)"}])
    steps = use("read", path="cart.py"), use("bash", command="sh check.sh"), edit
    terminal = chat(*steps, use("bash", command="echo testing; sleep 60"), **shop)
    matches(terminal, "empty")
    terminal.send("/")
    matches(terminal, "commands", "/help")
    terminal.send(ctrl("u") + "Fix @ca")
    matches(terminal, "files", "› cart.py")
    terminal.say(TAB)
    terminal.expect("│ testing")
    terminal.send("update the changelog" + TAB)
    matches(terminal, "working", "when done")
    terminal.send(ESC)
    matches(terminal, "stopped", "› update the changelog")
    terminal.send(ctrl("l"))
    matches(terminal, "models", "── Model")


def test_an_approval(chat, shop):
    edit = use("edit", path="cart.py", edits=[{"oldText": "- discount", "newText": "* (1 - discount)"}])
    terminal = chat(
        edit, say("It is a share now."), args=["--permissions", "ask", "Fix it"], ready="Yes", **shop
    )
    matches(terminal, "approval")
    time.sleep(TYPING_PAUSE)
    terminal.send("1")
    matches(terminal, "done", "share now")
