"""`--worktree`: moves a command into a worktree, and afterwards removes that or says how to merge it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from shlex import quote

from pi_cli.render.plain import counted, one_line
from pi_cli.stderr import say
from pi_cli.worktree import Worktree, WorktreeContents
from pi_core.config.paths import data_dir
from pi_core.errors import UsageError
from pi_core.session.options import SessionOptions
from pi_core.system.locks import lock_within

NAMED_FILES = 3
LEFT_BEHIND = "The worktree starts from your last commit. Your uncommitted changes are not in it."


@contextmanager
def working_in(name: str, options: SessionOptions) -> Iterator[str]:
    """Points `options` and the process at the worktree. Gives a warning for the user, if there is one."""
    if not name and options.resume:
        raise UsageError("A new worktree has no session to continue. Name one: --worktree NAME.")
    started_in = Path.cwd()
    worktree = Worktree(started_in, name)
    with _reserved(worktree):
        is_new = worktree.open()
        say(f"Working in {'the new' if is_new else 'the'} worktree {worktree.path}.")
        warning = LEFT_BEHIND if is_new and worktree.checkout_has_changes() else ""
        _pin_paths(options)
        options.cwd = worktree.working_folder
        _move_to(options.cwd)
        try:
            yield warning
        finally:
            _move_to(worktree.checkout)
            lines = _finish(worktree)
            with suppress(OSError):  # the terminal may be gone
                print(*(_printable(line) for line in lines), sep="\n", file=sys.stderr, flush=True)


@contextmanager
def _reserved(worktree: Worktree) -> Iterator[None]:
    """Or else the first pi to leave would remove the folder under the other."""
    folder = data_dir() / "worktree-locks"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / sha256(os.fsencode(worktree.path)).hexdigest()[:16], "w") as file:
        if not lock_within(file.fileno(), 0):
            raise UsageError(
                f"Another pi works in the worktree {worktree.name}. Close it, or use another name."
            )
        yield


def _move_to(folder: Path) -> None:
    with suppress(FileNotFoundError):
        os.chdir(folder)
        os.environ["PWD"] = str(folder)


def _pin_paths(options: SessionOptions) -> None:
    """Paths on the command line count from where it was typed."""

    def pinned(name: str | Path) -> str | Path:
        return os.path.abspath(name) if os.path.exists(name) else name

    options.extensions, options.skills, options.templates, options.themes = (
        list(map(pinned, names))
        for names in (options.extensions, options.skills, options.templates, options.themes)
    )
    options.add_dirs = [Path(pinned(folder)) for folder in options.add_dirs]
    options.session_dir = options.session_dir and options.session_dir.expanduser().absolute()
    if str(options.session).endswith(".jsonl"):
        options.session = Path(str(options.session)).expanduser().absolute()
    if agent_dir := os.environ.get("PI_CODING_AGENT_DIR"):
        os.environ["PI_CODING_AGENT_DIR"] = os.path.abspath(os.path.expanduser(agent_dir))


def _printable(line: str) -> str:
    return " " * (len(line) - len(line.lstrip())) + one_line(os.fsencode(line).decode(errors="replace"))


def _finish(worktree: Worktree) -> list[str]:
    if not worktree.path.exists():
        return [f"The worktree {worktree.name} is gone. Its commits, if any, are on {worktree.branch}."]
    try:
        contents, count = worktree.contents(), worktree.stashes()
        stashes = (
            [f"Stashes made on {worktree.branch}: {count}. See them with: git stash list"] if count else []
        )
        if contents.is_disposable:
            worktree.remove()
            return [f"Removed the worktree {worktree.name}: it held nothing to merge or keep.", *stashes]
    except (UsageError, OSError) as error:
        return [f"Kept the worktree {worktree.path}, since it could not be checked and removed. {error}"]
    return [
        f"Kept the worktree {worktree.path}, which holds:",
        *(f"  {line}" for line in _holdings(contents)),
        *_next_steps(worktree, contents),
        *stashes,
    ]


def _holdings(contents: WorktreeContents) -> Iterator[str]:
    if contents.commits:
        yield f"{counted(contents.commits, 'unmerged commit')} on {contents.head}"
    for tip in contents.other_tips:
        yield f"unmerged commits on {tip}"
    if contents.operation:
        yield f"an unfinished {contents.operation}"
    for kind, paths in (
        ("changed", contents.changed),
        ("untracked", contents.untracked),
        ("ignored", contents.ignored),
        ("not checked by git", contents.unchecked),
        ("submodules", contents.submodules),
    ):
        if paths:
            more = f" and {len(paths) - NAMED_FILES:,} more" if len(paths) > NAMED_FILES else ""
            yield f"{kind}: {', '.join(paths[:NAMED_FILES])}{more}"


def _next_steps(worktree: Worktree, contents: WorktreeContents) -> Iterator[str]:
    path, has_edits = quote(str(worktree.path)), bool(contents.changed or contents.untracked)
    tips = [contents.head] if has_edits or contents.commits else []
    if has_edits:
        yield f"Commit: git -C {path} add -A && git -C {path} commit"
    for tip in [*tips, *contents.other_tips]:
        yield f"Merge: git -C {quote(str(worktree.checkout))} merge {quote(tip)}"
    if contents.submodules:  # git removes these only by force
        yield "Push what you committed in a submodule: those commits are only here, even after a merge."
        yield f"Remove, with its submodules and all that is not committed: git worktree remove --force {path}"
    else:
        kinds = [
            kind
            for kind, paths in (("ignored", contents.ignored), ("unchecked", contents.unchecked))
            if paths
        ]
        loss = f", with its {' and '.join(kinds)} files" if kinds else ""
        yield f"Remove{loss}: git worktree remove {path}"
