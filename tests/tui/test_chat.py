"""Talking to the agent, on a real terminal."""

import base64
import json
import time

from PIL import Image

from pi_core.ai import messages
from pi_core.ai.messages import AssistantMessage, UserMessage
from pi_core.log.entries import MessageEntry
from pi_core.log.file import SessionLog
from tests.support.machine import needs_sandbox
from tests.support.terminal import DOWN, ESC, PAGE_UP, TAB, UP, ctrl, wait_for
from tests.support.wire import Refusal, Reply, Text, say, use

STALLED = Reply([Text("Half an answer " + "x" * 60)], stall_at=0.6)
PASTE = "\r".join(f"line {number} 你好" for number in range(5000))


def test_markup_and_escape_codes_from_anywhere_stay_text(chat, project):
    (project / "[b]x.txt").write_text("")
    output = use("bash", command=r"printf '[/] [a=1, \033]0;TITLE\a'")
    terminal = chat(output, say("[/b] [@click=app.quit]x \x1b]52;c;QUJD\a END"))
    terminal.say("/name [/]")
    terminal.send("[/oops] @[b")
    terminal.expect("[b]x.txt")
    terminal.say(TAB)
    terminal.idle("› [/oops] @[b]x.txt", "[/] [a=1,", "[/b] [@click=app.quit]x", "END")
    assert terminal.screen.title == "pi · [/]"
    assert b"\x1b]52;" not in terminal.output and b"\x1b]0;TITLE" not in terminal.output


def test_a_huge_paste_is_one_draft_and_returns_whole_from_the_queue(chat):
    terminal = chat(STALLED)
    terminal.say("first")
    terminal.expect("Half an answer")
    terminal.paste(PASTE)
    terminal.expect("[5,000 lines]")
    terminal.send(TAB + "typed since")
    terminal.expect("when done: line 0", "typed since")
    terminal.send(ctrl("c"))
    terminal.idle("› [5,002 lines]", "Half an answer")
    wait_for(lambda: terminal.request(0).hung_up)
    assert len(terminal.llm.requests) == 1
    terminal.say("")
    assert (
        json.dumps(PASTE.replace("\r", "\n") + "\n\ntyped since", ensure_ascii=False)
        in terminal.request(1).text
    )


@needs_sandbox
def test_enter_steers_tab_waits_and_up_takes_the_queue_back(chat):
    terminal = chat(use("bash", command="echo begun$((1+1)); sleep 60"), say("Steered."), say("Followed."))
    terminal.say("go")
    terminal.expect("begun2")
    assert terminal.screen.title.startswith("busy")
    terminal.send("LATER" + TAB)
    terminal.expect("when done: LATER")
    terminal.send(UP)
    terminal.expect("› LATER")
    terminal.send(f" ON{ESC}\r")
    terminal.expect("when done: LATER ON")
    terminal.say("NOW")
    terminal.idle("Followed.")
    assert "NOW" in terminal.request(1).text and "LATER" not in terminal.request(1).text
    assert "LATER ON" in terminal.request(2).text


@needs_sandbox
def test_a_command_goes_to_the_background_and_is_stopped_from_jobs(chat):
    terminal = chat(use("bash", command="echo up$((1+1)); sleep 60"))
    terminal.say("go")
    terminal.expect("up2")
    terminal.send(ctrl("b"))
    terminal.idle("done", " 1 job ─")
    terminal.say("/jobs")
    terminal.expect("running")
    terminal.send("\r")
    terminal.expect("x stops the job")
    terminal.send("x")
    terminal.expect_gone(" 1 job ─")


def test_a_retry_counts_down_and_enter_asks_again_after_a_failure(chat):
    limited = Refusal(429, "slow down", "rate_limit_error", {"Retry-After": "30"})
    terminal = chat(limited, Refusal(401, "bad key", "authentication_error"), say("At last."))
    terminal.say("go")
    terminal.expect("── Rate limited · retry 1/3 in ")
    terminal.send(ESC)
    terminal.idle()
    terminal.say("again")
    assert "slow down" not in terminal.idle("bad key", "enter retries")
    terminal.say("")
    terminal.expect("At last.")


