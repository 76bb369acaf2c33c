"""How a call's processes start: in a sandbox that fits what the call declared, whatever its tool."""

import os
import subprocess
from collections.abc import Iterator
from typing import Any

from pi_core.agent.access import Opaque
from pi_core.agent.tool import Spawn, ToolError
from pi_core.safety.commands import is_read_only
from pi_core.safety.policy import Allow, Permissions, decide
from pi_core.safety.shell import SimpleCommand
from pi_core.safety.subjects import Command, File, Subject
from pi_core.sandbox.sandbox import Sandbox, SandboxLimits
from pi_core.system.paths import within


def command_limits(permissions: Permissions) -> SandboxLimits:
    is_planning = permissions.mode == "plan"
    return SandboxLimits(writes=not is_planning, network=permissions.network and not is_planning)


def spawner_for(subject: Subject, permissions: Permissions, sandbox: Sandbox, unconfined: Spawn) -> Spawn:
    """For a call that has been allowed. Most start no process, so nothing is prepared until one does."""
    if permissions.mode == "full" or (isinstance(subject, Command) and not subject.runs_confined):
        return unconfined
    # Any other call was allowed one file, one host or a look, and undo has saved no more than that.
    has_free_hand = isinstance(subject, Command) or (isinstance(subject, Opaque) and not subject.read_only)
    limits = command_limits(permissions)
    if not has_free_hand:
        limits = SandboxLimits(writes=False, network=limits.network)

    def spawn(args: Any, **options: Any) -> "subprocess.Popen[bytes]":
        problem = sandbox.problem(limits)
        if problem is None:
            return _confined(subject, permissions, sandbox, limits)(args, **options)
        if has_free_hand or _is_known_to_only_read(args, options):
            return unconfined(args, **options)
        raise ToolError(f"This tool cannot start a process, as there is no sandbox: {problem}.")

    return spawn


def _confined(subject: Subject, permissions: Permissions, sandbox: Sandbox, limits: SandboxLimits) -> Spawn:
    match subject:
        case File(write=True):
            return sandbox.spawner(limits, writable=[subject.real])
        case File():
            return sandbox.spawner(limits, readable=list(_hidden_yet_allowed(subject, permissions)))
    return sandbox.spawner(limits)


def _is_known_to_only_read(args: Any, options: dict[str, Any]) -> bool:
    """By the same table as a command where there is no sandbox."""
    if not isinstance(args, list | tuple) or options.get("shell") or options.get("executable"):
        return False
    program, *arguments = map(os.fsdecode, args)
    return is_read_only(SimpleCommand([os.path.basename(program), *arguments], "."))


def _hidden_yet_allowed(read: File, permissions: Permissions) -> Iterator[str]:
    """What the sandbox would hide, though the user has let this call read it: by a yes, or by a rule."""
    if os.path.isfile(read.real):
        yield read.real
    elif any(rule.name == "read" for rule in permissions.allow):
        for store in permissions.places.private:
            if within(store, read.real) or within(read.real, store):
                below = (os.path.join(folder, name) for folder, _, names in os.walk(store) for name in names)
                files = filter(os.path.isfile, [store, *below])
                yield from (
                    file for file in files if isinstance(decide("", File.at(file), permissions), Allow)
                )
