"""A command line as the simple commands that it is made of."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct, field

from pi_core.system.imports import importing

if TYPE_CHECKING:
    from tree_sitter import Node

SHELLS = ("sh", "bash", "zsh", "dash")
# Programs that run their arguments, with those of their options that take a value.
WRAPPERS = {
    "sudo": "-u -g",
    "doas": "-u",
    "env": "-u -C",
    "nice": "-n",
    "timeout": "-k -s",
    "xargs": "-I -n -P -d -L",
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "setsid", "stdbuf", "time"), ""),
}
GIT_VALUE_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
COMMAND_NODES = ("command", "declaration_command", "unset_command", "variable_assignment")
COMPUTED_NODES = ("expansion", "substitution", "brace_expression", "ansi_c_string")
MAX_MATCHES = 1000
MAX_NESTING = 4


def expand_home(word: str) -> str:
    return os.path.expanduser(re.sub(r"^\$(HOME\b|\{HOME\})", "~", word))


class SimpleCommand(Struct, dict=True):
    """One simple command, or one redirection, which has no words."""

    words: list[str]  # unquoted, with any leading assignments
    folder: str  # where it runs, as far as `cd` can be followed
    computed: bool = False  # the shell works out some of its words
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @cached_property
    def core(self) -> list[str]:
        """What really runs: `X=1 sudo /bin/git -C a push` is `git push`."""
        words = self.words
        while words:
            program = os.path.basename(words[0])
            if re.match(r"\w+\+?=", words[0]):
                words = words[1:]
            elif program in WRAPPERS and words[:2] != ["command", "-v"]:
                words = _after_options(words[1:], WRAPPERS[program].split())
                if program == "timeout":
                    words = words[1:]  # its duration
            else:
                rest = _after_options(words[1:], list(GIT_VALUE_OPTIONS)) if program == "git" else words[1:]
                return [program, *rest]
        return []

    def paths(self, words: list[str]) -> list[str]:
        """The absolute paths that `words` would stand for."""
        found: list[str] = []
        for word in words:
            word = expand_home(word)
            matches = []
            if re.search(r"[*?[]", word):
                matches = list(islice(glob.iglob(word, root_dir=self.folder), MAX_MATCHES))
            found += [os.path.join(self.folder, name) for name in matches or [word]]
        return found


class CommandLine(Struct):
    parts: list[SimpleCommand]
    understood: bool  # false after a syntax error, when parts may be missing


def _after_options(words: list[str], with_value: list[str]) -> list[str]:
    start = 0
    while start < len(words) and words[start].startswith("-"):
        start += 2 if words[start] in with_value else 1
    return words[start:]


def syntax_tree(command: str) -> "Node":
    with importing("tree_sitter_bash"):
        import tree_sitter_bash
    with importing("tree_sitter"):
        from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(command.encode(errors="replace")).root_node


def parse(command: str, folder: str, depth: int = 0) -> CommandLine:
    """Every command in the line, those in substitutions, `sh -c` and `eval` included."""
    root = syntax_tree(command)
    script = CommandLine([], not root.has_error and "\0" not in command)
    late_words: dict[int, list[Node]] = {}  # by where their command ends
    taken: set[int] = set()  # an assignment in front of a command is one of its words
    for node in descendants(root):
        if node.type == "redirected_statement":
            late_words[node.children[0].end_byte] = _words_after_redirections(node)
        elif node.type == "file_redirect":
            script.parts.append(_redirection(node, folder))
        elif node.type == "test_command":
            script.parts.append(SimpleCommand(["test"], folder, _is_computed(node)))
        elif node.type == "for_statement" and (name := _word(node.children[1])).isupper():
            # It assigns its variable, which may be PATH.
            script.parts.append(SimpleCommand([f"{name}="], folder))
        elif node.type in COMMAND_NODES and node.id not in taken:
            nodes = _word_nodes(node) + late_words.get(node.end_byte, [])
            taken.update(each.id for each in nodes)
            part = SimpleCommand([_word(each) for each in nodes], folder, any(map(_is_computed, nodes)))
            script.parts.append(part)
            core = part.core
            if core[:1] == ["cd"]:
                destination = core[-1] if len(core) > 1 else "~"
                folder = os.path.normpath(part.paths([destination])[0])
            elif (inner := _inner_line(core)) and depth < MAX_NESTING:
                nested = parse(inner, folder, depth + 1)
                script.parts += nested.parts
                script.understood &= nested.understood
    if root.has_error:  # bash may run it all the same, so deny rules get a rough second look
        script.parts += [
            SimpleCommand(line.split(), folder, True) for line in re.split(r"[;&|()`\n\0]", command)
        ]
    return script


def descendants(root: "Node") -> Iterator["Node"]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(node.named_children)


def _words_after_redirections(statement: "Node") -> list["Node"]:
    """The grammar hands these, as `push` in `git >log push`, to the redirection instead of the command."""
    return [
        node
        for redirect in statement.children_by_field_name("redirect")
        for node in redirect.children_by_field_name("destination")[1:]
        + redirect.children_by_field_name("argument")
    ]


def _word_nodes(command: "Node") -> list["Node"]:
    if command.type == "variable_assignment":
        return [command]
    return [child for child in command.children if not child.type.endswith("_redirect")]


def _word(node: "Node") -> str:
    text = (node.text or b"").decode().replace("\0", "")
    if len(text) > 4096 or not re.search(r"""["'\\]""", text):  # shlex is slow, and no name is that long
        return text
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text


def _is_computed(node: "Node") -> bool:
    return any(
        each.type.endswith(COMPUTED_NODES) or (each.type == "word" and each.text == b"{")
        for each in descendants(node)
    )


def _redirection(node: "Node", folder: str) -> SimpleCommand:
    operator = next((child.type for child in node.children if not child.is_named), "")
    targets = node.children_by_field_name("destination")[:1]
    names = [_word(target) for target in targets]
    if operator.endswith("&"):
        names = [name for name in names if not name.isdigit() and name != "-"]
    names = [name for name in names if name not in ("/dev/null", "/dev/stdout", "/dev/stderr")]
    computed = any(map(_is_computed, targets))
    if ">" in operator:
        return SimpleCommand([], folder, computed, outputs=names)
    return SimpleCommand([], folder, computed, inputs=names)


def _inner_line(words: list[str]) -> str | None:
    match words:
        case ["eval", *rest]:
            return " ".join(rest)
        case [shell, *rest] if shell in SHELLS:
            flags = (index for index, word in enumerate(rest[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word))
            return next((rest[index + 1] for index in flags), None)
        case ["find", *rest]:
            starts = (index for index, word in enumerate(rest) if word in ("-exec", "-execdir"))
            return next((shlex.join(rest[index + 1 :]) for index in starts), None)
    return None
