from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from msgspec import structs, to_builtins

from pi_cli.export.writer import export
from pi_core.agent.messages import CompactionSummary, CustomMessage, ShellMessage
from pi_core.ai.messages import Cost, Thinking, Usage, UserMessage
from pi_core.ai.scripted import call
from pi_core.errors import UsageError
from pi_core.tools.diff import change_details
from tests.support.shown import describer, reply, result

ACTIVE = [
    "</title></pre></summary><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "![x](https://a.example/pixel) [y](javascript:alert(1))",
    '```"><script>\n</code><script>',
    "````\n```\n<script>\x1b[2J\ud83d",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))


def job():
    uses = call("bash", command="ls"), call("bash", command="make"), call("edit", path="a.py")
    return [
        UserMessage("Fix it"),
        reply("A failed try", stop="error"),
        reply(*uses),
        result(uses[0], "a.py"),
        result(uses[1], "boom", {"lines": 1, "exitCode": 2}, is_error=True),
        result(uses[2], "", to_builtins(change_details(b"x = 1\n", b"x = 2\n", "a.py"))),
        reply("**Done**"),
    ]


def exported(messages, path, title="Title"):
    export(messages, title, describer(path.parent), path)
    return path.read_text(encoding="utf-8")


def test_markdown_holds_prompts_commands_diffs_and_answers(tmp_path):
    text = exported(job(), tmp_path / "out.MD")
    assert text.startswith("# Title\n\n") and "## You\n\nFix it\n\n## pi\n\n" in text
    assert "✗ **Run** · exit 2\n\n```sh\nmake\n```\n\n```text\nboom\n```" in text
    assert text.endswith("```diff\n-x = 1\n+x = 2\n```\n\n**Done**\n")
    assert "discarded*\n\n> A failed try" in text


def test_html_folds_success_and_opens_failures_and_diffs(tmp_path):
    html = exported(job(), tmp_path / "out.html")
    assert ["open" in attrs for tag, attrs in Page(html).tags if tag == "details"] == [
        False,
        False,
        True,
        True,
    ]
    assert "x = <mark>2</mark>" in html
    assert "<strong>Done</strong>" in html
    assert (tmp_path / "out.html").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("text", ACTIVE)
@pytest.mark.parametrize("name", ["out.html", "out.md"])
def test_content_is_inert_wherever_it_comes_from(tmp_path, name, text):
    uses = call(text, query=text), call("bash", command=text), call("write", path=text, content=text)
    messages = [
        UserMessage(text),
        reply(Thinking(text), text, *uses),
        *(result(use, text, {"lines": 1, "signal": text}) for use in uses),
        ShellMessage(text, text, False, False),
        CompactionSummary(text),
        CustomMessage(text, text, display=True),
        reply("# End"),
    ]
    written = exported(messages, tmp_path / name, title=text)
    html = written if name.endswith("html") else MarkdownIt().render(written)
    assert "<h1>End</h1>" in html
    assert "\x1b" not in written
    for tag, attrs in Page(html).tags:
        assert tag not in ("script", "img", "iframe", "link")
        assert not any(key.startswith("on") or key == "src" for key in attrs)
        assert attrs.get("href", "https:").startswith(("https:", "#"))


def test_a_bad_name_or_place_is_explained(tmp_path):
    with pytest.raises(UsageError, match=r"\.html or \.md"):
        export(job(), "Title", describer(tmp_path), tmp_path / "out.pdf")
    (tmp_path / "folder.md").mkdir()
    with pytest.raises(UsageError, match="Cannot write"):
        export(job(), "Title", describer(tmp_path), tmp_path / "folder.md")


@pytest.mark.parametrize("name", ["out.html", "out.md"])
@pytest.mark.parametrize(
    "text",
    [
        "| a |\n|---|\n| b | KEPT |",
        "[unused]: https://a.example/KEPT",
        "> " * 40 + "KEPT",
        "```py KEPT\nx\n```",
    ],
)
def test_text_that_markdown_would_drop_is_kept(tmp_path, name, text):
    assert "KEPT" in exported([UserMessage("go"), reply(text)], tmp_path / name)


def test_ordinary_markdown_is_not_repeated_as_source(tmp_path):
    text = "# A\n\n3. b_c **d**e\n4. [f](https://a.example/é) &amp; `g`\n\n"
    text += "| h |\n|--|\n| 1 |\n\n```py\n0x1F\n```"
    assert "As written" not in exported([reply(text)], tmp_path / "out.html")


@pytest.mark.parametrize("name", ["out.html", "out.md"])
def test_files_read_long_arguments_and_notes_are_kept(tmp_path, name):
    uses = (
        call("read", path="a"),
        call("other", query="x" * 500 + "TAIL"),
        call("edit", path="a", newText="TRIED"),
    )
    messages = [
        reply(*uses),
        result(uses[0], "CONTENT"),
        result(uses[1], ""),
        result(uses[2], "no", is_error=True),
    ]
    written = exported(messages, tmp_path / name)
    assert all(word in written for word in ("CONTENT", "TAIL", "TRIED"))


@pytest.mark.parametrize(("name", "item"), [("out.html", '"#prompt-2">two<'), ("out.md", "1. one\n2. two")])
def test_the_top_has_the_date_model_cost_and_an_outline(tmp_path, name, item):
    usage = Usage(input=900, output=100, cost=Cost(total=0.25))
    answer = structs.replace(reply("Hi"), provider="acme", model="big", usage=usage)
    written = exported([UserMessage("one", 1_750_000_000_000), answer, UserMessage("two")], tmp_path / name)
    assert all(part in written for part in ("2025-06-1", "acme/big · 1,000 tokens · $0.2500", item))


def test_a_reply_that_failed_keeps_its_cause(tmp_path):
    failed = structs.replace(reply("Half", stop="error"), error_message="The quota is used up")
    assert "The quota is used up" in exported([UserMessage("go"), failed], tmp_path / "a.md")
