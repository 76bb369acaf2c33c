"""`pi undo` and `pi redo`."""

import sys
from pathlib import Path

from pi_cli.render.plain import abridged, counted, one_line, reveal
from pi_core.errors import UsageError
from pi_core.undo.checkpoints import Checkpoints
from pi_core.undo.plan import RestorePlan


def undo(paths: list[str], yes: bool, force: bool) -> int:
    checkpoints = Checkpoints(Path.cwd())
    return _carry_out("undo", checkpoints, checkpoints.plan_undo(paths, force), yes, paths)


def redo(paths: list[str], yes: bool, force: bool) -> int:
    checkpoints = Checkpoints(Path.cwd())
    return _carry_out("redo", checkpoints, checkpoints.plan_redo(paths, force), yes, paths)


def _carry_out(
    verb: str, checkpoints: Checkpoints, plan: RestorePlan | None, yes: bool, paths: list[str]
) -> int:
    if plan is None:
        print(f"Nothing to {verb} in {reveal(', '.join(paths)) or 'this project'}.", file=sys.stderr)
        return 1
    print(_preview(verb, plan, with_diff=not yes), flush=True)
    if not yes and not _confirmed(verb):
        print("Nothing was changed.", file=sys.stderr)
        return 1
    checkpoints.apply(plan)
    opposite = "redo" if verb == "undo" and not plan.forced else "undo"
    git, way_back = (
        " and git's state" * bool(plan.git),
        f" `pi {opposite}` takes this back." * plan.changes_anything,
    )
    print(f"Changed {counted(len(plan.files), 'file')}{git}.{way_back}")
    if plan.conflicts:
        left = f"Left {counted(len(plan.conflicts), 'file')} alone that changed since."
        print(f"{left} `pi {verb} --force PATH` overwrites one, and saves it first.", file=sys.stderr)
    return 1 if plan.conflicts or (plan.notes and not plan.changes_anything) else 0


def _preview(verb: str, plan: RestorePlan, with_diff: bool) -> str:
    rows = [f"  {'keep':<9}{path} (changed since)" for path in plan.conflicts]
    rows += [f"  {file.action:<9}{file.path}" for file in plan.files]
    rows += [f"  {'git':<9}{phrase}" for phrase in plan.git]
    diff = plan.diff.replace("\r\n", "\n").split("\n") if with_diff and plan.diff else []
    lines = [
        *abridged(diff),
        f'{verb.title()} "{one_line(plan.prompt)}"',
        *abridged(rows),
        *abridged(plan.notes),
    ]
    return "\n".join(reveal(line).replace("\n", r"\n") for line in lines)


def _confirmed(verb: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"Nothing was changed, as there is no terminal to ask on. Run `pi {verb} --yes`.")
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")
