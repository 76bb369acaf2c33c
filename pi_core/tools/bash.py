"""The `bash` tool, and `job` for what it leaves running."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field, structs

from pi_core.agent.access import Feeds, Opaque, Runs
from pi_core.agent.description import CallDescription, text_argument
from pi_core.agent.job_end import SHOWN_COMMAND, EndedJobDetails
from pi_core.agent.result import CommandDetails, ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.messages import Json, Text
from pi_core.system.signals import EXIT_STATUS_BASE, signal_name
from pi_core.tools.aliases import aliases_of, renamed
from pi_core.tools.bash_arguments import as_seconds, normalized_command
from pi_core.tools.jobs import END_OF_INPUT, ByUser, Job, Jobs, wait_for_any
from pi_core.tools.limits import COMMAND_BYTES, byte_budget, listed

DEFAULT_TIMEOUT = 600
UNTIL_SECONDS = 60
UPDATE_SECONDS = 0.05
FIRST_OUTPUT_SECONDS = 0.3  # long enough to report a job that fails at once
JOB_ADVICE = (
    " Use the job tool to wait for it or stop it. You are told if it ends while you work, "
    "but its end does not wake you once you have answered."
)
Timeout = Annotated[float, Meta(gt=0, description="Seconds; default 600, none in background")]
Needs = Annotated[
    list[str],
    Meta(description="Ask the user for read(PATH), write(PATH), fetch(HOST), socket(PATH), env(NAME)"),
]


class BashArgs(Arguments):
    command: str
    timeout: Timeout | None = None
    background: Annotated[bool, Meta(description="Start as a job, for servers and long builds")] = False
    unsandboxed: Annotated[bool, Meta(description="Ask to leave the sandbox, if allow cannot do")] = False
    allow: Needs = field(default_factory=list)


class Bash(Tool[BashArgs]):
    name = "bash"
    description = (
        "Run a command in a new shell in the working folder, with no stdin or terminal. "
        "Long output is cut, and saved to a file."
    )
    args_type = BashArgs
    cancellable = False

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def normalize(self, arguments: Json) -> Json:
        return normalized_command(arguments)

    def parse(self, arguments: Json) -> BashArgs:
        args = super().parse(arguments)
        args.timeout = args.timeout and as_seconds(args.timeout)
        return args

    def access(self, args: BashArgs, cwd: Path) -> Runs:
        return Runs(args.command, args.unsandboxed, tuple(args.allow), args.background)

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return CallDescription("$", text_argument(self.normalize(arguments), "command"), "execute")

    async def close(self) -> None:
        await self._jobs.close()

    async def run(self, args: BashArgs, context: ToolContext, by_user: ByUser | None = None) -> ToolResult:
        if context.interrupt.is_set():
            return ToolResult.stopped("Stopped before it began.")
        timeout = args.timeout or (None if args.background else DEFAULT_TIMEOUT)
        job = self._jobs.start(self.access(args, context.cwd), timeout, context)
        job.by_user = by_user
        try:
            with job.listening(), _streaming(job, context):
                seconds = FIRST_OUTPUT_SECONDS if args.background else None
                await wait_for_any(job.released, context.interrupt, seconds=seconds)
        except asyncio.CancelledError:
            job.request_stop()
            raise
        if context.interrupt.is_set() and not job.id:
            await job.stop()
        if job.running:
            if not args.background:
                job.lift_time_limit()
            self._jobs.adopt(job)
        return _report(job, context, is_start=True)


class JobArgs(Arguments):
    id: int | None = None
    wait: Annotated[float, Meta(ge=0, description="Seconds")] = 0
    until: str = ""
    input: str | None = None
    stop: bool = False


class JobControl(Tool[JobArgs]):
    name = "job"
    description = (
        "Get a job's new output, wait for its end or `until` a text (or a|b) shows, send input, or stop it. "
        "No id lists jobs."
    )
    args_type = JobArgs

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def normalize(self, arguments: Json) -> Json:
        return renamed(arguments, aliases_of(id=("job", "job_id", "jobId")))

    def access(self, args: JobArgs, cwd: Path) -> Opaque | Feeds:
        if args.input is None or args.id is None:
            return Opaque(read_only=True)  # it starts nothing, and can stop only what was allowed to start
        if args.input.removesuffix(END_OF_INPUT).rstrip("\n").endswith("\\"):
            raise ToolError("The input ends in the middle of a line. Send all of it at once.")
        job = self._jobs.get(args.id)
        return Feeds(job.command, not job.is_confined, job.needs, text=args.input.removesuffix(END_OF_INPUT))

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        arguments = self.normalize(arguments)
        words = [text_argument(arguments, "id"), "stop" if arguments.get("stop") else ""]
        words += [f"{name} {arguments[name]!r}" for name in ("input", "until", "wait") if arguments.get(name)]
        return CallDescription("Job", " ".join(filter(None, words)))

    async def run(self, args: JobArgs, context: ToolContext) -> ToolResult:
        if args.id is None:
            if args.stop or args.until or args.input is not None:
                raise ToolError(f"Give the id of the job{' to stop' if args.stop else ''}.")
            jobs = (job for job in reversed(self._jobs.all()) if not job.is_hidden)
            rows = [f"{job.id}: {context.mask(job.command)[:SHOWN_COMMAND]!r} {_state(job)}" for job in jobs]
            return listed(rows or ["There are no jobs."], [], context)
        job = self._jobs.get(args.id)
        with job.listening():
            return await self._control(job, args, context)

    async def _control(self, job: Job, args: JobArgs, context: ToolContext) -> ToolResult:
        seconds = min(as_seconds(args.wait), DEFAULT_TIMEOUT) or (UNTIL_SECONDS if args.until else 0)
        if args.input is not None:
            await job.send(args.input)
            seconds = seconds or FIRST_OUTPUT_SECONDS
        has_shown = False
        if seconds and (args.until or args.input is not None or not args.stop):
            with _streaming(job, context):
                has_shown = await job.wait(seconds, args.until)
        if args.stop:
            await job.stop()
        result = _report(job, context, is_start=False)
        if args.until and not has_shown:
            result.content.append(Text(f"[{args.until!r} has not appeared.]"))
        elif has_shown and args.until not in result.text:
            result.content.append(Text(f"[{args.until!r} has appeared.]"))
        return result


@contextmanager
def _streaming(job: Job, context: ToolContext) -> Iterator[None]:
    """Send the tail of the output as it grows: at once after a quiet spell, then at a steady pace."""
    grown = asyncio.Event()

    async def send() -> None:
        while await grown.wait():
            grown.clear()
            context.update(ToolResult.of(job.output.preview(), CommandDetails(job.output.lines)))
            await asyncio.sleep(UPDATE_SECONDS)

    job.on_output = grown.set
    sender = asyncio.create_task(send())
    try:
        yield
    finally:
        sender.cancel()


def _state(job: Job) -> str:
    code = job.exit_code
    if job.timed_out:
        return f"timed out after {job.timeout:g} s and was killed. Give a longer timeout, or use background"
    if job.stopped:
        return "was stopped before it finished"
    if code is None:
        return "is running"
    if code < 0:
        return f"was killed by {signal_name(-code) or f'signal {-code}'}"
    cause = f" (as after {name})" if (name := signal_name(code - EXIT_STATUS_BASE)) else ""
    return f"exited with code {code}{cause}" + (", and left processes running" if job.running else "")


def _report(job: Job, context: ToolContext, *, is_start: bool) -> ToolResult:
    """`is_start` is false for a later look at a job, to which a stop is no failure."""
    finished = not (job.running or job.timed_out or job.stopped)
    code = job.exit_code or 0
    failed = bool(code) or job.timed_out or job.stopped
    budget = min(byte_budget(context), COMMAND_BYTES)
    text, truncation = job.output.take(budget, final=finished, seek_failures=failed or job.running)
    notes = [truncation] if truncation else []
    if job.id:
        advice = JOB_ADVICE if job.running and is_start else ""
        notes.append(f"[Job {job.id} {_state(job)}.{advice}]")
    elif failed or not text:
        notes.append(f"[The command {_state(job)}.]")
    details = CommandDetails(
        lines=job.output.lines,
        exit_code=job.exit_code if code >= 0 else None,
        signal=signal_name(-code),
        timed_out=job.timed_out,
        stopped=job.stopped and is_start,
        truncated=bool(truncation),
        job=job.id or None,
        full_output_path=job.output.saved_path if truncation else None,
    )
    if job.id and not job.running:
        details = EndedJobDetails(**structs.asdict(details), job_end=job.end())
    return ToolResult([Text(text), *map(Text, notes)], details, is_start if job.stopped else failed)
