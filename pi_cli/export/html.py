"""A conversation as one HTML page that runs nothing and fetches nothing."""

import re
from collections import Counter
from html import escape, unescape
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from pi_cli.export.contents import outline, unshown_arguments, whole_output
from pi_cli.render.call_rows import MARKS
from pi_cli.render.calls import CallView
from pi_cli.render.diff import Span, changed_words
from pi_cli.render.entries import Aside, CallGroup, Prose, TranscriptEntry, UserPrompt
from pi_cli.render.patch import FileDiff
from pi_cli.render.plain import clean
from pi_cli.render.syntax import tokens

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def as_html(entries: list[TranscriptEntry], title: str, byline: str) -> str:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "highlight": _highlight})
    parser.enable(["table", "strikethrough"]).disable("image")  # an image becomes a link to it
    prompts = outline(entries)
    anchors = {entry: f"prompt-{number}" for number, entry in enumerate(prompts, 1)}
    links = "".join(f'<li><a href="#{anchors[entry]}">{escape(text)}</a>' for entry, text in prompts.items())
    navigation = f"<nav><ol>{links}</ol></nav>" if links else ""
    body = "\n".join(_entry(entry, parser, anchors.get(entry, "prompt")) for entry in entries)
    return f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>
{Path(__file__).with_name("page.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<h1 class="title">{escape(title)}</h1>
<p class="note">{escape(byline)}</p>
{navigation}
{body}
</body>
</html>
"""


def _highlight(code: str, language: str, attributes: str) -> str:
    runs = tokens(code.removesuffix("\n"), language)
    return "".join(_span(role, text) if role else escape(text) for text, role in runs)


def _span(kind: str, text: str) -> str:
    return f'<span class="{kind}">{escape(text)}</span>'


def _prose(text: str, parser: MarkdownIt) -> str:
    """Where Markdown drops text, such as surplus table cells or link definitions, the source follows."""
    text = clean(text)
    parsed = parser.parse(text)
    page: str = parser.renderer.render(parsed, parser.options, {})
    if _words(text) - _words(" ".join(map(_kept_text, parsed))):
        summary = "<summary>As written, with the text that Markdown leaves out</summary>"
        page += f'<details class="aside" open>{summary}<pre>\n{escape(text)}</pre></details>'
    return page


def _kept_text(token: Token) -> str:
    if token.children is not None:
        return " ".join(map(_kept_text, token.children))
    language_or_number = token.info.split()[:1]
    return " ".join([token.content, *language_or_number, *map(str, token.attrs.values())])


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", unquote(unescape(text))))


def _entry(entry: TranscriptEntry, parser: MarkdownIt, anchor: str) -> str:
    match entry:
        case UserPrompt():
            return f'<div class="prompt" id="{anchor}">{escape(clean(entry.text).strip())}</div>'
        case CallGroup():
            return "\n".join(map(_call, entry.calls))
        case Aside():
            summary = f"<summary>{escape(entry.title)}</summary>"
            return f'<details class="aside">{summary}{_prose(entry.text, parser)}</details>'
        case Prose():
            return f'<div class="answer">{_prose(entry.text, parser)}</div>'
        case _:
            return f'<p class="note">{escape(clean(entry.text))}</p>'


def _call(call: CallView) -> str:
    counts, diff = call.counts, call.diff if call.state == "done" else None
    status = escape(call.status)
    if counts:
        status = f"{_span('success', f'+{counts[0]}')} {_span('error', f'-{counts[1]}')}"
    title = f'<span class="subject"><b>{escape(call.label)}</b> {escape(call.subject)}</span>'
    summary = f'{_span("mark", MARKS[call.state])}{title}<span class="status">{status}</span>'
    arguments, output = unshown_arguments(call), whole_output(call) or ("" if diff else "No output")
    body = _preformatted(arguments) + (_diff(diff) if diff else "") + _preformatted(output)
    opened = " open" if diff or call.state == "failed" or call.is_users else ""
    return f'<details class="call {call.state}"{opened}><summary>{summary}</summary>{body}</details>'


def _preformatted(text: str) -> str:
    return f"<pre>\n{escape(text)}</pre>" if text else ""


def _diff(diff: FileDiff) -> str:
    words = changed_words(diff.lines)
    rows = []
    for index, line in enumerate(diff.lines):
        kind = {"+": "added", "-": "removed", " ": "same"}.get(line.sign, "muted")
        number = "⋮" if line.sign == "gap" else line.number or ""
        rows.append(f'<tr class="{kind}"><th>{number}<td>{_stressed(line.text, words.get(index, []))}')
    return f'<div class="diff"><table>{"".join(rows)}</table></div>'


def _stressed(text: str, spans: list[Span]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [escape(text[done:start]), f"<mark>{escape(text[start:end])}</mark>"]
        done = end
    return "".join(pieces) + escape(text[done:])
