import os
import signal
import subprocess

import pytest

from tests.support.llm import FakeLLM
from tests.support.sessions import pi, session_files, start_pi
from tests.support.terminal import wait_for
from tests.support.wire import say, use


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_mid_command_ends_its_children_and_saves_its_output(config, project, number):
    command, pid = "trap '' TERM HUP; echo OUT$((6 * 7)); sleep 600 & echo $! > pid; wait", project / "pid"
    with FakeLLM(use("bash", command=command)).configure(config):
        process = start_pi("run", "--permissions", "full", "go")
        wait_for(lambda: pid.exists() and pid.read_text())
        process.send_signal(number)
        process.communicate(timeout=20)
    state = ["ps", "-o", "stat=", "-p", pid.read_text().strip()]
    wait_for(lambda: subprocess.run(state, capture_output=True).stdout.strip()[:1] in (b"", b"Z"))
    assert process.returncode == 128 + number and "OUT42" in session_files(config)[0].read_text()


def test_raw_bytes_in_a_prompt_and_in_output_are_saved_and_sent(config, project):
    with FakeLLM(use("bash", command=r"printf 'OUT\377'"), say("ok")).configure(config) as llm:
        run = pi("run", "--permissions", "full", os.fsdecode(b"PROMPT\xff"))
    assert run.returncode == 0 and len(llm.requests) == 2
    saved = session_files(config)[0].read_text()
    assert "PROMPT\ufffd" in saved and "OUT\ufffd" in saved
