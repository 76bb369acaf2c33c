"""Allow and deny rules: `bash(git push *)`, `read(.env)`, `write(docs/**)`, `mcp__server__*`."""

import os
import re
from fnmatch import fnmatchcase

from msgspec import Struct

from pi_core.agent.tool import ToolError
from pi_core.ai.tool_names import MCP_PREFIX, matches_name
from pi_core.errors import ConfigError
from pi_core.safety.shell import expand_home
from pi_core.system.globs import GlobError, check_glob, matches_path

PATH_KINDS = {"read": "read", "write": "write", "edit": "write", "socket": "socket"}
COMMAND_KINDS = ("bash", "unsandboxed")


class PermissionRule(Struct, frozen=True):
    name: str  # a kind of access, such as `read` or `bash`, or a pattern for tool names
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
        return self.pattern == "*" and matches_name(tool, self.name)

    def matches_command(self, command: str) -> bool:
        if self.literal:
            return command == self.pattern
        pattern = self.pattern.replace("[", "[[]").replace("?", "[?]")
        if pattern.endswith((" *", ":*")):  # with any further arguments, or none
            stem = pattern[:-2]
            return any(fnmatchcase(command, each) for each in (pattern, stem, f"{stem} *"))
        return fnmatchcase(command, pattern)

    def matches_path(self, path: str, root: str) -> bool:
        if self.literal:  # it covers a folder if it ends in a slash
            return f"{path}/".startswith(self.pattern) if self.pattern.endswith("/") else path == self.pattern
        return matches_path(self.pattern, path, root)

    def matches_name(self, name: str) -> bool:
        return name == self.pattern if self.literal else fnmatchcase(name, self.pattern)

    def matches_host(self, host: str) -> bool:
        return host == self.pattern if self.literal else fnmatchcase(host, self.pattern.lower())


def path_rule(name: str, real: str, is_folder: bool = False) -> PermissionRule:
    slash = "/" if is_folder or os.path.isdir(real) else ""
    return PermissionRule(name, real.rstrip("/") + slash, literal=True)


def parse_need(text: str, cwd: str) -> PermissionRule:
    """What a command asks for. A path stands for itself, so that the user sees all that a yes would open."""
    match = re.match(r"\s*(read|write|socket|fetch|env)\s*\(\s*([^\0]+?)\s*\)\s*(\[.*)?$", text, re.DOTALL)
    if match and match[1] in PATH_KINDS:
        path = expand_home(match[2]).rstrip("*")
        return path_rule(match[1], os.path.realpath(os.path.join(cwd, path)), path.endswith("/"))
    if match and re.fullmatch(r"[\w.:*-]+", match[2]):
        pattern = re.sub(r"^([^:]+):\d+$", r"\1", match[2].lower()) if match[1] == "fetch" else match[2]
        return PermissionRule(match[1], pattern, literal="*" not in pattern)
    raise ToolError(f"{text!r} is none of read(PATH), write(PATH), fetch(HOST), socket(PATH) and env(NAME).")


def _is_path_pattern(pattern: str) -> bool:
    try:
        check_glob(pattern)
    except GlobError:
        return False
    return not pattern.startswith(("!", "#"))


def parse_rule(text: str) -> PermissionRule:
    match = re.fullmatch(r"([\w.*-]+)\s*(?:\(\s*(\S.*?)\s*\))?", text.strip(), re.DOTALL)
    if match:
        name, pattern = match[1].lower(), match[2]
        if pattern is None:  # the checksum in a long MCP tool's name depends on its case
            return PermissionRule(match[1] if name.startswith(MCP_PREFIX) else name)
        if name in COMMAND_KINDS:
            return PermissionRule(name, " ".join(pattern.split()))
        if name in PATH_KINDS and _is_path_pattern(pattern):
            return PermissionRule(PATH_KINDS[name], pattern)
        if name == "ssh" or (name in ("fetch", "env") and re.fullmatch(r"[\w.:*-]+", pattern)):
            return PermissionRule(name, pattern)
    raise ConfigError(
        f"The permission rule {text!r} is malformed. Write a tool's name, such as "
        "mcp__server__*, or one of bash(COMMAND), unsandboxed(COMMAND), read(PATH), write(PATH), "
        "fetch(HOST), ssh(HOST:PATH), socket(PATH) and env(NAME)."
    )
