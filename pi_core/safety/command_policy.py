"""Whether a command may run, with what it asks for."""

import os
import re
from collections.abc import Iterator, Sequence

from pi_core.config.places import Places
from pi_core.safety import commands
from pi_core.safety.decisions import NO_NETWORK, PLAN_ONLY, Allow, Ask, Decision, Deny, Permissions
from pi_core.safety.file_policy import OUTSIDE, decide_read, decide_write, is_named_by_rule, is_passage
from pi_core.safety.rules import PermissionRule
from pi_core.safety.shell import SHELLS, WRAPPERS, SimpleCommand
from pi_core.safety.subjects import Command, File
from pi_core.system.hosts import is_loopback

GIT_SETTINGS = ("hooks", "config")  # a git folder can have any name
RUN_ANYTHING = (*SHELLS, *WRAPPERS, "eval", "source", ".", "python", "python3", "node", "perl", "ruby", "rm")


def decide_command(command: Command, permissions: Permissions) -> Decision:
    mode, places = permissions.mode, permissions.places
    kinds = {need.name for need in command.needs}
    if mode == "plan" and (command.unsandboxed or command.losses or kinds - {"read", "env"}):
        return Deny(PLAN_ONLY)
    if "fetch" in kinds and permissions.network is False:
        return Deny(NO_NETWORK)
    leaves_sandbox = command.unsandboxed and command.confined
    kind = "unsandboxed" if leaves_sandbox else "bash"
    rules = [rule for rule in permissions.allow if rule.name in (kind, "unsandboxed")]
    asks_each = leaves_sandbox or mode == "ask" or (mode == "auto" and places.holds_home)
    asks_each |= bool(command.unenforced)

    needed: list[PermissionRule | None] = []  # for each part that asks, the rule to allow it, if one can
    if asks_each or not command.confined:
        if not command.script.understood:
            needed.append(None)
        for part in command.script.parts:
            runs_a_program = bool(part.words) and part.words[0] != "cd"
            is_exempt = commands.is_read_only(part) and not (asks_each and runs_a_program)
            if not is_exempt and not _permitted(part, rules, permissions):
                needed.append(_rule_for(part, kind))
    concerns = [command.unenforced] if needed and command.unenforced else []
    # If only what it asks for stands in the way, the question names just that.
    lacking = [need for need in command.needs if not _is_granted(need, permissions)]
    for concern, allowing in _concerns(command, kind, rules, permissions):
        concerns.append(concern)
        needed += allowing
    wishes = [describe_need(need, places) for need in lacking]
    if lacking and not needed:
        secret = any(need.name in ("read", "write") and places.is_secret(need.pattern) for need in lacking)
        note = f"in {places.show(places.cwd)} · in the sandbox" + " · may hold secrets" * secret
        return Ask(f"Let this command {' and '.join(wishes)}?", note, lacking)
    if not needed:
        return Allow()

    reach = "in the sandbox" if command.confined and not leaves_sandbox else "can write anywhere"
    if leaves_sandbox:
        concerns.append("undo covers only the project")
    note = " · ".join(
        [f"in {places.show(places.cwd)}", reach, *concerns[:3], *(f"may {wish}" for wish in wishes)]
    )
    offered = [] if None in needed else [rule for rule in dict.fromkeys([*needed, *lacking]) if rule]
    return Ask("Run outside the sandbox?" if leaves_sandbox else "Run this command?", note, offered)


def _concerns(
    command: Command, kind: str, rules: list[PermissionRule], permissions: Permissions
) -> Iterator[tuple[str, Sequence[PermissionRule | None]]]:
    """What asks even inside the sandbox, each with the rules that would allow it."""
    places = permissions.places
    for part, effect in command.losses:
        if not any(rule.is_exact and rule.matches_command(part.text) for rule in rules):
            yield f"{effect}, which undo may not restore", [None]
    for part in filter(commands.publishes, command.script.parts):
        if not _permitted(part, rules, permissions):
            yield "publishes your work", [_rule_for(part, kind)]
    for file in command.files:
        is_asked_for = any(
            need.name == "read" and need.pattern.rstrip("/") == file.real for need in command.needs
        )
        question = Allow() if file.write or is_asked_for else decide_read(file, permissions)
        # A folder above the project may be a mere word, and the sandbox hides what is closed in it.
        is_harmless = command.unsandboxed or (command.confined and is_passage(file.real, permissions))
        if isinstance(question, Ask) and not (is_harmless and question.note == OUTSIDE):
            verb = "is " if question.note == OUTSIDE else ""
            yield f"{places.show(file.real)} {verb}{question.note}", question.rules
        elif not command.confined and places.holds_private(file.real):
            yield f"{places.show(file.real)} holds credentials", [None]


def _permitted(part: SimpleCommand, rules: list[PermissionRule], permissions: Permissions) -> bool:
    if part.words or any(rule.is_blanket for rule in rules):
        return any(rule.matches_command(part.text) for rule in rules)
    targets = [File.at(path, write=True) for path in part.paths(part.outputs)]
    known = bool(targets) and not part.computed
    return known and all(isinstance(decide_write(target, permissions), Allow) for target in targets)


def _rule_for(part: SimpleCommand, kind: str) -> PermissionRule | None:
    """The rule to offer: `pipx install *` for `pipx install ruff`, but never `python *`."""
    if not part.words:
        return None
    program, *arguments = part.words
    if program not in RUN_ANYTHING and re.fullmatch(r"[\w./-]+", program):
        if arguments and re.fullmatch(r"[a-z][a-z-]*", arguments[0]):
            return PermissionRule(kind, f"{program} {arguments[0]} *")
        if kind == "bash" and program != "git":
            return PermissionRule(kind, f"{program} *")
    return None if part.computed else PermissionRule(kind, part.text, literal=True)


def covers(rule: PermissionRule, need: PermissionRule, places: Places) -> bool:
    if need.name in ("read", "write", "socket"):
        return rule.matches_path(need.pattern.rstrip("/") or "/", places.root)
    return rule.matches_host(need.pattern) if need.name == "fetch" else rule.matches_name(need.pattern)


def _is_granted(need: PermissionRule, permissions: Permissions) -> bool:
    if need.name in ("read", "write"):
        file = File.at(need.pattern, write=need.name == "write")
        if file.write and os.path.basename(file.real) in GIT_SETTINGS:
            return is_named_by_rule(file, permissions)
        return isinstance((decide_write if file.write else decide_read)(file, permissions), Allow)
    if need.name == "fetch" and (permissions.network or is_loopback(need.pattern)):
        return True
    return any(
        rule.name == need.name and covers(rule, need, permissions.places) for rule in permissions.allow
    )


def describe_need(need: PermissionRule, places: Places) -> str:
    if need.name in ("fetch", "env"):
        host = "any host" if need.pattern == "*" else need.pattern
        return f"connect to {host}" if need.name == "fetch" else f"have the secret {need.pattern}"
    verb = {"read": "read", "write": "change", "socket": "use the socket"}[need.name]
    return f"{verb} {places.show(need.pattern.rstrip('/') or '/')}{'/' * need.pattern.endswith('/')}"