def test_what_cannot_be_sent_stays_in_the_editor(chat):
    terminal = chat(model={"contextWindow": 4000})
    terminal.say("/nonsense now")
    terminal.expect("There is no command /nonsense", "› /nonsense now")
    terminal.send(ctrl("c"))
    terminal.paste(PASTE)
    terminal.say("")
    terminal.idle("The prompt is about", "› [5,000 lines]")
    assert not terminal.llm.requests


def test_browsing_history_never_drops_a_draft(chat):
    terminal = chat()
    terminal.send(f"old{ctrl('c')}unsent{UP}")
    terminal.expect("› old")
    terminal.send(DOWN)
    terminal.expect("› unsent")
    terminal.send(UP + ctrl("u") + UP)
    terminal.expect("› unsent")
    terminal.send(ctrl("c") + ctrl("r") + "ol\r!")
    terminal.expect("› old!")


def test_shell_commands_images_and_newlines_reach_the_model_as_meant(chat, project):
    Image.new("RGB", (4, 4)).save(project / "shot.png")
    terminal = chat()
    assert "ctrl+j new line" in terminal.text
    terminal.say("!echo seen$((1+1))")
    terminal.idle("seen2")
    terminal.say("!!echo private$((1+1))")
    terminal.idle("private2")
    terminal.send(b"one\x80\ntwo\x1b[13;2u@shot.png\r")
    sent = terminal.request(0).text
    assert "seen2" in sent and "private" not in sent
    assert r"one\ntwo\n@shot.png" in sent and "image/png" in sent


def test_scrolling_up_stays_put_and_search_finds_earlier_text(chat, project):
    first = "\n\n".join(f"paragraph {number}" for number in range(40))
    wait = Reply([Text(first), *use("bash", command="until [ -e go ]; do sleep 0.02; done").blocks])
    terminal = chat(wait, say("new\n\nlines"), rows=20)
    terminal.say("go")
    terminal.expect("Running")
    terminal.send(PAGE_UP)
    before = terminal.expect("↓ more below").splitlines()[:15]
    (project / "go").touch()
    assert terminal.idle("new lines ─").splitlines()[:15] == before
    terminal.send(ctrl("f") + "paragraph 3")
    terminal.expect("/11 ─")
    terminal.send("9")
    terminal.expect("1/1 ─", "  paragraph 39")


def test_copying_a_wrapped_command_gives_its_source_and_claims_no_more_than_it_knows(chat):
    command = "git log --oneline --graph --decorate --all --since yesterday --author someone"
    terminal = chat(say(f"```sh\n{command}\n```"), columns=50)
    terminal.say("go")
    rows = terminal.idle("someone").splitlines()
    top = next(number for number, row in enumerate(rows, 1) if "git log" in row)
    terminal.send(f"\x1b[<0;1;{top}M\x1b[<32;49;{top + 1}M\x1b[<0;49;{top + 1}m")
    terminal.expect("ctrl+c copies")
    terminal.send(ctrl("c"))
    assert "Copied" not in terminal.expect("Asked the terminal to copy")
    assert b"\x1b]52;c;" + base64.b64encode(command.encode()) + b"\a" in terminal.output


def test_five_columns_of_wide_text_survive_and_reflow(chat):
    terminal = chat(say("你好世界 😀 wide words"))
    terminal.say("go")
    terminal.idle("wide words")
    terminal.send("你好😀 draft /")
    for size in ((5, 3), (1, 1), (5, 30)):
        painted = len(terminal.output)
        terminal.resize(*size)
        wait_for(lambda painted=painted: len(terminal.output) > painted)
    terminal.resize(80, 24)
    terminal.expect("你好世界 😀 wide words", "› 你好😀 draft /", "─" * 80)


