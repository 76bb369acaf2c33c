"""`AGENTS.md` and its like: which files apply, and their text with what they import."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pi_core.config.files import read_text
from pi_core.config.git import git_folder, read_small, worktrees
from pi_core.config.markdown import MARKDOWN_SUFFIXES, markdown_files
from pi_core.config.paths import project_folders, project_pi_folder, project_root
from pi_core.config.places import has_secret_name
from pi_core.errors import ConfigError

MAIN_FILES = ("agents.override.md", "agents.md", "claude.md")  # a folder's first wins
LOCAL_FILE = "claude.local.md"  # it adds to that
MAX_IMPORT_DEPTH = 5
MAX_IMPORTED_CHARACTERS = 200_000
_PROSE_SUFFIXES = (*MARKDOWN_SUFFIXES, ".markdown", ".mdx", ".rst", ".txt")
_CODE = r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`"
_IMPORT = r"(?<![^\s(*_\[])@([^\s\0`\"'*,;()\[\]]{1,300})"

MayLeave = Callable[[Path, Path], bool]  # takes a project's file, and the outside file that it leads to


def files_in(folder: Path) -> list[Path]:
    present = {path.name.lower(): path for path in reversed(markdown_files(folder))}
    main = [present[name] for name in MAIN_FILES if name in present][:1]
    if not main and folder != Path.home() and os.path.isfile(tucked := folder / ".claude/CLAUDE.md"):
        main = [tucked]
    return main + ([present[LOCAL_FILE]] if LOCAL_FILE in present else [])


def folders_down_to(cwd: Path) -> list[Path]:
    """From `/`, less those of another checkout in which this worktree lies: its copies may be stale."""
    root, others = project_root(cwd), []
    with suppress(OSError):
        own = git_folder(root)
        if common := read_small(f"{own}/commondir").strip():
            others = [
                tree for tree in worktrees(os.path.realpath(own / common)) if Path(tree) in root.parents
            ]
    stale = {folder for folder in root.parents if any(map(folder.is_relative_to, others))} - {Path.home()}
    return [folder for folder in (*reversed(cwd.parents), cwd) if folder not in stale]


class InstructionReader:
    """A cloned project must not be able to send a private file to the model by a link or an import."""

    def __init__(
        self,
        cwd: Path,
        may_leave: MayLeave,
        warn: Callable[[str], None],
        may_import: Callable[[Path], bool] = lambda path: True,
    ) -> None:
        self._root = project_root(cwd)
        self._real_root = os.path.realpath(self._root)
        self._may_leave = may_leave
        self._may_import = may_import
        self._warn = warn
        self._seen: set[Path] = set()
        self._imported = 0

    def read(self, files: Iterable[Path]) -> Iterator[tuple[Path, str]]:
        """Each file that has text, followed by those that it imports. None comes twice."""
        for file in files:
            yield from self._visit(file, file, 0)

    def _visit(self, path: Path, source: Path, depth: int) -> Iterator[tuple[Path, str]]:
        real = Path(os.path.realpath(path))
        try:
            text = "" if real in self._seen else self._text(path, real, source)
        except ConfigError as error:
            return self._warn(f"Skipped a file: {error}")
        if not text:
            return None
        self._seen.add(real)
        if depth and self._imported + len(text) > MAX_IMPORTED_CHARACTERS:
            limit = f"{MAX_IMPORTED_CHARACTERS:,} characters"
            return self._warn(f"Skipped {path}: imports are limited to {limit}. Name it without the @.")
        self._imported += len(text) if depth else 0
        yield path, text
        for target in _imports(real, text) if depth < MAX_IMPORT_DEPTH else ():
            if self._may_import(target):
                yield from self._visit(target, real, depth + 1)
        return None

    def _text(self, path: Path, real: Path, source: Path) -> str:
        if source.is_relative_to(self._root) and source.parent != Path.home():
            if path == source and path.is_symlink() and real.suffix.lower() not in MARKDOWN_SUFFIXES:
                raise ConfigError(f"{path} links to {real}, which is not a Markdown file.")
            if not real.is_relative_to(self._real_root) and not self._may_leave(source, real):
                return ""
        return (read_text(path) or "").strip()


def _imports(file: Path, text: str) -> Iterator[Path]:
    """Only prose is imported. Other files may hold secrets, and `read` masks those."""
    for name in re.findall(_IMPORT, re.sub(_CODE, "", text)) if "@" in text else ():
        target = Path(os.path.realpath(file.parent / os.path.expanduser(name.rstrip(".:!?_"))))
        is_prose = target.suffix.lower() in _PROSE_SUFFIXES or re.fullmatch("[A-Z]+", target.name)
        if (
            is_prose
            and ".git" not in target.parts
            and not has_secret_name(target.name)
            and os.path.isfile(target)
        ):
            yield target


def as_prompt(texts: Iterable[tuple[Path, str]]) -> str:
    return "\n\n".join(f'<instructions path="{path}">\n{text}\n</instructions>' for path, text in texts)


def outward_references(cwd: Path) -> list[tuple[Path, Path]]:
    """The project's instruction files that link to or import a file outside it, each with that file."""
    found: list[tuple[Path, Path]] = []

    def note(source: Path, target: Path) -> bool:
        found.append((source, target))
        return False

    folders = (project_pi_folder(cwd), *project_folders(cwd))
    list(
        InstructionReader(cwd, note, lambda text: None).read(
            file for each in folders for file in files_in(each)
        )
    )
    return found
