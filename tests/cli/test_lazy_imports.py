import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 15), reason="Python defers these imports itself")

# Each public name of each index that a plain import loads, with where it is defined.
LISTING = """
import sys, types
{setup}
import {sdk}
count = len(sys.modules)
packages = [name for name, each in sys.modules.items() if "__path__" in getattr(each, "__dict__", ())]
for package in sys.argv[1:] or [name for name in packages if name.startswith("{sdk}") and "._" not in name]:
    scope = {{}}
    exec(f"from {{package}} import *", scope)
    names = [name for name, value in scope.items() if not isinstance(value, types.ModuleType)]
    print(package, sorted((name, getattr(scope[name], "__module__", "")) for name in names))
print(count)
"""
INSTALL = "from pi_cli import lazy_imports; lazy_imports.install()"


def python(code, *args, **options):
    return subprocess.check_output([sys.executable, "-c", code, *args], text=True, **options).splitlines()


@pytest.mark.parametrize("sdk", ["anthropic", "openai"])
def test_fewer_modules_load_and_every_public_name_is_the_same(sdk):
    *plain, plain_count = python(LISTING.format(setup="", sdk=sdk))
    *lazy, lazy_count = python(LISTING.format(setup=INSTALL, sdk=sdk), *(line.split()[0] for line in plain))
    assert lazy == plain and int(lazy_count) < 0.8 * int(plain_count)


def test_an_index_that_does_anything_else_is_run_as_it_is(tmp_path):
    files = {"plain/__init__.py": "from .a import a, b", "busy/__init__.py": "from .a import b\nc = b + 1"}
    files |= {"__init__.py": "", "plain/a.py": "a, b = 1, 2", "busy/a.py": "b = 2"}
    for name, text in files.items():
        (path := tmp_path / "openai" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    code = f"{INSTALL}; from openai import plain, busy; print(plain.a, plain.b, busy.c, hasattr(plain, 'c'))"
    assert python(code, cwd=tmp_path) == ["1 2 3 False"]
