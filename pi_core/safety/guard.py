"""Every tool call passes through here: decide, ask, snapshot, confine, run, mask."""

import asyncio
import copy
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pi_core.agent.access import Access, Feeds, Fetches, Reads, Runs, Writes
from pi_core.agent.event_bus import EventBus
from pi_core.agent.interrupt import Interrupted
from pi_core.agent.result import CommandDetails, HaltDetails, ToolResult
from pi_core.agent.tool import Spawn, Tool, ToolContext, ToolError
from pi_core.ai.messages import Text
from pi_core.config.layout import Layout
from pi_core.config.modes import Mode, stricter
from pi_core.config.places import Places
from pi_core.safety.approval import Approver
from pi_core.safety.asking import Asker, PendingCall, Refused
from pi_core.safety.decisions import PLAN_ONLY, Allow, Decision, Deny, Permissions
from pi_core.safety.downloads import hosts_written
from pi_core.safety.explanations import sandbox_summary, withheld_hint
from pi_core.safety.grants import Grants
from pi_core.safety.launches import Launches
from pi_core.safety.ledger import Ledger
from pi_core.safety.permission_state import PermissionConfig, PermissionState
from pi_core.safety.policy import decide
from pi_core.safety.rules import PermissionRule
from pi_core.safety.sandbox_terms import command_limits, opened_paths, unenforced
from pi_core.safety.secrets.masks import Masks, refuse_masks
from pi_core.safety.secrets.variables import ProviderKeys, VariableFilter
from pi_core.safety.spawning import Launch, loss_question
from pi_core.safety.subjects import Command, File, Subject, changes_things, examine, files_of
from pi_core.sandbox.environment import with_environment
from pi_core.sandbox.sandbox import Sandbox
from pi_core.system.path_table import Right
from pi_core.undo.recorder import Recorder
from pi_core.undo.scanning import Scanning
from pi_core.undo.tracker import Unsavable


def _may_read(path: Path, permissions: Permissions) -> bool:
    return isinstance(decide("", File.at(str(path)), permissions), Allow)


