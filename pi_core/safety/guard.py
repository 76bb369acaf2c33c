"""Every tool call passes through here: decide, ask, snapshot, confine, run, mask."""

import asyncio
import copy
import os
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pi_core.agent.interrupt import Interrupted
from pi_core.agent.tool import Access, Opaque, Reads, Runs, Tool, ToolContext, ToolError, ToolResult, Writes
from pi_core.ai.messages import Text
from pi_core.config.places import Places
from pi_core.config.settings import Mode, PermissionSettings
from pi_core.safety import commands
from pi_core.safety.approval import Answer, Approval
from pi_core.safety.explanations import UNANSWERED, blocked_hint, describe, unanswered_notice
from pi_core.safety.masks import Masks, refuse_masks
from pi_core.safety.policy import Allow, Deny, Permissions, decide
from pi_core.safety.rules import PermissionRule, parse_rule
from pi_core.safety.subjects import Command, File, Subject, examine, files_of
from pi_core.sandbox.sandbox import Environment, Sandbox, with_environment
from pi_core.undo.checkpoints import Checkpoints
from pi_core.undo.recorder import Recorder

STRICTEST_FIRST: tuple[Mode, ...] = ("plan", "ask", "auto", "full")


class Refused(Exception):
    """The call will not run. The text tells the model why."""


