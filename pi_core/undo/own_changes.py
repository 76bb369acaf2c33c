"""What prompts changed, without what anyone else has changed in the same files since."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from pi_core.tools.diff import changes
from pi_core.undo.change_set import ChangedFile, compare_file, is_text, lines_of
from pi_core.undo.objects import Objects, blob_id
from pi_core.undo.present import Present
from pi_core.undo.states import FileState, PathChange, is_file, same
from pi_core.undo.steps import Step


def own_changes(
    present: Present, objects: Objects, steps: list[Step], is_chosen: Callable[[bytes], bool]
) -> Iterator[ChangedFile]:
    """Other edits are carried over to the old side, so that they are neither shown nor reverted."""
    histories: defaultdict[bytes, list[PathChange]] = defaultdict(list)
    for step in steps:
        for path, change in step.changes.items():
            if is_chosen(path) and (path in histories or not step.is_revert):
                histories[path].append(PathChange(_file(change.before), _file(change.after)))
    now = {path: _file(present.state(path)) for path in histories}
    others = {path: _other_edits(history, now[path]) for path, history in histories.items()}
    wanted = [history[0].before for history in histories.values()]
    wanted += [state for edits in others.values() for edit in edits for state in (edit.before, edit.after)]
    stored = objects.load(state.blob for state in wanted if state)
    for path in sorted(histories):
        old, new, after = histories[path][0].before, now[path], present.small_content(path)
        if not (old or new):
            continue
        before = stored.get(old.blob) if old else b""
        if new and after is not None:
            stored[blob_id(after)] = after
        carried = _carry_over(old, others[path], stored) if others[path] else None
        if carried and not same(old, new):
            old, before = carried
        if file := compare_file(path, old, new, before, after):
            file.has_other_edits = bool(others[path]) and not carried
            yield file


def _file(state: FileState | None) -> FileState | None:
    return state if is_file(state) else None


def _other_edits(history: list[PathChange], now: FileState | None) -> list[PathChange]:
    """What happened to a file between the steps, and after the last."""
    found = [*(change.before for change in history[1:]), now]
    pairs = zip((change.after for change in history), found, strict=True)
    return [PathChange(left, then) for left, then in pairs if not same(left, then)]


def _carry_over(
    old: FileState | None, edits: list[PathChange], stored: dict[bytes, bytes]
) -> tuple[FileState, bytes] | None:
    if not old or (content := stored.get(old.blob)) is None:
        return None
    mode = old.mode
    for edit in edits:
        if not (edit.before and edit.after and edit.before.blob in stored and edit.after.blob in stored):
            return None
        if (content := merge(stored[edit.before.blob], content, stored[edit.after.blob])) is None:
            return None
        if edit.before.mode != edit.after.mode:
            mode = edit.after.mode
    return FileState(mode, blob_id(content)), content


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`base` with the changes of both sides, or `None` if they overlap."""
    if not all(map(is_text, (base, ours, theirs))):
        return None
    lines = lines_of(base)
    edits = {
        (change.start, change.end, b"".join(side[change.new_start : change.new_end]))
        for side in (lines_of(ours), lines_of(theirs))
        for change in changes(_comparable(lines), _comparable(side))
    }
    merged: list[bytes] = []
    last_start, last_end = -1, 0
    for start, end, replacement in sorted(edits):
        if start < last_end or start == end == last_start:
            return None
        merged += [*lines[last_end:start], replacement]
        last_start, last_end = start, end
    pieces = [piece for piece in (*merged, *lines[last_end:]) if piece]
    # A last line without an end must not run into one that the other side added.
    return b"".join(pieces) if all(piece.endswith(b"\n") for piece in pieces[:-1]) else None


def _comparable(lines: list[bytes]) -> list[str]:
    return [line.decode("latin-1") for line in lines]