class Guard:
    def __init__(
        self, cwd: Path, config: PermissionConfig, keys: ProviderKeys, approver: Approver, bus: EventBus
    ) -> None:
        self._places = Places(cwd)
        layout = Layout(self._places)
        self.state = PermissionState(config, layout, Grants(self._places, bus))
        self._ceiling: Mode = "full"  # lower for a sub-agent
        self._keys = keys
        self._bus = bus
        self._masks = Masks(self._places, keys.values)
        self._sandbox = Sandbox(layout)
        self._launches = Launches(self._sandbox, bus)
        self._recorder = Recorder(self._places, bus, self._sandbox.open_files)
        self._scanning = Scanning(self._places, bus, self._recorder)
        self.ledger = Ledger(self._places, self._recorder, self._masks.text)
        self._asker = Asker(approver, self.state.grants, self.may_read, bus)
        self._named_hosts: set[str] = set()  # by the model, in files that package managers read
        self._surveyed = False  # for secret files, during this prompt

    @property
    def mode(self) -> Mode:
        return stricter(self.state.mode, self._ceiling)

    @property
    def label(self) -> str:
        """What protects the user now, in a word or two."""
        permissions = self._permissions()
        if permissions.mode == "auto" and not self._places.holds_home:
            return "no sandbox" if self._sandbox.known_problem(command_limits(permissions)) else "sandbox"
        return {"plan": "plan", "full": "full access"}.get(permissions.mode, "ask")

    @property
    def summary(self) -> str:
        """What the sandbox allows, for the model."""
        if self.mode in ("plan", "full"):
            return ""
        return sandbox_summary(self.state.config.settings.network, self._places.added)

    def begin_prompt(self, session_id: str, prompt_id: str, text: str) -> None:
        self._surveyed = False
        self._sandbox.layout.refresh()
        self.state.grants.refresh()
        self._recorder.begin_prompt(session_id, prompt_id, text)

    async def end_prompt(self) -> None:
        self._launches.end_prompt()
        await self._recorder.end_prompt()

    def flush_changes(self) -> None:
        """Make what jobs have changed since the last prompt ready for undo. It blocks."""
        self._recorder.flush()

    def close(self) -> None:
        self._sandbox.close()
        self._launches.close()
        self._recorder.close()

    def child(self, read_only: bool) -> "Guard":
        """A sub-agent's guard. It may never do more than this one, and shares its questions and undo step."""
        child = copy.copy(self)
        child._ceiling = "plan" if read_only else self.mode
        return child

    async def learn_secrets(self) -> None:
        """Until this has run, `mask` misses the secret files in subfolders."""
        if not self._masks.surveyed:
            self._surveyed = True
            await asyncio.to_thread(self._masks.survey)
        self._masks.refresh()

    def mask(self, text: str) -> str:
        self._masks.refresh()
        return self._masks.text(text)

    def may_read(self, path: Path) -> bool:
        """Whether the model may see the file without a question."""
        return _may_read(path, self._permissions())

    async def run(
        self,
        tool: Tool[Any],
        args: Any,
        context: ToolContext,
        on_refusal: Callable[[str], None] = lambda why: None,
        is_check: bool = False,
    ) -> ToolResult:
        """The call's result, masked. Refusals and a `ToolError` are results too; `Interrupted` is raised."""
        await self.learn_secrets()
        try:
            call = PendingCall(tool.name, context.call_id, args, tool.access(args, context.cwd), is_check)
            if self.mode == "plan" and isinstance(call.access, Fetches) and not tool.is_read_only(args):
                raise Refused(PLAN_ONLY)  # it may change something at the other end
            subject = await self._subject(call.access, context.cwd)
            await self._authorize(call, subject, context)
            result = await self._execute(tool, call, subject, context, on_refusal)
        except Refused as refusal:
            on_refusal(str(refusal))
            result = ToolResult.of(str(refusal), HaltDetails(refused=True), is_error=True)
        except ToolError as error:
            result = ToolResult.of(str(error), is_error=True)
        return self._masks.result(result)

    def _permissions(self) -> Permissions:
        return self.state.current(self._ceiling)

    async def _subject(self, access: Access, cwd: Path) -> Subject:
        match access:
            case Reads(path) | Writes(path):
                if "\0" in str(path):
                    raise ToolError("A path cannot hold a NUL character.")
                return File.at(str(cwd / path), isinstance(access, Writes))
            case Feeds() if self.mode == "plan":  # the job keeps the rights that it was started with
                raise Refused(PLAN_ONLY)
            case Runs():
                command = await asyncio.to_thread(self._command, access)
                if problem := self._sandbox.known_problem(command_limits(self._permissions())):
                    self._bus.warn_once(f"Commands run without a sandbox, so most ask first: {problem}.")
                return command
            case Fetches() if not access.host:
                raise ToolError(
                    f"{access.url!r} names no host. Give a whole URL, such as https://example.com/a."
                )
        return access

    def warm_up(self) -> None:
        """Try the sandbox now, so that the first command need not."""
        if self._permissions().mode != "full":
            _ = self._sandbox.is_watched

    def _command(self, runs: Runs) -> Command:
        if not self._surveyed:
            self._surveyed = True
            self._masks.survey()
        permissions = self._permissions()
        confined = permissions.mode != "full" and self._sandbox.problem(command_limits(permissions)) is None
        # In plan mode no deletion is made good by a snapshot, and in full mode none is questioned.
        unsaved = self._scanning.unsaved_paths if permissions.mode in ("ask", "auto") else lambda: None
        if permissions.mode != "plan" and confined and not runs.unsandboxed and self._sandbox.is_watched:
            unsaved = list  # each file is saved as it goes, or else the user is asked then
        command = examine(runs, self._places, confined, unsaved)
        if isinstance(runs, Feeds):
            typed = examine(Runs(runs.text), self._places, confined, unsaved)
            command.script.parts += typed.script.parts
            command.script.understood &= typed.script.understood
            command.files += typed.files
            command.losses += typed.losses
        if command.variables:
            withheld = self._variables(permissions).withheld(os.environ)
            wanted = [need for need in command.needs if need.name == "env"]
            names = (name for name in withheld if any(need.matches_name(name) for need in wanted))
            command.needs = [need for need in command.needs if need not in wanted]
            command.needs += [PermissionRule("env", name, literal=True) for name in names]
        if command.runs_confined:
            command.unenforced = unenforced(command, permissions, self._sandbox)
        return command

    async def _authorize(self, call: PendingCall, subject: Subject, context: ToolContext) -> None:
        def decide_now() -> Decision:
            return decide(call.tool, subject, self._permissions())

        decision = decide_now()
        if call.is_check and not isinstance(decision, Deny):
            return
        if not isinstance(decision, Deny) and changes_things(subject):
            refuse_masks(call.args, subject.real if isinstance(subject, File) else None)
        if not isinstance(decision, Allow):
            await context.interrupt.race(self._asker.require_approval(call, decide_now))

    async def _execute(
        self,
        tool: Tool[Any],
        call: PendingCall,
        subject: Subject,
        context: ToolContext,
        on_refusal: Callable[[str], None],
    ) -> ToolResult:
        launch = Launch(
            call,
            subject,
            self._permissions,
            self._sandbox,
            self._asker,
            self._recorder,
            self._named_hosts,
            context.spawn,
        )
        variables = self._variables(self._permissions())
        granted = subject.variables if isinstance(subject, Command) else []
        spawn = with_environment(launch.spawn, partial(variables.apply, granted=granted))
        narrowed = self._narrowed(context, call, launch, spawn)
        self._named_hosts.update(hosts_written(subject, call.args))
        for file in files_of(subject):
            self._masks.watch(file.real)
        during = self._recorder.follow()
        try:
            async with self._recording(call, subject, launch, context):
                if context.interrupt.is_set():
                    raise Interrupted
                self._masks.refresh()
                has_job = False
                try:
                    with self._launches.following(launch, subject) as refusals:
                        result = await tool.execute(call.args, narrowed)
                    has_job = bool((details := result.details_as(CommandDetails)) and details.job)
                finally:
                    launch.author.is_live = has_job
        finally:
            self._masks.refresh()
        hints = [self._launches.note(launch, subject, refusals, result)]
        if hints[0]:
            on_refusal(hints[0])
        if isinstance(subject, Command):
            missing = [name for name in variables.withheld(os.environ) if name not in granted]
            hints.append(withheld_hint(missing, [part.text for part in subject.script.parts], result.text))
            if has_job and changes_things(subject) and not launch.is_recorded:
                self._recorder.note_gap()
                self._bus.warn_once("Undo does not cover what a background job changes from here on.")
        self.ledger.note_changes(during, may_be_users=call.is_check and not launch.is_recorded)
        self.ledger.note_call(self, call, subject, result, during)
        if not isinstance(subject, File):
            hints.append(self.ledger.stale_reads_note(during, context.has_read))
        result.content = [*result.content, *map(Text, filter(None, hints))]
        return result

    def _narrowed(self, context: ToolContext, call: PendingCall, launch: Launch, spawn: Spawn) -> ToolContext:
        """What the tool itself is handed: whatever it starts, reads, shows or fetches passes the guard."""
        return replace(
            context,
            spawn=partial(spawn, cwd=context.cwd),
            update=lambda so_far: context.update(self._masks.result(so_far)),
            may_read=lambda path: _may_read(path, launch.permissions),
            mask=self._masks.text,
            authorize=lambda hop: self._authorize(replace(call, access=hop), hop, context),
            is_confined=launch.is_confined,
        )

    def _variables(self, permissions: Permissions) -> VariableFilter:
        denied = [rule for rule in permissions.deny if rule.name == "env"]
        passed = self.state.config.settings.pass_env
        return VariableFilter(self._keys, passed, denied, passes_secrets=permissions.mode == "full")

    @asynccontextmanager
    async def _recording(
        self, call: PendingCall, subject: Subject, launch: Launch, context: ToolContext
    ) -> AsyncIterator[None]:
        permissions, command = self._permissions(), subject if isinstance(subject, Command) else None
        pushes = bool(command and command.publishes)
        if not changes_things(subject) or (command and command.confined and permissions.mode == "plan"):
            yield
        elif isinstance(subject, File):
            async with self._recorder.watching(file=subject.real):
                await self._save_file(call, subject.real, launch, context)
                yield
        elif command and launch.is_confined and self._sandbox.is_watched:
            launch.is_recorded = True
            opened = opened_paths(launch.permissions, command, writes=True)
            written = (path for path, right in opened.items() if right == Right.WRITE)
            async with self._recorder.watching(set(written) - set(self._places.local_remotes), pushes):
                yield
        else:
            async with self._scanning.recording(pushes):
                yield

    async def _save_file(self, call: PendingCall, path: str, launch: Launch, context: ToolContext) -> None:
        try:
            await asyncio.to_thread(self._recorder.save_file, path, launch.author)
        except Unsavable as problem:
            question = loss_question(self._places.show(path), problem.cause)
            self._recorder.note_gap()
            if self.mode == "full":
                self._bus.warn_once(f"Undo does not cover this change: {problem.cause}.")
            else:
                await context.interrupt.race(self._asker.require_approval(call, lambda: question))
