from tests.support.terminal import ENTER
from tests.support.wire import say, use


def test_the_largest_result_is_dropped_and_restored(chat, project):
    (project / "big").write_text("BIGWORD\n" * 500)
    terminal = chat(use("read", path="big"), say("Read it."), columns=60, rows=20)
    terminal.say("go")
    terminal.idle("Read it.")
    for number, state, summary in ((2, "drop ", "Dropped 1"), (3, "restore ", "restored 1")):
        terminal.say("/context")
        terminal.expect("result  Read big", "esc closes")
        terminal.send(" " if number == 2 else "\x1b[A ")
        terminal.expect(state)
        terminal.send(ENTER)
        terminal.expect(summary)
        terminal.say(f"again {number}")
        assert ("BIGWORD" in terminal.request(number).text) == (number == 3)
        terminal.idle(f"again {number}")
    terminal.say("/session")
    terminal.expect("of the input was read from it", "none yet")
