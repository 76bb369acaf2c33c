"""Rules of the design that import-linter's contracts cannot state."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import grimp

import pi_core
from pi_core.tools.toolbox import Toolbox

ROOT = Path(__file__).parents[1]
SOURCES = {
    path: ast.parse(path.read_text())
    for name in ("pi_core", "pi_cli")
    for path in (ROOT / name).rglob("*.py")
}


def test_no_file_lies_on_an_import_cycle():
    """The graph holds imports inside functions and under `TYPE_CHECKING` too."""
    graph = grimp.build_graph("pi_core", "pi_cli", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_no_two_classes_have_one_name():
    names = Counter(
        node.name for tree in SOURCES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_nothing_matches_a_call_on_a_built_in_tools_name():
    """A permission rule's `name` is the user's word for a kind of access, such as `read`."""
    tools = set(Toolbox().tools)

    def names_a_tool(node):
        return any(isinstance(each, ast.Constant) and each.value in tools for each in ast.walk(node))

    def is_a_calls_name(node):
        return re.search(r"(?<!rule\.)(?<!need\.)\b(tool_)?name$", ast.unparse(node))

    found = [
        f"{path.name}:{node.lineno}"
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if path.name != "rules.py"
        and (
            (isinstance(node, ast.Compare) and is_a_calls_name(node.left) and names_a_tool(node))
            or (
                isinstance(node, ast.Match)
                and is_a_calls_name(node.subject)
                and any(names_a_tool(case.pattern) for case in node.cases)
            )
        )
    ]
    assert found == []


def test_the_public_names_can_be_listed():
    assert {"Tool", "Arguments", "Reads", "ReplyStream", "Endpoint", "Approval"} <= set(dir(pi_core))
    assert all(hasattr(pi_core, name) for name in dir(pi_core))


def test_the_engine_advises_no_flag_of_the_command_line():
    flags = set(re.findall(r"`(--[a-z-]+)", (ROOT / "docs/cli.md").read_text())) - {"--force"}  # also git's
    texts = [
        node.value
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if path.is_relative_to(ROOT / "pi_core")
        and isinstance(node, ast.Constant)
        and isinstance(node.value, str)
    ]
    assert "--max-turns" in flags and not flags & set(re.findall(r"--[a-z-]+", " ".join(texts)))
