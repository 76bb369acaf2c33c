"""What the user and the model are told when permissions get in the way."""

import re

from pi_core.config.places import Places
from pi_core.safety.decisions import Ask
from pi_core.safety.rules import PermissionRule
from pi_core.sandbox.refusals import Refusal
from pi_core.sandbox.terms import SandboxLimits

BLOCKED = r"[Pp]ermission denied|[Oo]peration not permitted|Read-only file system|EACCES|EPERM"
OFFLINE = r"resolve host|name resolution|EAI_AGAIN|ENOTFOUND|t connect to"
NO_SUDO = r"no new privileges|must be setuid|effective uid is not 0"
REMEDIES = {"rule": "with such rules in `allow`", "unsandboxed": "with unsandboxed: true"}
MAX_NAMED_REFUSALS = 6
MAX_RULE_CHARACTERS = 120
UNANSWERED = (
    "Not done: this needs the user's approval ({}), and nobody is there to give it. "
    "Go on without it, and say so in your answer."
)


def describe(rules: list[PermissionRule], places: Places) -> str | None:
    """What a yes for the session would allow, if that can be said briefly."""
    phrases = []
    for rule in rules:
        match rule.name:
            case "bash" | "unsandboxed":
                phrases.append(f"`{rule.pattern if rule.literal else rule.pattern.removesuffix(' *')}`")
            case "write" if rule.is_blanket:
                phrases.append("edits in the project")
            case "read" | "write":
                verb = "reading" if rule.name == "read" else "editing"
                phrases.append(f"{verb} {_shown(rule.pattern, places)}")
            case "socket":
                phrases.append(f"using {_shown(rule.pattern, places)}")
            case "ssh":
                phrases.append(f"SSH to {rule.pattern}")
            case "env":
                phrases.append(f"passing {rule.pattern}")
            case "fetch":
                phrases.append("any host" if rule.is_blanket else rule.pattern)
            case _:
                phrases.append(rule.name)
    text = ", ".join(phrases)
    return text if 0 < len(text) <= MAX_RULE_CHARACTERS else None


def _shown(path: str, places: Places) -> str:
    return places.show(path.rstrip("/") or "/").rstrip("/") + "/" * path.endswith("/")


def unanswered_notice(question: Ask, places: Places) -> str:
    note = f" ({question.note})" if question.note else ""
    rules = " and ".join(f'"{rule}"' for rule in question.rules) if describe(question.rules, places) else ""
    setting = f"add {rules} to permissions.allow in settings.json, or " if rules else ""
    fix = f"To allow it, {setting}give pi full access."
    return f'Refused, as nobody can answer "{question.title}"{note}. {fix}'


def sandbox_summary(network: bool | None, added: list[str]) -> str:
    """For the system prompt."""
    hosts = {None: "loopback, git remotes and package managers; other hosts ask", False: "only loopback"}
    also = f" The project includes {', '.join(added)}." if added else ""
    return (
        "Sandbox: you can write the project, temp folders and tool caches, and use "
        f"{hosts.get(network, 'the network')}. The rest of home is closed.{also}"
    )


def refusals_note(refusals: list[Refusal]) -> str:
    shown = sorted(refusals, key=lambda refusal: refusal.is_routine)[:MAX_NAMED_REFUSALS]
    more = f", and {len(refusals) - len(shown)} or more others" if len(refusals) > len(shown) else ""
    ways = [way for remedy, way in REMEDIES.items() if any(each.remedy == remedy for each in shown)]
    advice = f"If the task needs it, run it again {', or else '.join(ways)}." if ways else "Go on without it."
    return f"[The sandbox refused: {'; '.join(each.text for each in shown)}{more}. {advice}]"


def blocked_hint(commands: list[str], output: str, limits: SandboxLimits, is_watched: bool) -> str | None:
    """For refusals that pi cannot see: a guess from the command's output."""
    sees_all = is_watched and limits.writes
    signs = set(re.findall(NO_SUDO if sees_all else f"{NO_SUDO}|{BLOCKED}|{OFFLINE}", output))
    if all(any(sign in command for command in commands) for sign in signs):  # it may have searched for them
        return None
    if not limits.writes:
        return "[Plan mode's sandbox may have blocked this: commands cannot change files or use the network.]"
    if sees_all:
        return "[The sandbox lets no command gain rights. If the task needs it, use unsandboxed: true.]"
    return (
        "[The sandbox may have blocked this. If the task needs more, run it again with `allow`, or else "
        "unsandboxed: true. A program that ignores the proxy, or uses a server of its own, needs fetch(*).]"
    )


def withheld_hint(withheld: list[str], commands: list[str], output: str) -> str | None:
    """A note for the model, if a command or its output speaks of a variable that the command did not get."""
    text = "\n".join([*commands, output]) if withheld else ""
    if names := [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", text)]:
        return f"[Withheld as secret: {', '.join(names)}. If the task needs one, put env(NAME) in `allow`.]"
    return None
