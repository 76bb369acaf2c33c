"""Stream rules as users write them: Markdown files with a pattern in their front matter."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

from pi_core.agent.description import CallKind
from pi_core.ai.messages import Record
from pi_core.config.files import validate
from pi_core.config.markdown import read_document
from pi_core.errors import ConfigError
from pi_core.system.globs import GlobError, check_glob, matches_path
from pi_core.system.imports import importing
from pi_core.system.paths import within

if TYPE_CHECKING:
    from regex import Pattern

Source = Literal["text", "thinking", "tool"]
InterruptMode = Literal["always", "prose-only", "tool-only", "never"]


class _FrontMatter(Record):
    condition: str | list[str] = field(default_factory=list)
    ttsr_trigger: str | list[str] = field(default_factory=list, name="ttsr_trigger")
    scope: str | list[str] = field(default_factory=list)
    globs: str | list[str] | None = None
    interrupt_mode: InterruptMode = "always"
    enabled: bool = True


class BlockPlace(Struct):
    """Where in a reply some text stands."""

    source: Source
    tool: str | None = None
    kind: CallKind | None = None
    file: str | None = None  # the absolute path that a call names

    def names_file(self, glob: str, cwd: str) -> bool:
        if self.file is None:
            return False
        from_anywhere = glob.startswith("**/") or not within(self.file, cwd)  # `*.py` holds outside too
        return matches_path(glob, self.file, cwd) or (from_anywhere and matches_path(glob, self.file, "/"))


class Scope(Struct):
    source: str
    tool: str | None = None
    glob: str | None = None
    kind: CallKind | None = None

    def covers(self, place: BlockPlace, cwd: str) -> bool:
        return (
            self.source == place.source
            and self.tool in (None, place.tool)
            and self.kind in (None, place.kind)
            and (not self.glob or place.names_file(self.glob, cwd))
        )


class StreamRule(Struct):
    name: str
    path: Path
    body: str
    patterns: "list[Pattern[str]]"
    scopes: list[Scope]
    globs: list[str]
    interrupt_mode: InterruptMode

    def watches(self, place: BlockPlace, cwd: str) -> bool:
        if self.globs and not any(place.names_file(glob, cwd) for glob in self.globs):
            return False
        return any(scope.covers(place, cwd) for scope in self.scopes)

    def interrupts(self, source: Source) -> bool:
        return self.interrupt_mode in ("always", "tool-only" if source == "tool" else "prose-only")


def load_rules(files: Iterable[Path], warnings: list[str]) -> list[StreamRule]:
    """Of two rules with one name, the later wins."""
    rules: dict[str, StreamRule | None] = {}
    for path in files:
        try:
            rules[path.stem] = _read_rule(path)
        except ConfigError as error:
            warnings.append(f"Skipped a rule: {error}")
    return [rule for rule in rules.values() if rule]


def _read_rule(path: Path) -> StreamRule | None:
    data, body = read_document(path)
    front = validate(data, _FrontMatter, path)
    if not front.enabled:
        return None
    given = front.condition or front.ttsr_trigger
    conditions = list(filter(None, [given] if isinstance(given, str) else given))
    if not conditions:
        raise ConfigError(f"{path} has no `condition` in its front matter. Add a regular expression.")
    scopes = [_parse_scope(text, path) for text in _items(front.scope)]
    if file_globs := [text for text in conditions if re.fullmatch(r"([\w.*-]+/)*\*+\.[\w.{},]+", text)]:
        scopes += [Scope("tool", glob=glob, kind="edit") for glob in file_globs]
        conditions = [text for text in conditions if text not in file_globs] or [""]
    patterns = [_compile(text, path) for text in conditions]
    scopes = scopes or [Scope("text"), Scope("tool")]
    globs = _items(front.globs or [])
    try:
        for glob in filter(None, (*globs, *(scope.glob for scope in scopes))):
            check_glob(glob)
    except GlobError as error:
        raise ConfigError(f"{path}: {error}") from None
    return StreamRule(path.stem, path, body, patterns, scopes, globs, front.interrupt_mode)


def _compile(condition: str, path: Path) -> "Pattern[str]":
    with importing("regex"):
        import regex  # unlike `re`, it can give up on a search that takes too long

    try:
        return regex.compile(condition)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise ConfigError(f"{path}: the condition {condition!r} is no regular expression: {error}.") from None


def _items(value: str | list[str]) -> list[str]:
    """A list, or a string of items with commas between them; not those inside braces."""
    items = re.split(r",(?![^{]{0,200}})", value) if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


def _parse_scope(text: str, path: Path) -> Scope:
    match = re.fullmatch(r"(text|thinking|tool)(?::([\w-]+))?(?:\((.+)\))?", text, re.IGNORECASE)
    if not match:
        raise ConfigError(f"{path}: unknown scope {text!r}. Use text, thinking, tool or tool:NAME(GLOB).")
    return Scope(match[1].lower(), match[2], match[3])
