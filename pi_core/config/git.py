"""What a repository's own files say. Reading them is far quicker than asking git."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pi_core.config.paths import project_root

MAX_SETTINGS_BYTES = 1 << 20
MAX_INCLUDED_FILES = 30
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def git_folder(root: Path) -> Path:
    """`root/.git`, or where it points if it is a worktree's or a submodule's file. Raises `OSError`."""
    link = root / ".git"
    if not link.is_file():
        return link
    return (root / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve()


def may_belong_to(folder: Path, root: Path) -> bool:
    """Whether a git folder names `root` as its work tree, or has none by its place. Raises `OSError`."""
    config = os.fsdecode((folder / "config").read_bytes())
    if setting := re.search(r'(?mi)^\s*worktree\s*=\s*"?(.+?)"?\s*$', config):
        return (folder / setting[1]).resolve() == root
    # `--separate-git-dir` leaves no pointer back.
    has_work_tree = re.search(r"(?mi)^\s*bare\s*=\s*false", config) is not None
    return has_work_tree and folder.name != ".git" and (folder / "objects").is_dir()


def current_branch(cwd: Path) -> str:
    """The checked-out branch, or the start of a detached commit's id; empty outside a repository."""
    try:
        head = (git_folder(project_root(cwd)) / "HEAD").read_text().strip()
    except (OSError, ValueError):
        return ""
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7]


def is_git_folder(folder: str) -> bool:
    """As git judges it, whatever the folder's name."""
    has_content = os.path.isdir(f"{folder}/objects") or os.path.isfile(f"{folder}/commondir")
    return has_content and os.path.lexists(f"{folder}/HEAD")


def read_small(path: str) -> str:
    """Empty unless it is a regular file."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return os.fsdecode(file.read(MAX_SETTINGS_BYTES))
    return ""


def setting_values(text: str, keys: str) -> list[str]:
    """The values of `key = value` lines in any section, for keys that match the expression."""
    return re.findall(rf"""(?mi)^[ \t]*(?:{keys})[ \t]*[=:][ \t]*["']?([^"'#;\n]*[^"'#;\s])""", text)


def user_config_files() -> list[str]:
    """git's settings for all repositories, with the files that they include."""
    xdg = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    names = [os.environ.get("GIT_CONFIG_GLOBAL") or "~/.gitconfig", f"{xdg}/git/config"]
    return with_included(list(map(os.path.expanduser, names)))


def with_included(files: list[str]) -> list[str]:
    for file in islice(files, MAX_INCLUDED_FILES):
        files += [beside(file, name) for name in setting_values(read_small(file), "path")]
    return files


def beside(file: str, name: str) -> str:
    """Where a path that stands in a file leads."""
    return os.path.realpath(os.path.join(os.path.dirname(file), os.path.expanduser(name)))


def worktrees(common: str) -> list[str]:
    """A repository's work trees. Commands can write its list, so each counts only if it points back."""
    folders = [os.path.dirname(common)] if common.endswith("/.git") else []
    with suppress(OSError):
        for name in os.listdir(f"{common}/worktrees"):
            record = f"{common}/worktrees/{name}"
            link = Path(beside(f"{record}/gitdir", read_small(f"{record}/gitdir").strip()))
            if link.name == ".git" and link.is_file() and str(git_folder(link.parent)) == record:
                folders.append(str(link.parent))
    return folders


def host_and_path(url: str) -> tuple[str, str]:
    """Of a remote in any of git's spellings. A local one has no host."""
    if found := re.match(r"[\w+]+://(?:[^/]*@)?(?:\[([^]]*)\]|([^/:]*))[^/]*(.*)", url):
        return (found[1] or found[2]).lower(), found[3]
    if found := re.match(r"(?:[^/@]*@)?([^/:]+):(.*)", url):
        return found[1].lower(), found[2]
    return "", url


def remote_urls(files: list[str]) -> list[str]:
    """Those in these settings, and what the user's `insteadOf` settings make of them."""
    texts = list(map(read_small, files))
    urls = [url for text in texts for url in setting_values(text, "url|pushurl")]
    for text in (*texts, *map(read_small, user_config_files() if urls else ())):
        for base, body in re.findall(r'(?mi)^\s*\[url "(.*)"\]([^[]*)', text):
            for old in setting_values(body, "insteadof|pushinsteadof"):
                urls += [base + url.removeprefix(old) for url in urls if url.startswith(old)]
    return urls


def unfinished_operation(folder: Path) -> str | None:
    """The merge, rebase or the like that is under way in this git folder."""
    return next((name for file, name in _OPERATIONS.items() if os.path.lexists(folder / file)), None)
