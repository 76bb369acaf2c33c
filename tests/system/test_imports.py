import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BEFORE_ANY_THREAD = tuple(f"pi_cli/{name}.py" for name in ("__main__", "command_line", "app", "front_ends"))
TWO_WAYS_IN = """
import sys, threading, time
from pi_core.system.imports import importing

def enter(module):
    with importing(module):
        __import__(module)

first = threading.Thread(target=enter, args=["library"])
first.start()
while not hasattr(sys.modules.get("library"), "begun"):
    time.sleep(0.001)
enter("library.part")
first.join()
print(sys.modules["library"].value)
"""


def imported_module(node):
    match node:
        case ast.Import(names=[name]):
            return repr(name.name)
        case ast.ImportFrom(module=module):
            return repr(module)
        case ast.Call(func=ast.Attribute(attr="import_module"), args=[name]):
            return ast.unparse(name)
    return None


def unguarded_imports(node, guards=None):
    """`guards` is `None` outside functions, and inside them the arguments of the enclosing `importing`s."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        guards = []
    elif isinstance(node, ast.With) and guards is not None:
        calls = [item.context_expr for item in node.items if isinstance(item.context_expr, ast.Call)]
        guards = guards + [ast.unparse(c.args[0]) for c in calls if ast.unparse(c.func) == "importing"]
    elif guards is not None and (module := imported_module(node)) and module not in guards:
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from unguarded_imports(child, guards)


def test_every_late_import_takes_its_turn():
    sources = [path for package in ("pi_core", "pi_cli") for path in (ROOT / package).rglob("*.py")]
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in sources
        if str(path.relative_to(ROOT)) not in BEFORE_ANY_THREAD
        for line in unguarded_imports(ast.parse(path.read_text()))
    ]
    assert found == []


def test_two_threads_can_enter_one_package_by_different_modules(project):
    (project / "library").mkdir()
    (project / "library/__init__.py").write_text(
        "import time\nbegun = True\ntime.sleep(0.2)\nfrom library.part import value\n"
    )
    (project / "library/part.py").write_text("import library\nvalue = 42\n")
    run = subprocess.run([sys.executable, "-c", TWO_WAYS_IN], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("42\n", "")
