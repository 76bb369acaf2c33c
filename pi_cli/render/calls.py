"""A tool call as its tool describes it and as it went, in words that are safe for any screen or file."""

import time
from functools import cached_property
from typing import Literal

from pi_cli.render.diff import shown_diffs
from pi_cli.render.patch import DiffLine, FileDiff
from pi_cli.render.plain import clean, counted, duration, one_line, reveal
from pi_core.agent.description import CallDescription, CallKind, Describe
from pi_core.agent.job_end import JobEnd
from pi_core.agent.messages import ShellMessage
from pi_core.agent.receipt import FailedCheck
from pi_core.agent.result import ChangeDetails, CommandDetails, ToolResult
from pi_core.ai.messages import Image, Json, Text
from pi_core.system.control_codes import last_redraw

State = Literal["waiting", "running", "background", "done", "failed", "stopped", "refused"]
USERS_LABEL = "!"
CHECK_LABEL = "Check"


class CallView:
    def __init__(
        self, call_id: str, name: str, args: Json, describe: Describe, is_users: bool = False
    ) -> None:
        self.id = call_id
        self.name = name
        self.args = args
        self.is_users = is_users  # a command that the user ran
        self.is_check = False  # the user's check, which pi ran
        self.state: State = "waiting"
        self.result = ToolResult([])  # while it runs, the latest update
        self.seconds: float | None = None
        self._job_verdict = ""
        self._started = 0.0
        self._was_held = False
        self._describe = describe

    @classmethod
    def of_shell(cls, message: ShellMessage) -> "CallView":
        description = CallDescription(USERS_LABEL, message.command, "execute")
        call = cls("", "", {}, lambda name, args: description, is_users=True)
        details = CommandDetails(
            lines=0, exit_code=message.exit_code, stopped=message.cancelled, job=message.job
        )
        has_failed = bool(message.exit_code) if message.job else message.exit_code != 0
        call.finish(ToolResult.of(message.output, details), has_failed)
        return call

    @classmethod
    def of_check(cls, check: FailedCheck) -> "CallView":
        call = cls("", "", {}, lambda name, args: CallDescription(CHECK_LABEL, check.command, "execute"))
        details = CommandDetails(lines=0, exit_code=check.exit_code, timed_out=check.timed_out)
        call.finish(ToolResult.of(check.output, details), is_error=True)
        return call

    def update(self, call_id: str, name: str, args: Json) -> None:
        """More of the call has streamed."""
        self.id, self.name, self.args = call_id, name, args
        self.__dict__.pop("description", None)

    def start(self) -> None:
        self.state, self._started = "running", time.monotonic()

    def hold(self) -> None:
        """It waits for the user's approval, which is no part of the time that it takes."""
        self.state, self._was_held = "waiting", True

    def finish(self, result: ToolResult, is_error: bool, duration_ms: int | None = None) -> None:
        self.result = result
        if duration_ms and not self._was_held:
            self.seconds = duration_ms / 1000
        elif (self.is_users or self._was_held) and self.state == "running":
            self.seconds = time.monotonic() - self._started
        self.state = "failed" if is_error else "done"
        if result.halt.refused:
            self.state = "refused"
        elif result.halt.stopped:
            self.state = "stopped"
        elif self.job and not is_error:
            self.state = "background"

    @property
    def job(self) -> int | None:
        """The id of the job that it left running."""
        command = self.command if self.kind == "execute" else None
        return command.job if command and not JobEnd.recorded_in(self.result.details) else None

    def end_job(self, end: JobEnd | None) -> None:
        """`end` is `None` if none was recorded, as when the job went with its session."""
        self._job_verdict = f"job {self.job} · {end.verdict if end else 'no result'}"
        self.state, self.seconds = (end.state, end.seconds) if end else ("stopped", None)
        if end and end.tail:
            is_cut = end.lines > end.tail.count("\n") + 1
            self.result = ToolResult.of(end.tail, CommandDetails(end.lines, truncated=is_cut))

    @property
    def is_over(self) -> bool:
        return self.state not in ("waiting", "running")

    @cached_property
    def description(self) -> CallDescription:
        return self._describe(self.name, self.args)

    @property
    def kind(self) -> CallKind:
        return self.description.kind

    @property
    def label(self) -> str:
        if self.is_check:
            return CHECK_LABEL
        return USERS_LABEL if self.is_users else one_line(self.description.label) or "Tool"

    @property
    def path(self) -> str:
        return one_line(self.description.path or "")

    @property
    def subject(self) -> str:
        """What follows the label. Only a command has more than one line."""
        subject = self.description.subject
        return reveal(subject).strip() if self.kind == "execute" else one_line(subject)

    @property
    def content(self) -> str | None:
        """The text of the file, if the call writes a whole one."""
        return self.description.added_text if self.description.is_whole_file else None

    @property
    def command(self) -> CommandDetails | None:
        return self.result.details_as(CommandDetails)

    @property
    def output(self) -> str:
        """The result's text, as a terminal would have left it. Not cleaned: it may be long."""
        texts = [block.text for block in self.result.content if isinstance(block, Text)]
        if self.kind == "execute" and self.command:
            texts = texts[:1]  # the rest are notes for the model
        images = ["[image]" for block in self.result.content if isinstance(block, Image)]
        return "\n".join(texts + images).rstrip()

    @property
    def output_lines(self) -> int:
        """How many there were, counting those that the result has dropped."""
        output, command = self.output, self.command
        kept = output.count("\n") + 1 if output else 0
        return max(command.lines, kept) if command and command.truncated else kept

    @cached_property
    def diff(self) -> FileDiff | None:
        """What a finished call changed. A whole file for which no patch was recorded shows its content."""
        if change := self.result.details_as(ChangeDetails):
            files = shown_diffs(change.patch)
            return FileDiff(self.path, [line for file in files for line in file.lines]) if files else None
        if self.content is not None:
            lines = clean(self.content).splitlines()
            return FileDiff(self.path, [DiffLine("+", text, number) for number, text in enumerate(lines, 1)])
        return None

    @property
    def counts(self) -> tuple[int, int] | None:
        """Lines added and removed, if the call changed a file."""
        if self.state != "done":
            return None
        change = self.result.details_as(ChangeDetails)
        if change and change.added is not None and change.removed is not None:
            return change.added, change.removed
        return self.diff.counts if self.diff else None

    @property
    def status(self) -> str:
        """How it went and how long it took, such as `exit 1 · 3s`."""
        seconds = time.monotonic() - self._started if self.state == "running" else self.seconds or 0
        if self.state == "background":  # the call's time is not the job's
            seconds = 0
        return " · ".join(filter(None, (self._verdict(), duration(seconds) if seconds >= 1 else "")))

    def _verdict(self) -> str:
        if not self.is_over:
            return counted(self.content.rstrip("\n").count("\n") + 1, "line") if self.content else ""
        if self._job_verdict:
            return one_line(self._job_verdict)
        if self.state == "background":
            return f"job {self.job} running"
        if self.state in ("stopped", "refused"):
            return "not run" if self.result.halt.skipped else self.state
        command = self.command
        if command and command.timed_out:
            return "timed out"
        if command and self.kind == "execute":
            for words, value in (
                ("killed by", command.signal),
                ("exit", command.exit_code),
                ("job", command.job),
            ):
                if value:
                    return one_line(f"{words} {value}")
        return "failed" if self.state == "failed" else ""


def screen_lines(output: str) -> list[str]:
    """The lines of some output. Of a line that was redrawn, as progress bars are, the last state."""
    return [clean(last_redraw(line)) for line in output.split("\n")] if output else []
