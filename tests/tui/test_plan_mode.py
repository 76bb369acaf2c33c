import time

import pytest
from PIL import Image

from pi_cli.tui.actions.planning import is_plan
from pi_cli.tui.dialogs import TYPING_PAUSE
from tests.support.terminal import ENTER, ESC, PAGE_UP, PI, Terminal
from tests.support.wire import say, use

PLAN = say("# Plan\n\n1. Write OLDSTEP.\n2. Check it.")
WRITE = use("write", path="a.txt", content="x")
READY = "The plan is ready"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Looked.\n\n## Implementation plan\n- a", True),
        ("**Plan**\n- a", True),
        ("1. Add it\n2. Test it\n\nShall I?", True),
        ("### Step 1: add\n### Step 2: test", True),
        ("Login is in auth.py. I have no plan yet.", False),
        ("1. Which store?\n2. Which format?", False),
        ("# Planets\n1.5 is more than\n1.2", False),
        ("```\n# plan\n1. a\n2. b\n```", False),
    ],
)
def test_a_plan_is_told_from_other_answers(answer, expected):
    assert is_plan(answer) == expected


def test_a_plan_is_asked_about_and_carried_out(chat, project):
    question = use("ask", question="Which store?", options=["SQLite", "Files, " + "very " * 15 + "LONGEND"])
    terminal = chat(WRITE, question, PLAN, WRITE, say("1. Wrote it\n2. DONEWORD"), columns=60, rows=20)
    terminal.say("/plan add a store")
    terminal.choose("3", "Which store?", "LONGEND", "Something else")
    terminal.expect("enter sends")
    terminal.say("Redis")
    terminal.expect(READY)
    assert "answered: Redis" in terminal.request(2).text and not (project / "a.txt").exists()
    terminal.choose("1", "in auto mode")
    assert READY not in terminal.idle("DONEWORD") and (project / "a.txt").exists()
    assert "ended plan mode" in terminal.request(3).text and "add a store" in terminal.request(3).text


def test_an_edit_outlasts_esc_and_goes_alone_into_a_fresh_context(chat, settings, tmp_path):
    (tmp_path / "edit.sh").write_text('text=$(sed s/OLDSTEP/NEWSTEP/ "$1"); echo "$text" > "$1"')
    settings(externalEditor=f"sh {tmp_path}/edit.sh")
    terminal = chat(PLAN, say("DONEWORD"), args=["--permissions", "ask"])
    terminal.say("/plan FIRSTPROMPT")
    terminal.choose("3", READY)
    terminal.choose(ESC, "NEWSTEP", READY)
    terminal.expect_gone(READY)
    terminal.say("/plan")
    terminal.choose("2", READY, "in ask mode")
    terminal.idle("DONEWORD", "Permissions: ask")
    sent = terminal.request(1).text
    assert "NEWSTEP" in sent and not any(word in sent for word in ("OLDSTEP", "FIRSTPROMPT", "Nothing may"))


def test_the_key_keeps_the_draft_and_a_long_plan_scrolls(chat):
    steps = "\n".join(f"{number}. STEP{number}." for number in range(1, 31))
    terminal = chat(say(f"# Plan\n\n{steps}"))
    terminal.send(f"my task{ESC}m")
    terminal.expect("Plan mode:", "my task")
    terminal.say("")
    terminal.choose(PAGE_UP, READY, "STEP30.")
    terminal.expect("STEP1.", READY)
    terminal.send("4")
    terminal.expect_gone(READY)
    terminal.send(f"{ESC}m")
    terminal.expect("Plan mode is off")


def test_a_run_on_a_terminal_puts_the_models_question(llm, project):
    llm.steps.append(use("ask", question="Which store?", options=["SQLite", "Files"]))
    with Terminal([*PI, "run", "go"]) as terminal:
        terminal.expect("2 Files", "Answer, then press Enter")
        terminal.send(f"2{ENTER}")
        terminal.wait()
    assert "The user chose: Files" in llm.requests[1].text


def test_an_open_question_shows_once_and_a_paste_without_brackets_does_not_answer_it(chat):
    terminal = chat(use("ask", question="Which store?", options=["SQLite", "Files"]), args=["go"])
    terminal.expect("Something else…")
    terminal.expect_gone("Ask Which store?")
    time.sleep(TYPING_PAUSE)
    terminal.send("step 1\rstep 2")
    terminal.wait_until_read()
    terminal.choose("2", "Which store?")
    terminal.idle("✓ Ask Which store?", "chose: Files", "› step 1\n  step 2")


def test_a_long_question_is_whole_while_a_free_answer_is_typed(chat):
    question = "Which " + "very " * 15 + "LONGEND?"
    terminal = chat(use("ask", question=question, options=["a", "b"]), args=["go"], columns=60, rows=20)
    terminal.choose("3", "Something else…")
    assert terminal.expect("enter sends").count("LONGEND?") == 1


def test_a_task_takes_its_image_along(chat, project):
    Image.new("RGB", (4, 4)).save(project / "shot.png")
    terminal = chat(model={"input": ["text", "image"]})
    terminal.say("/plan build shot.png")
    assert "image/png" in terminal.request(0).text


def test_a_template_named_plan_keeps_its_command(chat, config):
    (config / "prompts").mkdir()
    (config / "prompts/plan.md").write_text("MY OWN WAY $1")
    terminal = chat(say("DONEWORD"))
    terminal.say("/plan this")
    terminal.expect("DONEWORD")
    assert "MY OWN WAY this" in terminal.request(0).text
