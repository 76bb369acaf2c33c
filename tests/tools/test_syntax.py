from pathlib import Path

import pytest

import pi_core
from pi_core.tools.syntax import syntax_warning

BREAKAGES = [  # a valid file, and a replacement that breaks it
    ("a.py", "def f():\n    return g(1)\n", "(1)", "(1"),
    ("a.py", "if a:\n    b\n    c\n", "    c", "  c"),
    ("a.js", "function f() {\n  return '}';\n}\n", "\n}\n", "\n"),
    ("a.jsx", "const a = <p>:)</p>;\nlet b = 1;\n", "1", ""),
    ("a.ts", 'let a: import("b").C[];\nf(1);\n', "(1)", "(1"),
    ("a.tsx", 'const a = <p>{f("x")}</p>;\n', '"x"', '"x'),
    ("a.go", "package a\nfunc f() {\n\tg()\n}\n", "g()", "g()}"),
    ("a.rs", "fn f<'a>() { g([1]); }\n", "1]", "1"),
    ("A.java", "class A { void f() { g(); } }\n", "; }", ";"),
    ("a.rb", "def f\n  if a\n    b\n  end\nend\n", "  end\n", ""),
    ("a.php", "<?php\nfunction f() { g(); }\n", "; }", ";"),
    ("a.c", "EXPORT API int f(void) { return 1; }\n", "; }", ";"),
    ("package.json", '{"a": 1}', "1", "1,"),
    ("a.toml", 'a = "b"\n', 'b"', "b"),
]


@pytest.mark.parametrize(("name", "valid", "old", "new"), BREAKAGES)
async def test_only_the_change_that_breaks_a_file_is_told(use, project, name, valid, old, new):
    assert "syntax" not in (await use("write", path=name, content=valid)).text
    assert "syntax error near line" in (await use("edit", path=name, oldText=old, newText=new)).text
    broken = (project / name).read_text()
    assert broken == valid.replace(old, new)
    assert "syntax" not in (await use("write", path=name, content=f"\n{broken}")).text
    assert "syntax error" in (await use("write", path=f"new/{name}", content=broken)).text


@pytest.mark.parametrize(
    ("name", "valid"),
    [
        ("a.py", "type A[T = int] = list[T]\nf'{a['b']}'\nlazy import c\n"),
        ("a.py", "f'{a['b']}'\nmatch = '\\d'\n"),
        ("a.py", "(" * 5000 + ")" * 5000),
        ("a.go", "package a\nvar p = new(42)\n"),
        ("a.js", "import defer * as a from 'a';\n"),
        ("a.c", "#if A\nif (a) {\n#else\nif (b) {\n#endif\n}\n"),
        ("a.rs", "macro m($a:expr) { $a }\n"),
        ("tsconfig.json", '{"a": 1,}'),
        ("a.json", '{\n// why\n"a": 1}'),
        ("a.json", '{"a": 1}\n{"a": 2}\n'),
        ("a.toml", "a = {\n  b = 1,\n}\n"),
        ("a.txt", "(("),
    ],
    ids=lambda value: value[:12],
)
def test_what_only_a_parser_of_ours_rejects_is_not_told(name, valid, recwarn):
    assert syntax_warning(Path(name), None, valid.encode()) == "" and not recwarn


def test_real_files_raise_no_alarm():
    for path in Path(pi_core.__file__).parent.rglob("*.py"):
        assert syntax_warning(path, None, path.read_bytes()) == "", path
