"""Running commands. One that outlives its call is a job, and has an id."""

import asyncio
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct, field

from pi_core.agent.access import Runs
from pi_core.agent.job_end import JobEnd
from pi_core.agent.tool import ToolContext, ToolError
from pi_core.ai.unicode import scrub
from pi_core.config.programs import find_program
from pi_core.system.processes import MARK, Watchdog, end_command, live_groups
from pi_core.system.signals import signal_name
from pi_core.tools.output import Output

LAST_OUTPUT_SECONDS = 0.1
LEFTOVER_POLL_SECONDS = 1
IDLE_SECONDS = 1
POLL_SECONDS = 0.05
INPUT_SECONDS = 5
TAIL_BYTES = 2048
SEARCH_OVERLAP_BYTES = 16 * 1024
END_OF_INPUT = "\x04"  # Ctrl-D
NON_INTERACTIVE = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "DEBIAN_FRONTEND": "noninteractive",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
    "VIRTUALENV_NO_PERIODIC_UPDATE": "1",  # it would leave a process behind that asks for the network
}


Tee = Callable[[bytes], object]  # it gets all of a command's output, as that comes


class ByUser(Struct, frozen=True):
    """Marks a command as the user's own."""

    is_hidden: bool  # from the model
    tee: Tee | None


class Shell(Struct, frozen=True):
    """How commands are started."""

    path: str | None = None  # by default bash
    prefix: str = ""  # runs before each command
    variables: dict[str, str] = field(default_factory=dict)

    def arguments(self, command: str, cwd: Path) -> list[str]:
        program = self.path or find_program("bash", cwd) or "/bin/sh"
        return [program, "-c", f"{self.prefix}\n{command}" if self.prefix else command]


class Job:
    def __init__(self, runs: Runs, timeout: float | None, shell: Shell, context: ToolContext) -> None:
        self._mark = os.urandom(8).hex()
        self._process = context.spawn(
            shell.arguments(runs.command, context.cwd),
            stdin=subprocess.PIPE if runs.background else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=str(context.cwd),
            env=os.environ | NON_INTERACTIVE | shell.variables | {MARK: self._mark},
            start_new_session=True,  # no controlling terminal, and one handle on all its processes
        )
        self.id = 0  # until it goes to the background
        self.command = runs.command
        self.needs = runs.needs
        self.is_confined = context.is_confined
        self.started = time.time()
        self.timeout = timeout
        self.timed_out = False
        self.stopped = False
        self.was_cut_off = False  # by the end of its session
        self.listeners = 0  # callers that wait for it, and will say themselves how it ended
        self.output = Output(context.mask)
        self._mask = context.mask
        self._ended_at: float | None = None
        self.on_output: Callable[[], object] = lambda: None
        self.by_user: ByUser | None = None
        self.released = asyncio.Event()  # its call need wait no longer
        self.pid = self._process.pid
        self._awaited = 0  # the output up to here came before the last input, or has met a wait
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        self._silent = asyncio.Event()
        self._stopping = asyncio.Event()
        self._deadline = self._loop.call_later(timeout, self._time_out) if timeout else None
        self.life = asyncio.create_task(self._live())

    @property
    def running(self) -> bool:
        """Whether its shell, or anything that the shell left behind, still runs."""
        return not self.life.done()

    @property
    def is_hidden(self) -> bool:
        return self.by_user is not None and self.by_user.is_hidden

    @property
    def exit_code(self) -> int | None:
        """The shell's; the negative number of a signal that killed it."""
        return self._process.returncode

    @property
    def verdict(self) -> str:
        """How it ended, in a word or two."""
        code = self.exit_code or 0
        if self.timed_out or self.stopped:
            return "timed out" if self.timed_out else "stopped"
        return f"killed by {signal_name(-code) or f'signal {-code}'}" if code < 0 else f"exit {code}"

    def end(self) -> JobEnd:
        has_failed = self.timed_out or bool(self.exit_code)
        return JobEnd(
            id=self.id,
            command=self._mask(scrub(self.command)),
            state="stopped" if self.stopped and not self.timed_out else "failed" if has_failed else "done",
            verdict=self.verdict,
            seconds=round((self._ended_at or time.time()) - self.started, 1),
            lines=self.output.lines,
            tail=self.output.recent(TAIL_BYTES, final=True),
        )

    @contextmanager
    def listening(self) -> Iterator[None]:
        """An end within this block is not announced."""
        self.listeners += 1
        try:
            yield
        finally:
            self.listeners -= 1

    def lift_time_limit(self) -> None:
        if self._deadline:
            self._deadline.cancel()

    def request_stop(self) -> None:
        if self.running and not self._stopping.is_set():
            self.stopped = True
            self._stopping.set()

    async def stop(self) -> None:
        self.request_stop()
        await asyncio.wait([self.life])

    async def send(self, text: str) -> None:
        """Whole lines. `END_OF_INPUT` at the end closes the job's input."""
        pipe = self._process.stdin
        if pipe is None or pipe.closed:
            cause = "its input is closed" if pipe else "it was not started with background: true"
            raise ToolError(f"Job {self.id} takes no input: {cause}. Start the command again.")
        lines = text.removesuffix(END_OF_INPUT)
        data = (lines.removesuffix("\n") + "\n" if lines or not text else "").encode(errors="replace")
        self._awaited = self.output.size
        os.set_blocking(pipe.fileno(), False)
        try:
            async with asyncio.timeout(INPUT_SECONDS):
                while data:
                    try:
                        data = data[os.write(pipe.fileno(), data) :]
                    except BlockingIOError:
                        await asyncio.sleep(POLL_SECONDS)
        except (OSError, ValueError):  # a time-out, or the job has closed its end or ended
            pipe.close()  # or else the next input would finish half a line
            raise ToolError(
                f"Job {self.id} is not reading its input, and {len(data):,} bytes were not sent. "
                "Its input is closed now."
            ) from None
        if text.endswith(END_OF_INPUT):
            pipe.close()

    async def wait(self, seconds: float, text: str = "") -> bool:
        """Until it ends, or has printed `text` since the last input or match. Returns whether it has."""
        texts = _alternatives(text)
        deadline, searched = time.monotonic() + seconds, self._awaited
        while True:
            if text and self.output.size > searched:
                if self.output.holds(texts, max(self._awaited, searched - SEARCH_OVERLAP_BYTES)):
                    self._awaited = self.output.size
                    return True
                searched = self.output.size
            left = deadline - time.monotonic()
            if left <= 0 or not self.running:
                return False
            await asyncio.wait([self.life], timeout=min(left, POLL_SECONDS) if text else left)

    def _time_out(self) -> None:
        self.timed_out = not self._stopping.is_set()
        self._stopping.set()

    def _wait_for_shell(self) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._exited.set)

    def _read(self, pipe: int) -> None:
        if chunk := os.read(pipe, 1 << 20):
            self.output.add(chunk)
            if self.by_user and self.by_user.tee:
                self.by_user.tee(chunk)
            self.on_output()
        else:
            self._loop.remove_reader(pipe)
            self._silent.set()

    async def _live(self) -> None:
        pipe = self._process.stdout
        assert pipe
        self._loop.add_reader(pipe, self._read, pipe.fileno())
        threading.Thread(target=self._wait_for_shell, daemon=True).start()
        try:
            await wait_for_any(self._exited, self._stopping)
            if not self._stopping.is_set():
                await wait_for_any(self._silent, seconds=LAST_OUTPUT_SECONDS)
            while not self._stopping.is_set() and live_groups(self.pid):
                self.released.set()
                await wait_for_any(self._stopping, seconds=LEFTOVER_POLL_SECONDS)
            if self._stopping.is_set():
                await end_command(self.pid, self._mark)
                await wait_for_any(self._exited, seconds=1)
                await wait_for_any(self._silent, seconds=LAST_OUTPUT_SECONDS)
        finally:
            self._ended_at = time.time()
            self.lift_time_limit()
            self._loop.remove_reader(pipe)
            pipe.close()
            if self._process.stdin:
                self._process.stdin.close()
            self.released.set()


