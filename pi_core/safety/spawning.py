"""How a call's processes start: in a sandbox that fits what the call declared, whatever its tool."""

import os
import subprocess
from collections.abc import Iterator
from typing import Any

from pi_core.agent.access import Fetches
from pi_core.agent.tool import Spawn, ToolError
from pi_core.safety.policy import Allow, Permissions, decide
from pi_core.safety.subjects import Command, File, Subject, changes_things
from pi_core.sandbox.sandbox import Sandbox, SandboxLimits
from pi_core.system.paths import within


def command_limits(permissions: Permissions) -> SandboxLimits:
    is_planning = permissions.mode == "plan"
    return SandboxLimits(writes=not is_planning, network=permissions.network and not is_planning)


def spawner_for(subject: Subject, permissions: Permissions, sandbox: Sandbox, unconfined: Spawn) -> Spawn:
    """For a call that has been allowed. Most start no process, so nothing is prepared until one does."""
    if permissions.mode == "full" or (isinstance(subject, Command) and not subject.runs_confined):
        return unconfined

    def spawn(*args: Any, **options: Any) -> "subprocess.Popen[bytes]":
        return (_confined(subject, permissions, sandbox) or unconfined)(*args, **options)

    return spawn


def _confined(subject: Subject, permissions: Permissions, sandbox: Sandbox) -> Spawn | None:
    limits = command_limits(permissions)
    if not isinstance(subject, Command) and not changes_things(subject):
        limits = SandboxLimits(
            writes=False, network=limits.network
        )  # nobody was asked, and undo is not looking
    if problem := sandbox.problem(limits):
        if isinstance(subject, Fetches) or (isinstance(subject, File) and subject.write):
            # What was allowed is one host or one file. Other calls were allowed whole, or only read.
            raise ToolError(f"This tool cannot start a process, as there is no sandbox: {problem}.")
        return None
    if isinstance(subject, File) and subject.write:
        return sandbox.spawner(limits, writable=[subject.real])
    if isinstance(subject, File):
        return sandbox.spawner(limits, readable=list(_hidden_yet_allowed(subject, permissions)))
    return sandbox.spawner(limits)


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
