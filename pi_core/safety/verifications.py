"""Which commands test the work, and whether a line's exit status is that of its tests."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from pi_core.safety.commands import is_read_only
from pi_core.safety.shell import SHELLS, CommandLine, SimpleCommand, descendants, parse, syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

_OPTIONS = r"(?:[-+]\S+\ (?:[^-+\s]\S*\ )?){0,6}?"  # each perhaps with a value
_GOAL = r"(?:tests?|check|lint|typecheck|verify)(?:[-:_]\S+)?"
_TEST = rf"""(?x)
    (?: (?:uvx|npx|bunx|(?:uv|poetry|pdm|hatch|pipenv|pipx|pixi)\ run|(?:bundle|pnpm|npm)\ exec|pnpm|yarn)
        \ {_OPTIONS} )?
    (?: (?:nyc|c8)\ {_OPTIONS} )?
    (?: (?:python[\d.]*|coverage\ run)\ {_OPTIONS} -m\  )?
    (?P<program>
        py\.?test | unittest | tox | nox | mypy | pyright | pylint | flake8 | ruff\ check
      | jest | vitest | mocha | ava | tsc | eslint | playwright\ test | node\ --test
      | tape | tap | uvu | jasmine | qunit | karma\ start | cypress\ run | biome\ (?:check|lint) | oxlint
      | rspec | rubocop | phpunit | ctest | bats | prove | shellcheck | golangci-lint\ run
      | go\ (?:test|vet) | cargo\ (?:\+\S+\ )?(?:test|nextest|check|clippy)
      | (?:dotnet|swift|mix|deno|dart|flutter|bazel|meson|rails|sbt|stack|cabal|hatch|zig\ build)\ test
      | (?:npm|pnpm|yarn|bun|composer)\ {_OPTIONS}(?:run\ )?{_GOAL}
      | (?:make|just|task|rake|ninja|mvnw?|gradlew?)\ (?:\S+\ ){{0,6}}?(?:\S*:)?{_GOAL}
      | (?:(?:python[\d.]*|node|bash|sh|ruby)\ )?
        (?: manage\.py\ test | (?:run[-_]?)?tests?(?:[-_.]\S*)?\.(?:sh|py|[cm]?js|rb)
          | \S+[_.]test\.(?:sh|py|[cm]?js|rb) )
    )(?:\ |$)
"""
_TEST_FILE = r"node (?:\S*/)?(?:tests?|__tests__|spec)/[^/\s]+\.[cm]?[jt]s$"  # known only by its folder
_RUNS_NO_TESTS = {"--version", "--help", "-h", "--collect-only", "--co", "--no-run", "--list", "--listTests"}
_RUNS_NO_TESTS |= {"--dry-run", "--init", "--exit-zero", "-DskipTests"}
_SEQUENCES = ("program", "compound_statement", "subshell")


class VerifyingLine(Struct):
    """A command line that holds at least one test."""

    programs: frozenset[str]
    shows_result: bool  # it can exit with 0 only if all its tests ran and passed
    goes_on: bool  # what follows its first test may change files


def examine_tests(command: str, script: CommandLine) -> VerifyingLine | None:
    found = [(index, name) for index, part in enumerate(script.parts) if (name := _test_program(part))]
    if not found:
        return None
    later = script.parts[found[0][0] :]
    goes_on = any(part.words and not (is_read_only(part) or _test_program(part)) for part in later)
    return VerifyingLine(frozenset(name for _, name in found), script.understood and _shows(command), goes_on)


def _test_program(part: SimpleCommand) -> str | None:
    words = [os.path.basename(word) or word for word in part.core[:20]]
    if _RUNS_NO_TESTS.intersection(part.core):
        return None
    if match := re.match(_TEST, " ".join(words)):
        return match["program"]
    match = re.match(_TEST_FILE, " ".join([*words[:1], *part.core[1:2]]))
    return match[0] if match else None


def _shows(command: str) -> bool:
    options: set[str] = set()
    for node in descendants(syntax_tree(command)):
        if node.type != "command":
            continue
        parts = parse((node.text or b"").decode(), "/").parts
        words = parts[0].core if parts else []
        if words[:1] == ["trap"] or words == ["exit", "0"]:
            return False
        if words[:1] == ["set"]:
            if _always_runs(node):
                options.update(_shell_options(words))
            if any(word.startswith("+") for word in words):
                options = set()
        elif any(map(_test_program, parts)):
            is_inner_shown = bool(words) and words[0] in SHELLS and len(parts) > 1 and _shows(words[-1])
            if not ((_test_program(parts[0]) or is_inner_shown) and _decides_status(node, options)):
                return False
    return True


def _shell_options(words: list[str]) -> Iterator[str]:
    for word in words[1:]:
        yield "errexit" if re.fullmatch(r"-[a-z]*e[a-z]*", word) else word


def _always_runs(node: "Node") -> bool:
    """And in the line's own shell: it begins a statement at the top, and no pipe or `&` follows it."""
    if node.parent is None or node.parent.type not in ("program", "list"):
        return False
    statement = node
    while statement.parent and statement.parent.type != "program":
        statement = statement.parent
    return statement.start_byte == node.start_byte and not _is_background(statement)


def _is_choice(node: "Node") -> bool:
    return any(child.type == "||" for child in node.children)


def _is_background(node: "Node") -> bool:
    return node.next_sibling is not None and node.next_sibling.type == "&"


def _decides_status(node: "Node", options: set[str]) -> bool:
    """Whether the line fails if this part of it fails or does not run. In doubt, it does not."""
    ends_shell = "errexit" in options
    while parent := node.parent:
        statements = [child for child in parent.named_children if child.type != "comment"]
        is_last = node == statements[-1]
        if parent.type in _SEQUENCES:
            if _is_background(node) or not (is_last or (ends_shell and parent.type == "program")):
                return False
        elif parent.type == "list":
            if _is_choice(parent):
                return False
            ends_shell = False  # `set -e` overlooks a failure on the left of `&&`, which skips the right
        elif parent.type == "pipeline":
            # The grammar reads `a || b 2>&1 | c` as if all of `a || b` went into the pipe.
            has_choice = any(map(_is_choice, descendants(parent)))
            if has_choice or not (is_last or "pipefail" in options):
                return False
        elif parent.type != "redirected_statement" or statements[-1].type == "heredoc_redirect":
            return False  # the grammar puts the rest of the line inside a here-document's node
        node = parent
    return True