def _alternatives(text: str) -> list[str]:
    """Models write `passed|failed`. A bar with a space beside it is text, as in a table."""
    parts = text.split("|")
    return parts if all(part and part == part.strip() for part in parts) else [text]


async def wait_for_any(*events: asyncio.Event, seconds: float | None = None) -> None:
    if any(event.is_set() for event in events):
        return
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


async def _stop_quietly(job: Job) -> None:
    with job.listening():
        await job.stop()


class Jobs:
    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None  # a job began or ended
        self.on_unheard_end: Callable[[Job], None] = lambda job: None
        self.shell = Shell()
        self._jobs: dict[int, Job] = {}
        self._live: set[Job] = set()
        self._watchdog: Watchdog | None = None

    def all(self) -> list[Job]:
        return list(self._jobs.values())

    def get(self, id: int) -> Job:
        """For the model."""
        if id not in self._jobs or self._jobs[id].is_hidden:
            raise ToolError(f"There is no job {id}; jobs end when pi does. Leave out the id to list them.")
        return self._jobs[id]

    async def stop(self, id: int) -> None:
        await self._jobs[id].stop()

    async def discard_since(self, earlier: list[Job]) -> None:
        """Stop the model's other jobs, and leave no trace of them."""
        later = [job for job in self.all() if job not in earlier and not job.by_user]
        await asyncio.gather(*map(_stop_quietly, later))
        for job in later:
            del self._jobs[job.id]
        if later:
            self.on_change()

    def start(self, runs: Runs, timeout: float | None, context: ToolContext) -> Job:
        try:
            self._watchdog = self._watchdog or Watchdog()
            job = Job(runs, timeout, self.shell, context)
        except (OSError, ValueError) as error:
            raise ToolError(f"Cannot start the command: {error}") from None
        self._live.add(job)
        self._tell_watchdog()
        job.life.add_done_callback(lambda _: self._ended(job))
        return job

    def adopt(self, job: Job) -> None:
        """Let the command run on in the background."""
        if not job.id:
            job.id = max(self._jobs, default=0) + 1
            self._jobs[job.id] = job
            self.on_change()

    def foreground(self) -> list[Job]:
        return [job for job in self._live if not (job.id or job.stopped or job.timed_out)]

    def detach(self) -> bool:
        """Turn what runs in the foreground into a job, so that its call returns. False if nothing does."""
        foreground = self.foreground()
        for job in foreground:
            job.lift_time_limit()
            self.adopt(job)
            job.released.set()
        return bool(foreground)

    async def close(self) -> None:
        for job in self._live:
            job.was_cut_off = job.running
        await asyncio.gather(*map(_stop_quietly, self._live))
        self._live.clear()
        self._rest()

    def _rest(self) -> None:
        """An editor keeps many sessions open, and an idle one should hold no process."""
        if self._watchdog and not self._live:
            self._watchdog.close()
            self._watchdog = None

    def _tell_watchdog(self) -> None:
        if self._watchdog:
            self._watchdog.watch(job.pid for job in self._live)

    def _ended(self, job: Job) -> None:
        if job.life.cancelled():  # the loop is shutting down, and the processes are left to the watchdog
            return
        self._live.discard(job)
        self._tell_watchdog()
        if not self._live:
            asyncio.get_running_loop().call_later(IDLE_SECONDS, self._rest)
        if job.id:
            self.on_change()
            if not job.listeners:
                self.on_unheard_end(job)