def test_a_rule_that_fired_is_named_and_a_narrow_footer_drops_the_folder(chat, config):
    (config / "rules").mkdir()
    (config / "rules/no-pickle.md").write_text("---\ncondition: pickle\n---\nUse JSON.")
    terminal = chat(say("I will pickle it."), STALLED, args=["go"], columns=40)
    rows = terminal.expect("── Rule no-pickle fired").splitlines()
    assert rows[-1].startswith("fake-model · ") and rows[-1].endswith("% context")


def test_in_a_long_session_a_key_repaints_one_row_and_waiting_paints_nothing(chat, project):
    log = SessionLog.create(project, project)
    for number in range(1000):
        log.append(MessageEntry(UserMessage(f"question {number}"), **log.next_link()))
        answer = AssistantMessage(
            [messages.Text(f"answer {number}")], "stop", provider="fake", model="fake-model"
        )
        log.append(MessageEntry(answer, **log.next_link()))
    log.save()
    log.close()
    terminal = chat(
        say("A line.\n\n" * 10_000 + "An answer."), args=["--session", log.path], ready="answer 999"
    )
    terminal.say("go")
    terminal.idle("An answer.", "ask anything")
    time.sleep(0.3)
    painted = len(terminal.output)
    terminal.send("ж")
    terminal.expect("ж")
    time.sleep(0.3)
    assert terminal.output[painted:].count(b"H") == 2  # one move to the row, and one to the cursor


def test_the_default_theme_takes_its_band_from_the_terminals_answer(chat):
    terminal = chat(say("Hello."), args=["hi"], env={"COLORTERM": "truecolor"})
    terminal.idle("Hello.")
    assert terminal.output.index(b"context") < terminal.output.index(b"\x1b]11;?\a")
    row = terminal.text.split("\n").index("› hi")
    assert terminal.screen.buffer[row][9].bg == "26282c"  # mixed from the guess
    terminal.send("\x1b]11;rgb:ffff/ffff/ffff\x1b\\")
    wait_for(lambda: terminal.screen.buffer[row][9].bg == "f0f0f0")
    assert "rgb" not in terminal.text


@needs_sandbox
def test_a_message_that_is_taken_back_keeps_its_image_though_the_file_is_gone(chat, project):
    Image.new("RGB", (4, 4)).save(project / "shot.png")
    terminal = chat(use("bash", command="echo up$((1+1)); sleep 60"), say("Seen."), args=["go"])
    terminal.expect("up2")
    terminal.send("see shot.png \t")
    terminal.expect("when done: see shot.png")
    (project / "shot.png").unlink()
    terminal.send(ESC)
    terminal.idle("› see shot.png [image]")
    terminal.say("")
    assert terminal.request(1).text.count("image/png") == 1


def test_the_users_commands_that_were_stopped_or_killed_still_say_so_after_a_resume(chat):
    terminal = chat()
    terminal.say("!kill -9 $$")
    terminal.idle("✗ ! kill")
    terminal.say("!echo up$((1+1)); sleep 60")
    terminal.expect("up2")
    terminal.send(ESC)
    terminal.idle("■ ! echo")
    terminal.send(ctrl("d"))
    terminal.wait()
    chat(args=["-c"]).expect("✗ ! kill", "■ ! echo")


def test_a_providers_error_shows_its_message_and_no_json(chat):
    terminal = chat(Refusal(401, 'the "key" is wrong', "authentication_error"), args=["go"])
    assert "{" not in terminal.idle('(401): the "key" is wrong', "Check the key")


def test_an_image_named_in_a_folded_paste_is_not_attached_by_later(chat, project):
    Image.new("RGB", (4, 4)).save(project / "shot.png")
    terminal = chat()
    terminal.send("/later ")
    terminal.paste("wrote shot.png\n" * 20)
    terminal.say("")
    sent = terminal.request(0).text
    assert "wrote shot.png" in sent and "/later" not in sent and "image/png" not in sent
