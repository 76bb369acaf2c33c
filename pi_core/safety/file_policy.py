"""Whether a file may be read or changed."""

import os

from pi_core.safety.decisions import PLAN_ONLY, Allow, Ask, Decision, Deny, Permissions
from pi_core.safety.rules import PermissionRule, path_rule
from pi_core.safety.subjects import File
from pi_core.system.path_table import parents

OUTSIDE = "outside the project"


def is_named_by_rule(file: File, permissions: Permissions) -> bool:
    """A yes for a folder is none for the secrets in it, or for what git runs from it."""
    places = permissions.places
    checks = (places.is_secret, places.is_control) if file.write else (places.is_secret,)
    for rule in permissions.allow:
        applies = rule.name == ("write" if file.write else "read") or (rule.literal and rule.name == "write")
        if applies and not rule.is_blanket and rule.matches_path(file.real, places.root):
            folder = rule.pattern.rstrip("/")
            if not (rule.literal and any(check(file.real) and not check(folder) for check in checks)):
                return True
    return False


def is_passage(path: str, permissions: Permissions) -> bool:
    layout = permissions.layout
    return layout.is_closed(path) and path in layout.table(writes=False).passages


def decide_read(file: File, permissions: Permissions) -> Decision:
    places = permissions.places
    is_secret = places.is_secret(file.real) or (file.named != file.real and places.is_secret(file.named))
    if not (is_secret or permissions.layout.is_closed(file.real)) or is_named_by_rule(file, permissions):
        return Allow()
    title = f"Read {places.show(file.real)}?"
    if is_secret:
        return Ask(title, "may hold secrets", [path_rule("read", file.real)])
    # Whoever looks into another repository will want more than one file of it.
    closed = (folder for folder in parents(file.real) if not is_passage(folder, permissions))
    repositories = (
        each for each in closed if permissions.layout.is_closed(each) and os.path.exists(f"{each}/.git")
    )
    return Ask(title, OUTSIDE, [path_rule("read", next(repositories, file.real))])


def decide_write(file: File, permissions: Permissions) -> Decision:
    if permissions.mode == "plan":
        return Deny(PLAN_ONLY)
    places = permissions.places
    if places.is_control(file.real) or places.is_control(file.named):
        concern = "can change what git or pi runs"
    elif places.is_secret(file.real) or places.is_secret(file.named):
        concern = "may hold secrets"
    elif not places.in_project(file.real):
        concern = OUTSIDE
    else:
        concern = ""
    is_blanket = any(rule.name in ("write", "edit") and rule.is_blanket for rule in permissions.allow)
    if is_named_by_rule(file, permissions) or (is_blanket and not concern):
        return Allow()
    if not concern and permissions.mode == "auto" and not places.holds_home:
        return Allow()
    rule = (
        PermissionRule("write", file.real, literal=True)
        if concern or places.holds_home
        else PermissionRule("write")
    )
    return Ask(f"Edit {places.show(file.real)}?", concern, [rule])
