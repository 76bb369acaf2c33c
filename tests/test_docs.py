import re
import subprocess
import sys
from pathlib import Path

import pytest

from pi_core import Script, call
from pi_core.ai.messages import text_of
from tests.support.llm import KEY, FakeLLM
from tests.support.sessions import results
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
        (2, [], "Written.\n"),
        (3, [], "HELLO\n"),
    ],
)
def test_the_python_examples_run_with_only_a_key_set(project, monkeypatch, number, steps, printed):
    examples = blocks("python-api.md", "python")
    with FakeLLM(*steps) as llm:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{llm.url}/v1")
        run = subprocess.run([sys.executable, "-c", examples[number]], capture_output=True, text=True)
    assert (run.stdout, run.stderr, len(examples)) == (printed, "", 4)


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
    assert not session.warnings and list(session.resources.commands()) == ["review", "skill:release"]
    assert text_of(session.messages()[0].content).endswith("correctness.")
    assert [text_of(result.content) for result in results(session)] == ["2"]


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
