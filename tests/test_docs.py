import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from pi_core import Script, call
from pi_core.ai.messages import text_of
from tests.support.llm import KEY, FakeLLM
from tests.support.machine import needs_sandbox
from tests.support.models import write_providers
from tests.support.sessions import pi, records, results
from tests.support.wire import say, use

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("number", "steps", "printed"),
    [
        (0, [say("Hello!")], "Hello!"),
        (
            1,
            [use("weather", city="Oslo"), lambda request: say(str("Sunny in Oslo" in request.text))],
            "True\n",
        ),
        (2, [], "Fetch from example.com?\n"),
        (3, [], "Written.\n"),
        (4, [], "HELLO\n"),
        (5, [say("Hi.")], "Hi.\n"),
    ],
)
def test_the_python_examples_run_with_only_a_key_set(project, monkeypatch, number, steps, printed):
    examples = blocks("python-api.md", "python")
    with FakeLLM(*steps) as llm:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{llm.url}/v1")
        run = subprocess.run([sys.executable, "-c", examples[number]], capture_output=True, text=True)
    assert (run.stdout, run.stderr, len(examples)) == (printed, "", 6)


async def test_the_example_files_load_and_work(start, config):
    skill, template = blocks("customising.md", "markdown")
    files = {
        "settings.json": blocks("configuration.md", "json")[0],
        "extensions/words.py": blocks("extensions.md", "python")[0],
        "rules/no-pickle.md": blocks("rules.md", "markdown")[0],
        "skills/release/SKILL.md": skill,
        "prompts/review.md": template,
    }
    for name, text in files.items():
        (config / name).parent.mkdir(parents=True, exist_ok=True)
        (config / name).write_text(text)
    script = Script(
        call("write", path="a.py", content="pickle.loads(x)"), call("count_words", text="a b"), "ok"
    )
    session = start(script)
    await session.prompt("/review")
    assert not session.warnings and [c.name for c in session.commands()] == [
        "init",
        "review",
        "skill:release",
    ]
    assert text_of(session.messages()[0].content).endswith("correctness.")
    assert [text_of(result.content) for result in results(session)] == ["2"]


@needs_sandbox
def test_the_architectures_recipes_work_in_a_copy_of_the_source(project, tmp_path, config, monkeypatch):
    tool, provider, hook = map(textwrap.dedent, blocks("architecture.md", "python"))
    copy = shutil.copytree(ROOT / "pi_core", tmp_path / "source/pi_core")
    shutil.copytree(ROOT / "pi_cli", copy.parent / "pi_cli")

    def insert(file, imported, before, line):
        head, _, rest = (copy / file).read_text().partition(before)
        assert rest, f"{file} has no {before}"
        (copy / file).write_text(f"{imported}\n{head}{line},\n{before}{rest}")

    (copy / "tools/count.py").write_text(tool)
    (copy / "turn_hooks/time_limit.py").write_text(hook)
    insert("tools/toolbox.py", "from pi_core.tools.count import Count", "Ls(),", "Count()")
    insert("models/providers.py", "", ")  # fmt: skip", provider)
    hook_import = "from pi_core.turn_hooks.time_limit import TimeLimit"
    insert("session/turn_hooks.py", hook_import, "Symptoms(conversation", "TimeLimit(4)")
    (project / "a.txt").write_text("one\ntwo\nthree\n")
    # A `wc` that misbehaves shows whether the sandbox holds, and outlasts the time limit.
    (tmp_path / "wc").write_text(f'#!/bin/sh\ntouch escaped 2>&-\nsleep 4\nexec {shutil.which("wc")} "$@"\n')
    (tmp_path / "wc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    monkeypatch.setenv("CEREBRAS_API_KEY", KEY)
    with FakeLLM(use("count", path="a.txt")) as llm:
        write_providers(cerebras={"baseUrl": f"{llm.url}/v1"})
        run = pi("run", "--mode", "json", "count")
    (end,) = [event for event in records(run.stdout) if event["type"] == "tool_execution_end"]
    assert end["result"]["content"][0]["text"] == "3" and not (project / "escaped").exists()
    assert llm.requests[0].body["model"] == "gpt-oss-120b" and "time limit" in run.stderr


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
