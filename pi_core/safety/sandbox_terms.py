"""Turns the permissions, and what a call was allowed, into terms for the sandbox."""

import os
from collections.abc import Iterator
from functools import lru_cache

from pi_core.config.places import Places, holds_only_certificates
from pi_core.safety import commands
from pi_core.safety.decisions import Permissions
from pi_core.safety.file_policy import is_named_by_rule, is_passage
from pi_core.safety.rules import PermissionRule, path_rule
from pi_core.safety.subjects import Command, File
from pi_core.sandbox.sandbox import Sandbox
from pi_core.sandbox.terms import DeniedPaths, SandboxLimits
from pi_core.system.confinement import Network
from pi_core.system.globs import as_posix_regexes, spelled_path
from pi_core.system.path_table import Right
from pi_core.system.paths import within, within_any
from pi_core.system.spawn import MATCHES_PATTERNS

RIGHTS = {"read": Right.READ, "write": Right.WRITE}


def command_limits(permissions: Permissions) -> SandboxLimits:
    if permissions.mode == "plan":
        return SandboxLimits(writes=False, network="none")
    any_host = any(rule.name == "fetch" and rule.is_blanket for rule in permissions.allow)
    is_open = permissions.network or (permissions.network is None and any_host)
    network: Network = (
        "open" if is_open and all(rule.name != "fetch" for rule in permissions.deny) else "loopback"
    )
    return SandboxLimits(writes=True, network=network)


def _spelled(rules: list[PermissionRule], name: str, permissions: Permissions) -> Iterator[str]:
    """The files and folders that rules spell out. One with wildcards opens what a call names."""
    root, table = permissions.places.root, permissions.layout.table(writes=True)
    for rule in rules:
        if rule.name == name and rule.literal:
            yield rule.pattern
        elif rule.name == name and (path := spelled_path(rule.pattern, root)):
            # Where commands can write, they could have put a link.
            named = os.path.normpath(os.path.join(root, os.path.expanduser(rule.pattern)))
            if path == named or table.right(named) < Right.WRITE:
                yield path_rule(name, path).pattern


def opened_paths(permissions: Permissions, command: Command | None, writes: bool) -> dict[str, Right]:
    """For a call that has been allowed, and whose own needs are among the rules."""
    opened: dict[str, Right] = {}
    needs = command.needs if command else []
    for name, right in RIGHTS.items():
        asked = {need.pattern for need in needs if need.name == name}
        paths = (
            path
            for path in _spelled(permissions.allow, name, permissions)
            if path in asked or os.path.exists(path)
        )
        opened |= dict.fromkeys(paths, right if writes else Right.READ)
    if command:
        named = (file.real for file in command.files if not file.write)
        table = permissions.layout.table(writes)
        opened = {
            path_rule("read", path).pattern: Right.READ
            for path in named
            if table.right(path) == Right.NONE and not is_passage(path, permissions)
        } | opened
    if command and writes:
        places = permissions.places
        beside = (path for part in command.script.parts if (path := commands.new_worktree(part)))
        opened |= {f"{path}/": Right.WRITE for path in beside if _suits_a_worktree(path, places)}
        opened |= dict.fromkeys(places.local_remotes if command.publishes else (), Right.WRITE)
    return opened


def _suits_a_worktree(path: str, places: Places) -> bool:
    """A new folder near the project, where no program looks for settings or for something to run."""
    near = os.path.dirname(places.root)
    first, *rest = path.removeprefix(near).strip("/").split("/")
    is_plain = not any(name.startswith(".") or name == "bin" for name in (first, *rest))
    is_new = not os.path.lexists(f"{near}/{first}" if near == places.home else path)
    return within(path, near) and is_plain and is_new and not within_any(path, os.get_exec_path())


def opened_sockets(permissions: Permissions) -> list[str]:
    return [os.path.normpath(path) for path in _spelled(permissions.allow, "socket", permissions)]


def may_steer_git(permissions: Permissions, path: str) -> bool:
    return is_named_by_rule(File(path, path, write=True), permissions)


def path_denials(permissions: Permissions) -> list[PermissionRule]:
    """A bare `read` or `write` names a tool, and binds no command."""
    return [rule for rule in permissions.deny if rule.name in RIGHTS and not rule.is_blanket]


def unenforced(command: Command, permissions: Permissions, sandbox: Sandbox) -> str:
    """Why the command must ask on this machine, whose sandbox could not hold it to the policy."""
    if sandbox.is_watched or MATCHES_PATTERNS:
        return ""
    if path_denials(permissions):
        return "the sandbox here cannot enforce your deny rules"
    changed = (
        os.path.realpath(path) for part in command.script.parts for path in commands.attributes_changed(part)
    )
    if any(os.path.exists(path) and sandbox.paths(writes=True).right(path) < Right.WRITE for path in changed):
        return "changes a file's mode or times outside the project"
    return ""


def denied_paths(permissions: Permissions) -> DeniedPaths | None:
    if not (rules := path_denials(permissions)):
        return None
    folders = permissions.places.folders()

    @lru_cache(4096)
    def rule_against(path: str, changes: bool) -> str | None:
        for rule in rules:
            if (changes or rule.name == "read") and any(rule.matches_path(path, root) for root in folders):
                # Nobody who denies `*.pem` means the authorities that pip trusts.
                return None if not changes and holds_only_certificates(path) else str(rule)
        return None

    def regexes(names: tuple[str, ...]) -> list[str]:
        globs = [rule.pattern for rule in rules if rule.name in names]
        return [regex for glob in globs for root in folders for regex in as_posix_regexes(glob, root)]

    return DeniedPaths(rule_against, regexes(("read",)), regexes(("read", "write")))
