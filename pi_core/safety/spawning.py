"""How a call's processes start: in a sandbox that fits what the call declared, whatever its tool."""

import asyncio
import os
import subprocess
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from pi_core.agent.access import Fetches, Opaque, Runs
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.tool import Spawn, ToolError
from pi_core.safety import commands
from pi_core.safety import sandbox_terms as terms
from pi_core.safety.asking import Asker, PendingCall, Refused, Unanswered
from pi_core.safety.decisions import Allow, Ask, Decision, Permissions
from pi_core.safety.network_gate import NetworkGate
from pi_core.safety.policy import decide
from pi_core.safety.rules import PermissionRule, path_rule
from pi_core.safety.shell import SimpleCommand
from pi_core.safety.subjects import Command, File, Subject
from pi_core.sandbox.enclosure import Enclosure
from pi_core.sandbox.git_guard import is_checkout
from pi_core.sandbox.refusals import Refusal, Refusals
from pi_core.sandbox.sandbox import Sandbox
from pi_core.sandbox.terms import SandboxLimits, Terms
from pi_core.system.path_table import Right
from pi_core.system.paths import within
from pi_core.system.watcher import FileCall
from pi_core.undo.recorder import Recorder
from pi_core.undo.tracker import Author, Unsavable

UNSEEN = "A process that pi may not look into changed files, which stay as they are."


def with_call(permissions: Permissions, subject: Subject) -> Permissions:
    """Once a call is allowed, what it declared is allowed to it."""
    rules: list[PermissionRule] = []
    match subject:
        case Command():
            rules = subject.needs
        case File(write=False):
            rules = [path_rule("read", subject.real)]
        case Fetches():
            rules = [PermissionRule("fetch", subject.host, literal=True)]
    return replace(permissions, allow=permissions.allow + rules)


class Launch:
    """Starts the processes of one call that has been allowed."""

    def __init__(
        self,
        call: PendingCall,
        subject: Subject,
        permissions: Callable[[], Permissions],
        sandbox: Sandbox,
        asker: Asker,
        recorder: Recorder,
        named_hosts: Container[str],
        unconfined: Spawn,
    ) -> None:
        self._call, self._subject = call, subject
        self._permissions: Callable[[], Permissions] = lambda: with_call(permissions(), subject)
        self._sandbox, self._asker, self._unconfined = sandbox, asker, unconfined
        self._recorder, self._loop = recorder, asyncio.get_running_loop()
        self._accepts_loss: bool | None = None
        self._command = subject if isinstance(subject, Command) else None
        self._refusals = Refusals()
        self._named_hosts = named_hosts
        self._returned = Interrupt()
        self.reports_reads = False
        self.author = Author()
        self.is_recorded = False  # by its calls to the system
        self.enclosure: Enclosure | None = None
        self.is_confined = permissions().mode != "full" and (not self._command or self._command.runs_confined)
        # Any other call was allowed one file, one host or a look, and undo has saved no more than that.
        self.has_free_hand = bool(self._command) or (isinstance(subject, Opaque) and not subject.read_only)

    @cached_property
    def permissions(self) -> Permissions:
        """As they were when first asked for."""
        return self._permissions()

    def spawn(self, args: Any, **options: Any) -> "subprocess.Popen[bytes]":
        if not self.is_confined:
            return self._unconfined(args, **options)
        permissions = self._permissions()
        limits = terms.command_limits(permissions)
        if not self.has_free_hand:
            limits = SandboxLimits(False, "none" if isinstance(self._subject, File) else limits.network)
        problem = self._sandbox.problem(limits)
        if problem is None:
            self.enclosure = self.enclosure or Enclosure(self._sandbox, self._terms(permissions, limits))
            return self.enclosure.spawn(args, **options)
        if self.has_free_hand or _is_known_to_only_read(args, options):
            return self._unconfined(args, **options)
        raise ToolError(f"This tool cannot start a process, as there is no sandbox: {problem}.")

    def end(self) -> None:
        """The call has returned, so nobody is asked for its processes any more."""
        self._returned.set()

    def _terms(self, permissions: Permissions, limits: SandboxLimits) -> Terms:
        subject = self._subject
        opened = terms.opened_paths(permissions, self._command, limits.writes)
        if isinstance(subject, File) and subject.write:
            opened[subject.real] = Right.WRITE
        elif isinstance(subject, File):
            opened |= dict.fromkeys(_hidden_yet_allowed(subject, permissions), Right.READ)
        gate = NetworkGate(
            self._permissions, self._command, self._refusals, self._ask_from_thread, self._named_hosts
        )
        return Terms(
            limits=limits,
            refusals=self._refusals,
            opened=opened,
            sockets=terms.opened_sockets(permissions),
            gate=None if limits.network == "none" else gate,
            denied=terms.denied_paths(permissions),
            reports_reads=self.reports_reads,
            only_checks_out=self._command is not None
            and all(
                commands.is_read_only(part) or is_checkout(part.core) for part in self._command.script.parts
            ),
            before_change=self._before_change,
            on_unseen_change=lambda: self._recorder.note(UNSEEN),
            may_steer_git=partial(terms.may_steer_git, permissions),
        )

    def _before_change(self, call: FileCall) -> bool:
        """On a watcher's thread. One answer holds for the whole call."""
        if self.is_recorded:
            try:
                self._recorder.before_change(call, self.author)
            except Unsavable as problem:
                name = self._permissions().places.show(problem.path)
                if self._accepts_loss is None:
                    asking = self._ask_from_thread(partial(loss_question, name, problem.cause))
                    self._accepts_loss = asking.result() is None
                if not self._accepts_loss:
                    self._refusals.add(
                        Refusal(f"changing {name}, which undo cannot save ({problem.cause})", "none")
                    )
                    return False
                self._recorder.note(f"{name} could not be saved, so it stays as it is.")
        return True

    def _ask_from_thread(self, decide_now: Callable[[], Decision]) -> Future[str | None]:
        return asyncio.run_coroutine_threadsafe(self._ask(decide_now), self._loop)

    async def _ask(self, decide_now: Callable[[], Decision]) -> str | None:
        """While a process waits. `None` is a yes, a text a no, and an empty one no answer."""
        access = self._call.access
        if self._returned.is_set() or (isinstance(access, Runs) and access.background):
            return ""
        try:
            await self._returned.race(self._asker.require_approval(self._call, decide_now))
        except Interrupted:
            return ""
        except Unanswered:
            return "nobody is there to approve it"
        except Refused as refusal:
            return str(refusal).rstrip(".")
        return None


def loss_question(name: str, cause: str) -> Ask:
    return Ask(f"Change {name} for good?", f"undo cannot save it: {cause}", [])


def _is_known_to_only_read(args: Any, options: dict[str, Any]) -> bool:
    """By the same table as a command where there is no sandbox."""
    if not isinstance(args, list | tuple) or options.get("shell") or options.get("executable"):
        return False
    program, *arguments = map(os.fsdecode, args)
    return commands.is_read_only(SimpleCommand([os.path.basename(program), *arguments], "."))


def _hidden_yet_allowed(read: File, permissions: Permissions) -> Iterator[str]:
    """What the sandbox would hide in a folder, though a rule lets this call read it."""
    if any(rule.name == "read" and not rule.literal for rule in permissions.allow):
        for store in permissions.places.private:
            if within(store, read.real) or within(read.real, store):
                below = (os.path.join(folder, name) for folder, _, names in os.walk(store) for name in names)
                files = filter(os.path.isfile, [store, *below])
                yield from (
                    file for file in files if isinstance(decide("", File.at(file), permissions), Allow)
                )
