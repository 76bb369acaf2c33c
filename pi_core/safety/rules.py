"""Allow and deny rules: `bash(git push *)`, `read(.env)`, `write(docs/**)`, `mcp__server__*`."""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct

from pi_core.config.places import within
from pi_core.errors import ConfigError
from pi_core.system.imports import importing

KINDS = {"bash": "bash", "unsandboxed": "unsandboxed", "read": "read", "write": "write", "edit": "write"}


class Rule(Struct, frozen=True):
    name: str  # one of `KINDS`, or a pattern for tool names
    pattern: str = "*"
    literal: bool = False  # the pattern came from a call, so `*` in it is no wildcard

    def __str__(self) -> str:
        return self.name if self.pattern == "*" else f"{self.name}({self.pattern})"

    @property
    def is_blanket(self) -> bool:
        return not self.literal and not self.pattern.strip("*/")

    @property
    def is_exact(self) -> bool:
        return self.literal or "*" not in self.pattern

    def matches_tool(self, tool: str) -> bool:
        return self.pattern == "*" and fnmatchcase(tool.lower(), self.name)

    def matches_command(self, command: str) -> bool:
        if self.literal:
            return command == self.pattern
        pattern = self.pattern.replace("[", "[[]").replace("?", "[?]")
        if pattern.endswith((" *", ":*")):  # with any further arguments, or none
            stem = pattern[:-2]
            return any(fnmatchcase(command, each) for each in (pattern, stem, f"{stem} *"))
        return fnmatchcase(command, pattern)

    def matches_path(self, path: str, root: str) -> bool:
        """As in `.gitignore`, from `root`; patterns that start with `/` or `~` are absolute."""
        if self.literal:
            return path == self.pattern
        if self.pattern.startswith(("/", "~", "../")):
            return _matcher(os.path.realpath(os.path.join(root, os.path.expanduser(self.pattern))))(path)
        return within(path, root) and _matcher(self.pattern)(path.removeprefix(root))


@cache
def _matcher(pattern: str) -> Callable[[str], bool]:
    with importing("pathspec"):
        from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines([re.sub(r"^\./", "/", pattern)]).match_file


def _is_path_pattern(pattern: str) -> bool:
    try:
        if "[" in pattern or "\\" in pattern:  # only these can be malformed, and the matcher is slow to load
            _matcher(pattern)
    except (ValueError, re.error):
        return False
    return not pattern.startswith(("!", "#"))


def parse_rule(text: str) -> Rule:
    match = re.fullmatch(r"([\w.*-]+)\s*(?:\(\s*(\S.*?)\s*\))?", text.strip(), re.DOTALL)
    if match:
        name, pattern = match[1].lower(), match[2]
        if pattern is None:
            return Rule(name)
        if KINDS.get(name) in ("bash", "unsandboxed"):
            return Rule(name, " ".join(pattern.split()))
        if name in KINDS and _is_path_pattern(pattern):
            return Rule(KINDS[name], pattern)
    raise ConfigError(
        f"The permission rule {text!r} is malformed. In settings.json write a tool's name, such as "
        "mcp__server__*, or one of bash(COMMAND), unsandboxed(COMMAND), read(PATH) and write(PATH)."
    )
