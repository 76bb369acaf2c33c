"""Runs an agent against the loopback server, in a home of its own, and measures it."""

import contextlib
import os
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tests.support.llm import FakeLLM
from tests.support.terminal import Terminal, wait_for

OUR_PROGRAM = Path(sys.executable).with_name("pi")
WINDOW = 50_000_000  # tokens: so many that nobody compacts
NODE_CACHE = Path(tempfile.gettempdir(), "pi-benchmark-node-cache")  # warm, as on a user's second launch


@dataclass
class Program:
    path: Path
    one_shot: list[str]
    chat: list[str]
    stop_key: str


def ours(path: Path = OUR_PROGRAM) -> Program:
    return Program(path.absolute(), ["run"], ["chat"], "\x03")


def upstream(path: Path) -> Program:
    return Program(path.absolute(), ["-p"], [], "\x1b")


@dataclass
class Finished:
    ms: float
    cpu_ms: float
    megabytes: float


class Screen(Terminal):
    """A terminal that times what is painted."""

    # As a plain xterm does, so that no program waits out a time-out.
    ANSWERS: ClassVar = {
        b"\x1b[c": b"\x1b[?62;22c",
        b"\x1b]10;?": b"\x1b]10;rgb:dddd/dddd/dddd\x1b\\",
        b"\x1b]11;?": b"\x1b]11;rgb:1111/1111/1111\x1b\\",
    }

    def ms_until(self, word: str, keys: str = "", since: int | None = None) -> float:
        since, began = len(self.output) if since is None else since, time.perf_counter()
        self.send(keys)
        if not self.wait_for_output(word.encode(), since, 60):
            raise TimeoutError(f"{word!r} was not painted:\n{self.text}")
        return (time.perf_counter() - began) * 1e3

    def ms_since_launch(self) -> float:
        return (time.perf_counter() - self.launched) * 1e3

    def ms_until_it_takes_keys(self) -> float:
        typed = 0
        while not self.wait_for_output("ж".encode(), 0, 0.005):
            assert self.process.poll() is None, self.text
            if not termios.tcgetattr(self._fd)[3] & termios.ICANON:
                self.send("ж")
                typed += 1
        took = self.ms_since_launch()
        for _ in range(typed):
            self.send("\x7f")
            time.sleep(0.005)
        return took

    def type(self, text: str) -> None:
        self.send(text)
        time.sleep(0.3)  # an Enter right behind a burst of keys would read as part of a paste

    def cpu_ms(self) -> float:
        return sum(map(int, self._stat()[11:15])) / os.sysconf("SC_CLK_TCK") * 1e3

    def megabytes(self) -> float:
        return int(self._stat()[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def _stat(self) -> list[str]:
        return Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()


class Server(FakeLLM):
    def base_url(self, api: str) -> str:
        return self.url if api == "anthropic-messages" else super().base_url(api)  # as both agents take it


class Agent:
    def __init__(self, program: Program, llm: FakeLLM, folder: Path) -> None:
        self.program, self.llm = program, llm
        self.config, self.project = folder / "home/agent", folder / "project"
        for path in (self.config, self.project, folder / "tmp"):
            path.mkdir(parents=True)
        self.env = {
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "PATH": os.environ["PATH"],
            "PI_CODING_AGENT_DIR": str(self.config),
            "PI_OFFLINE": "1",
            "PI_LOCAL_SERVERS": "",
            "NODE_COMPILE_CACHE": str(NODE_CACHE),
        }

    def run(self, *args: str) -> Finished:
        return self.command(*self.program.one_shot, *args)

    def command(self, *args: str) -> Finished:
        """GNU time is the meter: a child of this large process would inherit its peak memory."""
        command = ["/usr/bin/time", "-f", "%U %S %M", self.program.path, *args]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=self.project, env=self.env, input=b"", capture_output=True)
        took = time.perf_counter() - began
        assert done.returncode == 0, done.stderr.decode()
        user, system, peak = map(float, done.stderr.split()[-3:])
        return Finished(took * 1e3, (user + system) * 1e3, peak / 1024)

    def chat(self, *args: object) -> Screen:
        command = [self.program.path, *self.program.chat, *args]
        return Screen(command, columns=120, rows=40, cwd=self.project, env=self.env)

    def wait_for_hang_up(self) -> float:
        return wait_for(lambda: self.llm.requests[-1].ended)


@contextlib.contextmanager
def agent_for(program: Program, api: str, *steps: object) -> Iterator[Agent]:
    with Server(*steps, strict=False) as llm, tempfile.TemporaryDirectory() as folder:
        agent = Agent(program, llm, Path(folder))
        llm.configure(agent.config, api, contextWindow=WINDOW, maxTokens=8000)
        yield agent
