from pi_cli.render.theme import load_theme
from pi_cli.run.progress import Progress
from pi_core import events
from tests.support.llm import FakeLLM
from tests.support.shown import describer
from tests.support.terminal import PI, Terminal
from tests.support.wire import say, use


def test_a_run_shows_live_and_finished_tools_and_erases_its_status(project, config):
    (project / "a.txt").write_text("file content\n")
    waits = "until test -e go; do sleep 0.02; done # " + "long " * 30
    steps = use("read", path="a.txt"), use("bash", command=waits), use("bash", command="echo oh; exit 3")
    with FakeLLM(*steps, say("The answer")) as llm:
        llm.configure(config)
        with Terminal([*PI, "run", "--permissions", "full", "go"], columns=60) as terminal:
            assert len(terminal.expect("✓ Read a.txt", "$ until").strip().splitlines()) == 2
            (project / "go").touch()
            assert terminal.wait() == 0
            text = terminal.text
    assert "exit 3" in text.partition("✗ $ echo oh; exit 3")[2]
    assert "\n  │ oh\nThe answer\n" in text
    assert text.count("$ until") == 1
    assert "Waiting" not in text
    assert "file content" not in text


async def test_retries_count_down_and_warnings_stay(project, capsys, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda descriptor: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    with Progress(load_theme(), describer(project)) as progress:
        progress.handle(events.RetryStart(1, 3, 600_000, '{"raw": true}', 429))
        progress.handle(events.Notice("Mind [/] this\x1b[2J"))
        with progress.paused():
            written = capsys.readouterr().err
    assert "Rate limited · retry 1/3 in " in written
    assert "! Mind [/] this\n" in written
    assert "raw" not in written
    assert written.endswith("\r\x1b[2K")
