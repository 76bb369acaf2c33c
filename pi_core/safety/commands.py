"""What well-known commands do, judged from their words. A guard against mistakes, not a boundary."""

import os
import re
from fnmatch import fnmatchcase
from itertools import islice, pairwise, takewhile

from pi_core.safety.shell import CommandLine, SimpleCommand
from pi_core.system.paths import within
from pi_core.undo.states import contents_of

# These change nothing and run nothing, whatever their arguments.
READ_ONLY = """
    basename cat cd cmp comm cut df diff dirname du echo egrep false fgrep grep head id jq ls md5sum nl od pwd
    readlink realpath seq sha1sum sha256sum sleep stat tac tail tr true type uname wc which whoami
"""
# These are harmless unless an argument matches.
READ_ONLY_UNLESS = {
    "find": r"-(delete|exec|ok|fprint|fls).*",
    "rg": r"--(pre|hostname-bin).*",
    "sort": r"-[^-]*o.*|--(o|co).*",
    "printf": r"-v.*",
    "uniq": r"[^-].*|-",
    "test": r"-v",
    "git": r"--(ou|ext|op).*|-O.*",
}
GIT_QUERIES = "status diff log show blame grep ls-files rev-parse describe shortlog"
# These name a file without showing what is in it.
NEVER_SHOW_CONTENT = """
    cd echo printf ls test stat touch chmod rm find source . wc du df mkdir ln realpath readlink
    dirname basename
"""
GIT_LOSSES = {
    "push": (r"-[^-]*[fd].*|--(force|delete|mirror|prune).*|[+:].+", "overwrites or deletes remote history"),
    "stash": (r"drop|clear", "drops stashed work"),
    "branch": (r"-[^-]*(D|df|fd).*|-f|--force", "can drop a branch that is not merged"),
    "reflog": (r"expire|delete", "drops git's record of earlier commits"),
    "gc": (r"--prune=(now|all)", "drops unreachable commits"),
    "update-ref": (r"-d", "deletes a ref"),
}
# For each program, the subcommands that publish.
_PUBLISHING = {
    "git": "(subtree )?push",
    "gem|helm|docker|podman": "(image |compose )?push",
    "npm|pnpm|yarn|bun|deno|lerna|changeset|cargo|uv|poetry|hatch|flit|pdm": "(npm |run )?(un)?publish",
    "twine": "upload",
    "dotnet": "nuget push",
    "gh": "release (create|upload)",
    "mvnw?": r"(\S+ )*deploy",
    "gradlew?": r"(\S+ )*(\S*:)?publish",
}
_BUILDING = r"""(?x)
    c?make | ninja | meson | bazel | cargo | go | mvnw? | gradlew? | dotnet | swift | np[mx] | pnpm | yarn
    | bun | tsc | jest | vitest | eslint | pip3? | uvx? | poetry | venv | pytest | unittest | tox | mypy
"""
_OPTIONS = r"(?:[-+]\S+ (?:[^-+\s]\S* )?)*"  # each perhaps with a value
_LAUNCHER = rf"(?:(?:python[\d.]* -m|uvx|npx|bunx|(?:pipx|uv|poetry) run) {_OPTIONS})?"


def _has(words: list[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word, re.DOTALL) for word in words)


def _operands(part: SimpleCommand, words: list[str]) -> list[str]:
    return part.paths([word for word in words if word and not word.startswith("-")])


def is_read_only(part: SimpleCommand) -> bool:
    if part.outputs or part.computed:
        return False
    match part.words:
        case []:
            return not any(name.startswith("/dev/") for name in part.inputs)  # bash makes sockets of these
        case ["sed", "-n", script, *files]:
            return re.fullmatch(r"[\d,$]+p", script) is not None and not _has(files, "-.*")
        case ["git", "branch" | "remote" | "tag", *options]:
            return set(options) <= {"-a", "-r", "-v", "-vv", "--list", "--show-current"}
        case ["git", query, *_] if query not in GIT_QUERIES.split():
            return False
        case [program, *arguments] if program in READ_ONLY_UNLESS:
            return not _has(arguments, READ_ONLY_UNLESS[program])
    return part.words[0] in READ_ONLY.split()


def changes_nothing(script: CommandLine) -> bool:
    return script.understood and all(map(is_read_only, script.parts))


def is_build(part: SimpleCommand) -> bool:
    """Whether it is likely to open thousands of files."""
    return _has([os.path.basename(word) for word in part.core[:3]], _BUILDING)


def files_read(part: SimpleCommand) -> list[str]:
    """The existing files and folders whose content the command may show."""
    match part.core:
        case [program, *_] if program in NEVER_SHOW_CONTENT.split():
            words: list[str] = []
        case ["git", "add" | "rm" | "check-ignore" | "ls-files" | "status" | "commit", *_]:
            words = []
        case core:
            words = [word for word in core[1:] if not word.startswith("-") and len(word) < 4096]
    return [path for path in part.paths(words + part.inputs) if os.path.exists(path)]


