"""What pi does, and leaves alone, in the program and the system that it runs in."""

import subprocess
import sys

import pytest

from pi_core.system.files import replacing
from tests.support.llm import FakeLLM

AS_WINDOWS = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = sys.modules['termios'] = None\n"
ONE_REQUEST = """
import asyncio, gc, signal, sys

def state():
    imports = sys.meta_path[:], getattr(sys, "get_lazy_imports", str)()
    collector = gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()
    return collector, signal.getsignal(signal.SIGTERM), imports

before = state()
from pi_core import open_session

async def main():
    async with open_session() as session:
        print((await session.prompt("hi")).text, state() == before)

asyncio.run(main())
"""


def python(code, *args):
    return subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True)


def test_on_native_windows_one_line_says_that_pi_needs_wsl():
    run = python(AS_WINDOWS + "from pi_cli.__main__ import main; main()", "run", "hi")
    assert run.returncode == 2 and "WSL" in run.stderr and run.stderr.count("\n") == 1
    assert "ImportError: On Windows, pi needs WSL" in python(AS_WINDOWS + "from pi_core import stream").stderr


def test_the_library_leaves_its_hosts_collector_signals_and_imports_alone(project, config):
    with FakeLLM().configure(config):
        assert python(ONE_REQUEST).stdout == "done True\n"


def test_a_replacement_that_fails_leaves_the_old_file_and_no_draft(project):
    (project / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(project / "a") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in project.iterdir()] == [("a", "old")]
