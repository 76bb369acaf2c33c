import subprocess
import sys

import pytest

from pi_cli.options import session_options
from pi_core.session.options import SessionOptions

# Each public name of each module that a plain import loads, with what it stands for.
LISTING = """
import importlib, sys, types, pi_cli.startup
{setup}
importlib.import_module("{entry}")
count = len(sys.modules)
loaded = [name for name in sys.modules if name.startswith("{package}") and "._vendor" not in name]
for module in map(importlib.import_module, sys.argv[1:] or loaded):
    values = {{name: getattr(module, name) for name in dir(module) if not name.startswith("_")}}
    print(module.__name__, sorted(
        (name, str(getattr(value, "__qualname__", ""))) for name, value in values.items()
        if isinstance(value, type | types.FunctionType)
    ))
print(count)
"""
DEFER = "from pi_cli import startup; startup.defer_imports(); startup.defer_own_imports()"


def python(code, *args, **options):
    return subprocess.check_output([sys.executable, "-c", code, *args], text=True, **options).splitlines()


@pytest.mark.parametrize(
    ("entry", "package"),
    [
        ("anthropic", "anthropic"),
        ("openai", "openai"),
        ("mcp.client.session", "mcp."),
        ("google.genai", "google.genai"),
        ("pi_cli.tui.launch", "pi_"),
        ("textual.app", "textual.types"),
    ],
)
def test_every_public_name_is_the_same_and_an_sdk_loads_fewer_modules(entry, package):
    listing = LISTING.replace("{entry}", entry).replace("{package}", package)
    *plain, plain_count = python(listing.format(setup=""))
    *lazy, lazy_count = python(listing.format(setup=DEFER), *(line.split()[0] for line in plain))
    assert plain and lazy == plain
    assert entry != package or int(lazy_count) < 0.8 * int(plain_count)


def test_an_extension_finds_what_the_sdk_exports_with_a_star_or_loads_on_the_side():
    code = f"""{DEFER}
import anthropic
from anthropic import AnthropicVertex, MessageStream, beta_tool
print(beta_tool.__module__, anthropic.lib.bedrock.AnthropicBedrock.__name__, hasattr(anthropic, "nothing"))
"""
    assert python(code) == ["anthropic AnthropicBedrock False"]


def run_with_package(folder, files, code):
    """The package stands in for an SDK. Its module `user` defers what it takes from `heavy`."""
    for name, text in ({"__init__.py": ""} | files).items():
        (path := folder / "sdk" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    setup = """
from pi_cli import lazy_imports
lazy_imports.LISTED["sdk"], lazy_imports.INDEXED = ("sdk.user", r"\\.heavy"), ("sdk",)
lazy_imports.install()
"""
    return python(setup + code, cwd=folder)


@pytest.mark.parametrize(
    ("use", "loads_at_import"),
    [
        ("def get(): return max", False),
        ("get = lambda: [max for _ in 'a'][0]", False),
        ("value = max\ndef get(): return value", True),
        ("class Holder:\n value = max\ndef get(): return Holder.value", True),
        ("def early(): return max\nvalue = early()\ndef get(): return value", True),
        ("def get():\n from .heavy import max as inner\n return inner\nget()", True),
    ],
)
def test_a_deferred_name_loads_where_it_is_first_used(use, loads_at_import, tmp_path):
    files = {"heavy.py": "print('loading')\nmax = 7", "user.py": f"from .heavy import max\n{use}"}
    printed = run_with_package(tmp_path, files, "from sdk import user; print('imported'); print(user.get())")
    assert printed == (["loading", "imported", "7"] if loads_at_import else ["imported", "loading", "7"])


def test_an_index_that_does_anything_else_is_run_as_it_is(tmp_path):
    files = {"plain/__init__.py": "from .a import a, b\nfrom . import d", "plain/a.py": "a, b = 1, 2"}
    files |= {"plain/d.py": "e = 4"}
    files |= {"busy/__init__.py": "from .a import b\nprint('after')", "busy/a.py": "print('before')\nb = 3"}
    code = "from sdk import plain, busy; print(plain.a, plain.b, busy.b, plain.d.e, hasattr(plain, 'c'))"
    assert run_with_package(tmp_path, files, code) == ["before", "after", "1 2 3 4 False"]


def test_a_launch_that_skips_the_parser_has_the_parsers_defaults():
    parsed, plain = session_options(), SessionOptions()
    for name in SessionOptions.__struct_fields__:
        assert (getattr(parsed, name) or None) == (getattr(plain, name) or None), name
