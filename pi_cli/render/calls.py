"""What there is to say about a tool call, whatever shows it. Arguments and details may hold anything."""

import json
import time
from functools import cached_property
from pathlib import Path
from typing import Literal

from pi_cli.render.diff import shown_diffs
from pi_cli.render.patch import DiffLine, FileDiff
from pi_cli.render.plain import clean, counted, duration, one_line, reveal
from pi_core.agent.messages import ShellMessage
from pi_core.agent.tool import ToolResult
from pi_core.ai.messages import Image, Json, Text
from pi_core.system.control_codes import last_redraw

State = Literal["waiting", "running", "done", "failed", "stopped", "refused"]
SHELL_PREFIX = "shell-"  # of the ids of the user's own commands
MAX_VALUE = 200  # characters of one argument in the title of an unknown tool
_LABELS = {"bash": "$", "ls": "List", "grep": "Search"}
_OWN_TOOLS = ("read", "write", "edit", "find", "job", "task")


class CallView:
    def __init__(self, call_id: str, name: str, args: Json, cwd: Path) -> None:
        self.id = call_id
        self.name = name
        self.args = args
        self.state: State = "waiting"
        self.result = ToolResult([])  # while it runs, the latest update
        self.seconds: float | None = None
        self._started = 0.0
        self._was_held = False
        self._cwd = cwd

    @classmethod
    def of_shell(cls, message: ShellMessage, cwd: Path) -> "CallView":
        call = cls(SHELL_PREFIX, "bash", {"command": message.command}, cwd)
        details = {"exitCode": message.exit_code, "stopped": message.cancelled}
        call.finish(ToolResult.of(message.output, details), message.exit_code != 0)
        return call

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
        if self._detail("refused"):
            self.state = "refused"
        elif self._detail("stopped"):
            self.state = "stopped"

    @property
    def is_over(self) -> bool:
        return self.state not in ("waiting", "running")

    @property
    def is_users(self) -> bool:
        return self.id.startswith(SHELL_PREFIX)

    def argument(self, name: str) -> str:
        value = self.args.get(name)
        return str(value) if isinstance(value, str | int | float) else ""

    def _detail(self, name: str) -> object:
        details = self.result.details
        return details.get(name) if isinstance(details, dict) else None

    @property
    def label(self) -> str:
        if self.is_users:
            return "!"
        if self.name in _OWN_TOOLS:
            return self.name.title()
        name = one_line(self.name).removeprefix("mcp__").replace("__", " ")
        return _LABELS.get(self.name) or name or "Tool"

    @property
    def path(self) -> str:
        """As short as it can be said from the working folder."""
        path = one_line(self.argument("path")).removeprefix(f"{self._cwd}/").removeprefix("./")
        return "." if path == str(self._cwd) else path

    @property
    def subject(self) -> str:
        """What follows the label. Only a command has more than one line."""
        match self.name:
            case "bash":
                return reveal(self.argument("command")).strip()
            case "read":
                first, size = self.args.get("offset") or 1, self.args.get("limit")
                if isinstance(first, int) and isinstance(size, int):
                    return f"{self.path}:{first}-{first + size - 1}"
                return f"{self.path}:{first}" if isinstance(first, int) and first > 1 else self.path
            case "write" | "edit":
                return self.path
            case "ls":
                return self.path or "."
            case "grep" | "find":
                place = f"{'' if self.path == '.' else self.path} {self.argument('glob')}".strip()
                return one_line(self.argument("pattern") + (f" in {place}" if place else ""))
            case "job":
                return one_line(" ".join(map(self.argument, self.args)))
            case "task" if words := self.argument("prompt"):
                return one_line(words[:MAX_VALUE])
        return one_line(" ".join(f"{key}={_brief(value)}" for key, value in self.args.items()))

    @property
    def output(self) -> str:
        """The result's text, as a terminal would have left it. Not cleaned: it may be long."""
        texts = [block.text for block in self.result.content if isinstance(block, Text)]
        if self.name == "bash" and self._detail("lines") is not None:
            texts = texts[:1]  # the rest are notes for the model
        images = ["[image]" for block in self.result.content if isinstance(block, Image)]
        return "\n".join(texts + images).rstrip()

    @property
    def output_lines(self) -> int:
        """How many there were, counting those that the result has dropped."""
        total, kept = self._detail("lines"), self.output.count("\n") + bool(self.output)
        return max(total, kept) if isinstance(total, int) and self._detail("truncated") else kept

    @cached_property
    def diff(self) -> FileDiff | None:
        """What a finished call changed. A write that recorded no patch shows its content."""
        patch = self._detail("patch")
        if isinstance(patch, str) and (files := shown_diffs(patch)):
            return FileDiff(self.path, [line for file in files for line in file.lines])
        if self.name == "write" and patch is None:
            lines = clean(self.argument("content")).splitlines()
            return FileDiff(self.path, [DiffLine("+", text, number) for number, text in enumerate(lines, 1)])
        return None

    @property
    def counts(self) -> tuple[int, int] | None:
        """Lines added and removed, if the call changed a file."""
        if self.state != "done":
            return None
        added, removed = self._detail("added"), self._detail("removed")
        if isinstance(added, int) and isinstance(removed, int):
            return added, removed
        return self.diff.counts if self.diff else None

    @property
    def status(self) -> str:
        """How it went and how long it took, such as `exit 1 · 3s`."""
        seconds = time.monotonic() - self._started if self.state == "running" else self.seconds or 0
        return " · ".join(filter(None, (self._verdict(), duration(seconds) if seconds >= 1 else "")))

    def _verdict(self) -> str:
        if not self.is_over:
            content = self.argument("content") if self.name == "write" else ""
            return counted(content.rstrip("\n").count("\n") + 1, "line") if content else ""
        if self.state in ("stopped", "refused"):
            return self.state
        if self._detail("timedOut"):
            return "timed out"
        for detail, words in (("signal", "killed by"), ("exitCode", "exit"), ("job", "job")):
            if self.name == "bash" and (value := self._detail(detail)):
                return one_line(f"{words} {value}")
        return "failed" if self.state == "failed" else ""


def _brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= MAX_VALUE else text[:MAX_VALUE] + "…"


def screen_lines(output: str) -> list[str]:
    """The lines of some output. Of a line that was redrawn, as progress bars are, the last state."""
    return [clean(last_redraw(line)) for line in output.split("\n")] if output else []
