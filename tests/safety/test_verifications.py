import random
import subprocess

import pytest

from pi_core.safety.shell import parse
from pi_core.safety.verifications import examine_tests


def examined(command):
    return examine_tests(command, parse(command, "/"))


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q",
        "cd a && CI=1 timeout 60 .venv/bin/python -m pytest -x > log 2>&1 && echo ok",
        "uv run --with x pytest",
        "python3 -m unittest discover",
        "set -o pipefail; cargo test 2>&1 | tail",
        "set -euo pipefail\nnpm run test:unit\necho done",
        "cd a || exit 1\nmake -j4 check # all",
        "bash -c 'go test ./...'",
        "cat > t.py <<X\nx\nX\n./gradlew :app:test",
        "cd a && {\nfoo; npx tsc --noEmit\n}",
        "sh ./run_tests.sh",
        "npx tape 'test/*.js'",
        "npx nyc --reporter text tape test",
        "c8 mocha",
        "node test/count.js",
    ],
)
def test_a_line_that_ends_with_its_tests_status_shows_the_result(command):
    assert examined(command).shows_result


@pytest.mark.parametrize(
    "command",
    [
        "pytest | tail",
        "cd a && pytest 2>&1 | tail -5",
        "pytest || true",
        "true || pytest",
        "pytest; echo $?",
        "pytest &",
        "! pytest",
        "echo $(pytest)",
        "if pytest; then echo ok; fi",
        "pytest; ruff check",
        "bash -c 'pytest | tail'",
        "bash -c pytest | tail",
        "pytest <<X | tail\nx\nX",
        "set -e; pytest && echo ok; echo done",
        "(set -e); pytest; echo",
        "set -e; cd a && pytest; echo",
        "true || a | b 2>&1 | pytest",
    ],
)
def test_other_lines_hide_it(command):
    assert not examined(command).shows_result


@pytest.mark.parametrize(
    "command",
    [
        "echo pytest",
        "pip install pytest",
        "pytest --version",
        "cat test_a.py",
        "test -e a",
        "npm install test",
        "node test/fixtures/server.js",
        "node latest/a.js",
        "nyc report",
    ],
)
def test_naming_a_test_is_not_running_one(command):
    assert examined(command) is None


def test_bash_agrees_that_a_line_which_shows_the_result_fails_with_its_test(tmp_path):
    (tmp_path / "pytest").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "pytest").chmod(0o755)
    chance, shown = random.Random(18), 0
    joints = ["&&", "&&", "||", "|", ";", "\n", "2>&1 |", ">log &&", ">log ||"]
    for _ in range(600):
        line = "./pytest"
        for _ in range(chance.randint(1, 4)):
            other = chance.choice(["true", "true", "false", "set -e", "set -o pipefail"])
            line = chance.choice(["{}", "{}", "{}", "( {} )", "{{ {}; }}"]).format(line)
            line = f" {chance.choice(joints)} ".join(chance.sample([line, other], 2))
        if examined(line).shows_result:
            shown += 1
            assert subprocess.run(["bash", "-c", line], cwd=tmp_path).returncode, line
    assert shown > 50
