"""The one decision for every tool call: allow it, ask, or refuse."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from pi_core.agent.access import Fetches, Opaque
from pi_core.config.modes import Mode
from pi_core.config.places import Places
from pi_core.safety import commands
from pi_core.safety.rules import PermissionRule
from pi_core.safety.shell import SHELLS, WRAPPERS, SimpleCommand
from pi_core.safety.subjects import Command, File, Subject
from pi_core.system.paths import within

PLAN_ONLY = "Plan mode is read-only. Describe the change instead; the user can leave plan mode to make it."
NO_NETWORK = "The user's permissions close the network. Go on without it, and say so in your answer."
RUN_ANYTHING = (*SHELLS, *WRAPPERS, "eval", "source", ".", "python", "python3", "node", "perl", "ruby", "rm")


class Permissions(Struct):
    mode: Mode
    allow: list[PermissionRule]
    deny: list[PermissionRule]
    places: Places
    network: bool = True


class Allow(Struct):
    pass


class Ask(Struct):
    title: str
    note: str
    rules: list[PermissionRule]  # those that would have allowed the call; none if no rule could


class Deny(Struct):
    reason: str  # for the model


Decision = Allow | Ask | Deny


def decide(tool: str, subject: Subject, permissions: Permissions) -> Decision:
    for rule in permissions.deny:
        if rule.matches_tool(tool) or _forbids(rule, subject, permissions.places):
            return Deny(f"The user's rule `{rule}` forbids this. Do not look for a way round it.")
    if permissions.mode == "full":
        return Allow()
    match subject:
        case File(write=True):
            return _decide_write(subject, permissions)
        case File():
            return _decide_read(subject, permissions)
        case Command():
            return _decide_command(subject, permissions)
        case Fetches():
            return _decide_fetch(tool, subject, permissions)
        case Opaque(read_only=True):
            return Allow()
    if permissions.mode == "plan":
        return Deny(PLAN_ONLY)
    if any(rule.matches_tool(tool) for rule in permissions.allow):
        return Allow()
    return Ask(f"Use {tool}?", "its own code runs outside the sandbox", [PermissionRule(tool.lower())])


def _forbids(rule: PermissionRule, subject: Subject, places: Places) -> bool:
    match subject:
        case File(named, real, write) if rule.name == ("write" if write else "read"):
            roots = (places.root, "/")  # so that a bare name is denied outside the project too
            return any(rule.matches_path(path, root) for path in {named, real} for root in roots)
        case File(write=True) if rule.name == "read":  # an edit shows the lines around it
            return _forbids(rule, File(subject.named, subject.real), places) and not rule.is_blanket
        case Fetches() if rule.name == "fetch":
            return rule.matches_host(subject.host)
        case Command() if rule.name == "bash" or (rule.name == "unsandboxed" and subject.unsandboxed):
            texts = [text for part in subject.script.parts for text in (part.text, " ".join(part.core))]
            return any(map(rule.matches_command, texts))
        case Command() if not rule.is_blanket:
            return any(_forbids(rule, file, places) for file in subject.files)
    return False


def _path_rules(file: File, permissions: Permissions) -> list[PermissionRule]:
    names = ("write", "edit") if file.write else ("read",)
    root = permissions.places.root
    return [rule for rule in permissions.allow if rule.name in names and rule.matches_path(file.real, root)]


def _decide_read(file: File, permissions: Permissions) -> Decision:
    places = permissions.places
    if not (places.is_secret(file.real) or (file.named != file.real and places.is_secret(file.named))):
        return Allow()
    if any(not rule.is_blanket for rule in _path_rules(file, permissions)):
        return Allow()
    return Ask(
        f"Read {places.show(file.real)}?",
        "may hold secrets",
        [PermissionRule("read", file.real, literal=True)],
    )


def _decide_write(file: File, permissions: Permissions) -> Decision:
    if permissions.mode == "plan":
        return Deny(PLAN_ONLY)
    places = permissions.places
    if places.is_control(file.real) or places.is_control(file.named):
        concern = "can change what git or pi runs"
    elif places.is_secret(file.real) or places.is_secret(file.named):
        concern = "may hold secrets"
    elif not within(file.real, places.root):
        concern = "outside the project"
    else:
        concern = ""
    if any(not (concern and rule.is_blanket) for rule in _path_rules(file, permissions)):
        return Allow()
    if not concern and permissions.mode == "auto" and not places.holds_home:
        return Allow()
    rule = (
        PermissionRule("write", file.real, literal=True)
        if concern or places.holds_home
        else PermissionRule("write")
    )
    return Ask(f"Edit {places.show(file.real)}?", concern, [rule])


def _decide_fetch(tool: str, fetch: Fetches, permissions: Permissions) -> Decision:
    if permissions.mode == "plan" or not permissions.network:
        return Deny(NO_NETWORK)
    for rule in permissions.allow:
        if rule.matches_tool(tool) or (rule.name == "fetch" and rule.matches_host(fetch.host)):
            return Allow()
    host_rule = PermissionRule("fetch", fetch.host, literal=True)
    return Ask(f"Fetch from {fetch.host}?", "uses the network", [host_rule])


def _decide_command(command: Command, permissions: Permissions) -> Decision:
    mode, places = permissions.mode, permissions.places
    if mode == "plan" and (command.unsandboxed or command.losses):
        return Deny(PLAN_ONLY)
    leaves_sandbox = command.unsandboxed and command.confined
    kind = "unsandboxed" if leaves_sandbox else "bash"
    rules = [rule for rule in permissions.allow if rule.name in (kind, "unsandboxed")]
    asks_each = leaves_sandbox or mode == "ask" or (mode == "auto" and places.holds_home)

    needed: list[PermissionRule | None] = []  # for each part that asks, the rule to allow it, if one can
    if asks_each or not command.confined:
        if not command.script.understood:
            needed.append(None)
        for part in command.script.parts:
            runs_a_program = bool(part.words) and part.words[0] != "cd"
            is_exempt = commands.is_read_only(part) and not (asks_each and runs_a_program)
            if not is_exempt and not _permitted(part, rules, permissions):
                needed.append(_rule_for(part, kind))
    concerns = []
    for concern, allowing in _concerns(command, kind, rules, permissions):
        concerns.append(concern)
        needed += allowing
    if not needed:
        return Allow()

    reach = "in the sandbox" if command.confined and not leaves_sandbox else "can write anywhere"
    if leaves_sandbox:
        concerns.append("undo covers only the project")
    note = " · ".join([f"in {places.show(places.cwd)}", reach, *concerns[: 3 + len(command.variables)]])
    offered = [] if None in needed else [rule for rule in dict.fromkeys(needed) if rule]
    return Ask("Run outside the sandbox?" if leaves_sandbox else "Run this command?", note, offered)


def _concerns(
    command: Command, kind: str, rules: list[PermissionRule], permissions: Permissions
) -> Iterator[tuple[str, Sequence[PermissionRule | None]]]:
    """What asks even inside the sandbox, each with the rules that would allow it."""
    places = permissions.places
    for name in command.variables:
        if not any(rule.name == "env" and rule.matches_variable(name) for rule in permissions.allow):
            yield f"gets the secret {name}", [PermissionRule("env", name, literal=True)]
    for part, effect in command.losses:
        if not any(rule.is_exact and rule.matches_command(part.text) for rule in rules):
            yield f"{effect}, which undo may not restore", [None]
    for part in filter(commands.publishes, command.script.parts):
        if not _permitted(part, rules, permissions):
            yield "publishes your work", [_rule_for(part, kind)]
    for file in command.files:
        if not file.write and isinstance(question := _decide_read(file, permissions), Ask):
            yield f"{places.show(file.real)} {question.note}", question.rules
        elif not command.confined and places.holds_private(file.real):
            yield f"{places.show(file.real)} holds credentials", [None]


def _permitted(part: SimpleCommand, rules: list[PermissionRule], permissions: Permissions) -> bool:
    if part.words or any(rule.is_blanket for rule in rules):
        return any(rule.matches_command(part.text) for rule in rules)
    targets = [File.at(path, write=True) for path in part.paths(part.outputs)]
    known = bool(targets) and not part.computed
    return known and all(isinstance(_decide_write(target, permissions), Allow) for target in targets)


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
