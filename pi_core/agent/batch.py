"""Runs the tool calls of one reply. Every call gets exactly one truthful result."""

import asyncio
import time
from collections.abc import AsyncIterator
from itertools import groupby
from pathlib import Path

import msgspec

from pi_core.agent.access import Runs
from pi_core.agent.events import Emit, ToolEnd, ToolStart, ToolUpdate
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.result import HaltDetails, ToolResult
from pi_core.agent.supervisor import Supervisor
from pi_core.agent.tool import ToolContext, ToolError
from pi_core.ai.messages import AssistantMessage, Text, ToolCall
from pi_core.ai.unicode import scrub

MAX_SIDE_BY_SIDE = 8
CUT_OFF = (
    "Not run: your reply hit the output limit, so this call may be incomplete. "
    "Make smaller calls; write a long file in parts."
)
AFTER_FAILED_CHANGE = "Not run: a change earlier in this reply failed. Put that right, and send this again."


class Batch:
    def __init__(
        self, reply: AssistantMessage, broken: dict[int, str], supervisor: Supervisor, emit: Emit, cwd: Path
    ) -> None:
        self.interrupt = Interrupt()
        self._supervisor = supervisor
        self._emit = emit
        self._reply = object()
        self._cwd = cwd
        self._calls = [
            (block, _fault(reply, broken.get(index)))
            for index, block in enumerate(reply.content)
            if isinstance(block, ToolCall)
        ]
        self._slots = asyncio.Semaphore(MAX_SIDE_BY_SIDE)
        self._has_failed_change = False

    async def results(self) -> AsyncIterator[tuple[ToolCall, ToolResult, bool]]:
        """Each call in order, its result, and whether it only reads. Such neighbours run side by side."""
        for read_only, group in groupby(self._calls, lambda pair: self._is_read_only(pair[0])):
            calls = list(group)
            if read_only and len(calls) > 1:
                tasks = [(call, asyncio.create_task(self._run(call, fault))) for call, fault in calls]
                for call, task in tasks:
                    yield call, await task, read_only
            else:
                for call, fault in calls:
                    yield call, await self._run(call, fault), read_only

    def _is_read_only(self, call: ToolCall) -> bool:
        tool = self._supervisor.tools.get(call.name)
        try:
            return tool is None or tool.is_read_only(tool.parse(call.arguments))
        except Exception:  # `_execute` meets the same fault, and reports it
            return False

    def _is_command(self, call: ToolCall) -> bool:
        try:
            tool = self._supervisor.tools[call.name]
            return isinstance(tool.access(tool.parse(call.arguments), self._cwd), Runs)
        except Exception:  # as above
            return False

    def _is_change(self, call: ToolCall) -> bool:
        """By its description, which even a call with bad arguments has."""
        try:
            return self._supervisor.tools[call.name].describe(call.arguments, self._cwd).kind == "edit"
        except Exception:
            return False

    async def _run(self, call: ToolCall, fault: str | None) -> ToolResult:
        async with self._slots:
            self._emit(ToolStart(call.id, call.name, call.arguments))
            duration = None
            if fault:
                result = ToolResult.of(fault, is_error=True)
            elif self.interrupt.is_set():
                result = ToolResult.stopped("Not run: the user interrupted before this call began.")
            elif self._has_failed_change and self._is_command(call):
                result = ToolResult.of(
                    AFTER_FAILED_CHANGE, HaltDetails(stopped=True, skipped=True), is_error=True
                )
            else:
                began = time.monotonic()
                result = await self._execute(call)
                duration = round((time.monotonic() - began) * 1000)
            self._has_failed_change |= result.is_error and self._is_change(call)
            for block in result.content:
                if isinstance(block, Text):
                    block.text = scrub(block.text)
            self._emit(ToolEnd(call.id, call.name, result, result.is_error, duration))
            return result

    async def _execute(self, call: ToolCall) -> ToolResult:
        tools = self._supervisor.tools
        if call.name not in tools:
            known = ", ".join(tools) or "none"
            return ToolResult.of(f"There is no tool {call.name!r}. The tools are: {known}.", is_error=True)
        context = ToolContext(
            cwd=self._cwd,
            call_id=call.id,
            reply=self._reply,
            interrupt=self.interrupt,
            update=lambda partial: self._emit(ToolUpdate(call.id, call.name, call.arguments, partial)),
        )
        try:
            result = await self._supervisor.execute(tools[call.name], call, context)
            result.details = msgspec.to_builtins(result.details, str_keys=True, enc_hook=str)  # as logged
            return result
        except Interrupted:
            return ToolResult.stopped("The user interrupted this call before it finished.")
        except ToolError as error:
            return ToolResult.of(str(error), is_error=True)
        except (Exception, asyncio.CancelledError) as error:  # a tool may leak a cancellation of its own
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return ToolResult.of(f"{call.name} failed: {type(error).__name__}: {error}", is_error=True)


def _fault(reply: AssistantMessage, broken: str | None) -> str | None:
    if reply.stop_reason == "length":
        return CUT_OFF
    return broken and f"Not run: the arguments must be one JSON object ({broken}). Send the call again."
