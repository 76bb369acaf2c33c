"""The one decision for every tool call: allow it, ask, or refuse."""

from pi_core.agent.access import Fetches, Opaque, Searches
from pi_core.config.places import Places
from pi_core.safety.command_policy import covers, decide_command
from pi_core.safety.decisions import NO_NETWORK, PLAN_ONLY, Allow, Ask, Decision, Deny, Permissions
from pi_core.safety.file_policy import decide_read, decide_write
from pi_core.safety.rules import PermissionRule
from pi_core.safety.subjects import Command, File, Subject
from pi_core.system.hosts import is_loopback


def decide(tool: str, subject: Subject, permissions: Permissions) -> Decision:
    for rule in permissions.deny:
        if rule.matches_tool(tool) or _forbids(rule, subject, permissions.places):
            return Deny(f"The user's rule `{rule}` forbids this. Do not look for a way round it.")
    if _needs_closed_network(subject, permissions):
        return Deny(NO_NETWORK)
    if permissions.mode == "full":
        return Allow()
    match subject:
        case File(write=True):
            return decide_write(subject, permissions)
        case File():
            return decide_read(subject, permissions)
        case Command():
            return decide_command(subject, permissions)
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
        case Searches() if rule.name == "fetch":
            return rule.is_blanket
        case Command() if rule.name == "bash" or (rule.name == "unsandboxed" and subject.unsandboxed):
            texts = [text for part in subject.script.parts for text in (part.text, " ".join(part.core))]
            return any(map(rule.matches_command, texts))
        case Command() if any(
            need.name == rule.name and covers(rule, need, places) for need in subject.needs
        ):
            return True
        case Command() if not rule.is_blanket:
            return any(_forbids(rule, file, places) for file in subject.files)
    return False


def _needs_closed_network(subject: Subject, permissions: Permissions) -> bool:
    """pi makes these requests itself, so `network: false` can bind them in a mode without a sandbox too."""
    if not isinstance(subject, Fetches | Searches):
        return False
    is_local = isinstance(subject, Fetches) and is_loopback(subject.host)
    return permissions.network is False and not is_local


def _decide_fetch(tool: str, fetch: Fetches, permissions: Permissions) -> Decision:
    if permissions.network or is_loopback(fetch.host):
        return Allow()
    for rule in permissions.allow:
        if rule.matches_tool(tool) or (rule.name == "fetch" and rule.matches_host(fetch.host)):
            return Allow()
    host_rule = PermissionRule("fetch", fetch.host, literal=True)
    return Ask(f"Fetch from {fetch.host}?", "uses the network", [host_rule])
