"""What the user and the model are told when permissions get in the way."""

import re

from pi_core.safety.policy import Ask
from pi_core.safety.rules import PermissionRule
from pi_core.sandbox.sandbox import SandboxLimits

BLOCKED = r"[Pp]ermission denied|[Oo]peration not permitted|Read-only file system|EACCES|EPERM"
OFFLINE = r"resolve host|name resolution|EAI_AGAIN|ENOTFOUND|t connect to"
MAX_RULE_CHARACTERS = 120
UNANSWERED = (
    "Not done: this needs the user's approval ({}), and nobody is there to give it. "
    "Go on without it, and say so in your answer."
)


def describe(rules: list[PermissionRule]) -> str | None:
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
                phrases.append(f"{verb} {rule.pattern.rpartition('/')[2]}")
            case "env":
                phrases.append(f"passing {rule.pattern}")
            case "fetch":
                phrases.append(rule.pattern)
            case _:
                phrases.append(rule.name)
    text = ", ".join(phrases)
    return text if 0 < len(text) <= MAX_RULE_CHARACTERS else None


def unanswered_notice(question: Ask) -> str:
    note = f" ({question.note})" if question.note else ""
    rules = " and ".join(f'"{rule}"' for rule in question.rules) if describe(question.rules) else ""
    setting = f"add {rules} to permissions.allow in settings.json, or " if rules else ""
    fix = f"To allow it, {setting}give pi full access."
    return f'Refused, as nobody can answer "{question.title}"{note}. {fix}'


def blocked_hint(commands: list[str], output: str, limits: SandboxLimits) -> str | None:
    """A note for the model, if a sandboxed command's output looks like the sandbox's doing."""
    signs = set(re.findall(BLOCKED if limits.network else f"{BLOCKED}|{OFFLINE}", output))
    if all(any(sign in command for command in commands) for sign in signs):  # it may have searched for them
        return None
    if not limits.writes:
        return "[Plan mode's sandbox may have blocked this: commands cannot change files or use the network.]"
    return (
        "[The sandbox may have blocked this: commands can write only to the project, $TMPDIR and "
        "package caches, and cannot read credentials or reach other programs' processes and sockets"
        f"{'' if limits.network else ', or the network'}. "
        "If the task needs more, run it again with unsandboxed: true, which asks the user.]"
    )


def withheld_hint(withheld: list[str], commands: list[str], output: str) -> str | None:
    """A note for the model, if a command or its output speaks of a variable that the command did not get."""
    text = "\n".join([*commands, output]) if withheld else ""
    if names := [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", text)]:
        return f"[Withheld as secret: {', '.join(names)}. If the task needs one, name it in `secrets`.]"
    return None