def files_written(part: SimpleCommand) -> list[str]:
    core = part.core
    match core:
        case ["rm" | "mv" | "tee" | "touch", *arguments]:
            named = arguments
        case ["cp", *_, target]:
            named = [target]
        case ["sed", *_, target] if _has(core, "-i.*"):
            named = [target]
        case _:
            named = []
    return _operands(part, named) + part.paths(part.outputs)


def attributes_changed(part: SimpleCommand) -> list[str]:
    """The paths whose mode, owner or times it sets."""
    return _operands(part, part.core[1:]) if _has(part.core[:1], "chmod|chown|chgrp|touch|setfacl") else []


def new_worktree(part: SimpleCommand) -> str | None:
    if part.core[:3] != ["git", "worktree", "add"]:
        return None
    words = [word for before, word in pairwise(part.core[2:]) if before not in ("-b", "-B", "--reason")]
    return next(map(os.path.realpath, _operands(part, words)), None)


def git_loss(part: SimpleCommand) -> str | None:
    """What a git command would destroy that no snapshot of files holds."""
    match part.core:
        case ["git", "clean", *options] if not _has(options, r"-[^-]*n.*|--dry-run"):
            return "deletes untracked files"
        case ["git", "filter-branch" | "filter-repo", *_]:
            return "rewrites history"
        case ["git", "worktree", "remove", *options] if _has(options, "-f+|--force"):
            return "deletes a worktree with its uncommitted work"
        case ["git", name, *arguments] if name in GIT_LOSSES and _has(arguments, GIT_LOSSES[name][0]):
            return GIT_LOSSES[name][1]
    return None


def publishes(part: SimpleCommand) -> bool:
    """Whether it sends work to other people, which nothing can take back."""
    words = part.core[:100]  # a subcommand comes early, and matching is quadratic
    if _has(part.core, "--dry-run(=true)?|--help|-h") or (words[:1] == ["git"] and "-n" in words):
        return False
    if words[:1] == ["docker"] and "build" in words and "--push" in part.core:
        return True
    line = " ".join(words) + " "
    return bool(re.search("push|publish|upload|release|deploy", line)) and any(
        re.match(rf"{_LAUNCHER}(?:{programs}) {_OPTIONS}(?:{subcommands}) ", line)
        for programs, subcommands in _PUBLISHING.items()
    )


def discards_files(part: SimpleCommand) -> bool:
    """Whether only a snapshot would bring back what the command removes."""
    match part.core:
        case ["rm" | "unlink" | "shred", *_] | ["git", "restore", *_]:
            return True
        case ["find", *arguments]:
            return _has(arguments, "-delete|rm")
        case ["git", "checkout", *arguments] if any(map(os.path.lexists, _operands(part, arguments))):
            return True
        case ["git", "reset" | "checkout" | "switch", *arguments]:
            return _has(arguments, r"--hard|--|\.|-f|--force|--discard-changes")
    return False


def deleted_among(part: SimpleCommand, unsaved: list[str], git_folders: list[str]) -> str | None:
    """The first of these paths that the command would delete, delete from or reset."""
    program, *arguments = part.core
    paths = unsaved + git_folders
    if program == "git":  # it resets only what it tracks: the paths that it is given, or else everything
        paths = unsaved
        arguments = [word for word in arguments[1:] if any(map(os.path.lexists, _operands(part, [word])))]
        if not arguments and _has(part.core, "--hard|-f|--force|--discard-changes"):
            arguments = ["/"]
    elif program == "find":
        if names := [value for option, value in pairwise(arguments) if option in ("-name", "-iname")]:
            paths = _named(names, unsaved, git_folders)
        arguments = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments)) or ["."]
    for path in _operands(part, arguments):
        folder, name = os.path.split(path)
        target = os.path.normpath(os.path.join(os.path.realpath(folder), name))  # a link itself is deleted
        if os.path.lexists(target) and not target.endswith(".lock"):
            for each in paths:
                if within(each, target) or within(target, each):
                    return max(each, target, key=len)
    return None


def _named(patterns: list[str], unsaved: list[str], git_folders: list[str]) -> list[str]:
    """The paths with such a name, and one with such a name from each folder that is not saved."""

    def matches(path: str) -> bool:
        return any(fnmatchcase(os.path.basename(path), pattern) for pattern in patterns)

    paths = list(filter(matches, unsaved + git_folders))
    for folder in unsaved:
        paths += islice(filter(matches, map(os.fsdecode, contents_of(os.fsencode(folder)))), 1)
    return paths
