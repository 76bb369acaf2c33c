"""Says in words what a plan does to git."""

from collections.abc import Iterator
from contextlib import suppress

from pi_core.undo import git_state
from pi_core.undo.git_state import BRANCHES, HEAD, INDEX, OPERATIONS, STASH, SYMBOLIC, TRACKING, Repository
from pi_core.undo.present import Present
from pi_core.undo.states import Changes, FileState, show


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _value(state: FileState | None) -> bytes:
    return state.blob if state else b""


def describe(present: Present, moves: Changes, folders: list[bytes]) -> Iterator[tuple[str, bool]]:
    """Each phrase, and whether it is a warning. `folders` are the git folders that the moves touch."""
    names = git_state.by_repository(moves)
    for folder in folders:
        where = (
            "" if folder == b".git" or folder.startswith(b"/") else f"{show(folder.removesuffix(b'/.git'))}: "
        )
        if (head := moves.get(folder + b"/HEAD")) and not (head.before and head.after):
            yield f"{'recreate' if head.after else 'remove'} the repository {show(folder)}", False
            continue
        own = {name: moves[git_state.key(folder, name)] for name in sorted(names.get(folder, ()))}
        phrases = [*_refs(present.repository(folder), own), *_rest(folder, own, moves)]
        yield from ((where + text, is_warning) for text, is_warning in phrases)


def _refs(repository: Repository, moves: Changes) -> Iterator[tuple[str, bool]]:
    for name, move in moves.items():
        now, goal, short = _value(move.before), _value(move.after), show(name.removeprefix(BRANCHES))
        if name == HEAD:
            branch = goal.removeprefix(SYMBOLIC + BRANCHES)
            yield (
                f"back to {'commit ' + show(goal[:7]) if branch == goal else 'branch ' + show(branch)}",
                False,
            )
        elif name.startswith(BRANCHES):
            lost, unpushed, gained = _distances(repository, name, now, goal)
            if not (now and goal):
                verb = "recreate" if goal else "delete"
                yield f"{verb} branch {short}" + f", {_counted(lost, 'commit')}" * bool(lost), False
            else:
                ways = [f"back {_counted(lost, 'commit')}"] * bool(lost) + [
                    f"forward {_counted(gained, 'commit')}"
                ] * bool(gained)
                yield f"branch {short} {' and '.join(ways) or 'to ' + show(goal[:7])}", False
            if pushed := lost - unpushed:
                yield f"{_counted(pushed, 'commit')} of {short} already pushed; the remote keeps that", True
        elif name == STASH:
            more = len(goal.splitlines()) - len(now.splitlines())
            yield (
                f"{'restore' if more >= 0 else 'drop'} {_counted(abs(more) or 1, 'stashed change')}",
                False,
            )
        elif not name.startswith((INDEX, TRACKING)):
            yield f"{'restore' if goal else 'delete'} {show(name.removeprefix(b'refs/'))}", False


def _distances(repository: Repository, name: bytes, now: bytes, goal: bytes) -> tuple[int, int, int]:
    """The commits that the branch loses, those of them that no remote has, and those that it gains."""

    def count(*words: bytes) -> int:
        with suppress(OSError):
            return int(repository.git.run("rev-list", "--count", *words, "--"))
        return 0

    rest = [goal] if goal else [b"--exclude=" + name.removeprefix(BRANCHES), b"--branches"]
    lost = count(now, b"--not", *rest) if now else 0
    return (
        lost,
        lost and count(now, b"--not", *rest, b"--remotes"),
        count(goal, b"--not", now) if now and goal else 0,
    )


def _rest(folder: bytes, own: Changes, moves: Changes) -> Iterator[tuple[str, bool]]:
    for file, operation in OPERATIONS.items():
        if (move := moves.get(b"%b/%b" % (folder, file))) and not (move.before and move.after):
            yield f"{'resume' if move.after else 'end'} the {operation}", False
    if staged := sum(name.startswith(INDEX) for name in own):
        yield f"restore {_counted(staged, 'file')} in the index", False
    if folder + b"/config" in moves:
        yield "restore its settings", False