class Guard:
    def __init__(
        self,
        cwd: Path,
        settings: PermissionSettings,
        secrets: Callable[[], set[str]],
        key_variables: set[str],
        notify: Callable[[str], None],
    ) -> None:
        self.mode: Mode = settings.mode
        self.settings = settings
        self.ask: Callable[[Approval], Awaitable[Answer]] | None = None
        self._cwd = cwd
        self._secrets = secrets
        self._key_variables = key_variables
        self._notify_once = cache(notify)
        self._places = Places(cwd)
        self._masks = Masks(self._places, secrets)
        self._sandbox = Sandbox(self._places)
        self._recorder = Recorder(self._places, notify)
        self._remembered: list[PermissionRule] = []
        self._question = asyncio.Lock()
        self._surveyed = False
        self._parent: Guard | None = None

    @property
    def settings(self) -> PermissionSettings:
        return self._settings

    @settings.setter
    def settings(self, settings: PermissionSettings) -> None:
        self._allow, self._deny = [*map(parse_rule, settings.allow)], [*map(parse_rule, settings.deny)]
        self._settings = settings

    @property
    def label(self) -> str:
        if self.mode == "auto" and not self._places.holds_home:
            return "no sandbox" if self._sandbox.known_problem(False, self.settings.network) else "sandbox"
        return {"plan": "plan", "full": "full access"}.get(self.mode, "ask")

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self._cwd)

    def begin_prompt(self, session_id: str, prompt_id: str, text: str) -> None:
        self._surveyed = False
        if not self._parent:
            self._recorder.begin_prompt(session_id, prompt_id, text)

    async def end_prompt(self) -> None:
        if not self._parent:
            await self._recorder.end_prompt()

    def close(self) -> None:
        if not self._parent:
            self._sandbox.close()

    def child(self, read_only: bool) -> "Guard":
        """A sub-agent's guard. It may never do more than this one, and shares its questions and undo step."""
        child = copy.copy(self)
        child._parent = self
        child.mode = "plan" if read_only else self.mode
        return child

    def mask(self, text: str) -> str:
        self._masks.refresh()
        return self._masks.text(text)

    def may_read(self, path: Path) -> bool:
        """Whether the model may see the file without a question."""
        return isinstance(decide("", File.at(str(path)), self._permissions()), Allow)

    async def run(self, tool: Tool[Any], args: Any, context: ToolContext) -> ToolResult:
        """The call's result, masked. Refusals and a `ToolError` are results too; `Interrupted` is raised."""
        if not self._masks.surveyed:
            self._surveyed = True
            await asyncio.to_thread(self._masks.survey)
        self._masks.refresh()
        try:
            access = tool.access(args, context.cwd)
            subject = await self._subject(access)
            decision = decide(tool.name, subject, self._permissions())
            if not isinstance(decision, Deny) and _changes_things(subject):
                refuse_masks(args, subject.real if isinstance(subject, File) else None)
            if not isinstance(decision, Allow):
                await context.interrupt.race(
                    self._request_approval(tool, args, access, subject, context.call_id)
                )
            result = await self._execute(tool, args, subject, context)
        except Refused as refusal:
            result = ToolResult.of(str(refusal), {"refused": True}, is_error=True)
        except ToolError as error:
            result = ToolResult.of(str(error), is_error=True)
        return self._masks.result(result)

    def _permissions(self) -> Permissions:
        if self._parent:
            inherited = self._parent._permissions()
            return replace(inherited, mode=min(inherited.mode, self.mode, key=STRICTEST_FIRST.index))
        return Permissions(self.mode, self._allow + self._remembered, self._deny, self._places)

    def _answerer(self) -> Callable[[Approval], Awaitable[Answer]] | None:
        return self._parent._answerer() if self._parent else self.ask

    def _limits(self) -> tuple[bool, bool]:
        """Whether the sandbox is read-only, and whether its network is open."""
        read_only = self._permissions().mode == "plan"
        return read_only, self.settings.network and not read_only

    async def _subject(self, access: Access) -> Subject:
        match access:
            case Reads(path) | Writes(path):
                if "\0" in str(path):
                    raise ToolError("A path cannot hold a NUL character.")
                return File.at(str(path), isinstance(access, Writes))
            case Runs():
                command = await asyncio.to_thread(self._command, access)
                if problem := self._sandbox.known_problem(*self._limits()):
                    self._notify_once(f"Commands run without a sandbox, so most ask first: {problem}.")
                return command
        return access

    def _command(self, runs: Runs) -> Command:
        if not self._surveyed:
            self._surveyed = True
            self._masks.survey()
        mode = self._permissions().mode
        confined = mode != "full" and self._sandbox.problem(*self._limits()) is None
        # In plan mode no deletion is made good by a snapshot, and in full mode none is questioned.
        protected = self._recorder.protected_paths if mode in ("ask", "auto") else lambda: None
        return examine(runs, self._places, confined, protected)

    async def _request_approval(
        self, tool: Tool[Any], args: Any, access: Access, subject: Subject, call_id: str
    ) -> None:
        async with self._question:
            decision = decide(tool.name, subject, self._permissions())  # an earlier answer may settle it
            if isinstance(decision, Allow):
                return
            if isinstance(decision, Deny):
                raise Refused(decision.reason)
            ask = self._answerer()
            if ask is None:
                self._notify_once(unanswered_notice(decision))
                raise Refused(UNANSWERED.format(decision.note or "ask mode"))
            approval = Approval(
                decision.title, tool.name, call_id, note=decision.note, remember=describe(decision.rules)
            )
            if isinstance(access, Writes):
                approval.diff = await self._preview(access)
            elif isinstance(access, Runs):
                approval.command = access.command
            elif isinstance(access, Opaque):
                approval.command = msgspec.json.encode(args).decode()
            answer = await ask(approval)
        if answer.choice == "no":
            advice = f"They say: {answer.reason}" if answer.reason.strip() else "Do not try it another way."
            raise Refused(f"The user refused this. {advice}")
        if answer.choice == "session":
            self._remembered += decision.rules

    async def _preview(self, writes: Writes) -> str | None:
        try:
            return await asyncio.to_thread(writes.preview)
        except ToolError:
            if self.may_read(writes.path):
                raise
            return None  # the error may quote the file, so it too waits for a yes

    async def _execute(
        self, tool: Tool[Any], args: Any, subject: Subject, context: ToolContext
    ) -> ToolResult:
        confined = isinstance(subject, Command) and subject.confined and not subject.unsandboxed
        spawn = self._sandbox.spawner(*self._limits()) if confined else context.spawn
        narrowed = replace(
            context,
            spawn=with_environment(spawn, self._without_keys),
            update=lambda partial: context.update(self._masks.result(partial)),
            may_read=lambda path: self._may_come_across(path, subject),
            mask=self._masks.text,
        )
        for file in files_of(subject):
            self._masks.watch(file.real)
        try:
            async with self._recording(subject):
                if context.interrupt.is_set():
                    raise Interrupted
                self._masks.refresh()
                result = await tool.execute(args, narrowed)
        finally:
            self._masks.refresh()
        if confined and (hint := blocked_hint(result.text, *self._limits())):
            result.content = [*result.content, Text(hint)]
        if isinstance(subject, Command) and isinstance(result.details, dict) and result.details.get("job"):
            self._notify_once("Undo does not cover what a background job changes from here on.")
        return result

    def _without_keys(self, env: Environment) -> Environment:
        """By value too, since a key's `!command` may have read it from any variable."""
        keys, passed = self._secrets(), self.settings.pass_env
        return {
            name: value
            for name, value in env.items()
            if name in passed or not (name in self._key_variables or value in keys)
        }

    def _may_come_across(self, path: Path, subject: Subject) -> bool:
        return (isinstance(subject, File) and os.path.realpath(path) == subject.real) or self.may_read(path)

    def _recording(self, subject: Subject) -> AbstractAsyncContextManager[None]:
        unable = isinstance(subject, Command) and subject.confined and self._limits()[0]
        if unable or not _changes_things(subject):
            return nullcontext()
        return self._recorder.recording(subject.real if isinstance(subject, File) else None)


def _changes_things(subject: Subject) -> bool:
    match subject:
        case File():
            return subject.write
        case Command():
            return not commands.changes_nothing(subject.script)
    return not subject.read_only
