"""A conversation as Markdown that a viewer neither runs nor fetches for."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from pi_cli.export.contents import outline, unshown_arguments, whole_output
from pi_cli.render.call_rows import MARKS
from pi_cli.render.calls import CallView
from pi_cli.render.entries import Aside, CallGroup, Prose, TranscriptEntry, UserPrompt
from pi_cli.render.plain import clean, fenced, one_line


def as_markdown(entries: list[TranscriptEntry], title: str, byline: str) -> str:
    parser = MarkdownIt("commonmark").enable("table")
    prompts = (f"{number}. {_escape(text)}" for number, text in enumerate(outline(entries).values(), 1))
    blocks, speaker = list(filter(None, (f"# {_escape(title)}", _escape(byline), "\n".join(prompts)))), ""
    for entry in entries:
        is_users = isinstance(entry, UserPrompt) or (isinstance(entry, CallGroup) and entry.calls[0].is_users)
        previous, speaker = speaker, "You" if is_users else "pi"
        if speaker != previous:
            blocks.append(f"## {speaker}")
        match entry:
            case CallGroup():
                blocks += [block for call in entry.calls for block in _call(call)]
            case Aside():
                quote = re.sub("(?m)^", "> ", _contained(entry.text, parser))
                blocks += [f"*{entry.title}*", quote]
            case Prose() | UserPrompt():
                blocks.append(_contained(entry.text, parser))
            case _:
                blocks.append(f"*{_escape(one_line(entry.text))}*")
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&#|~])", r"\\\1", text)


def _contained(text: str, parser: MarkdownIt) -> str:
    """Markdown as it is, unless a viewer would run it, fetch for it, or let it swallow what follows."""
    text = clean(text).strip("\n").rstrip()
    if not re.search(r"<|!\[|\]:|```|~~~", text):
        return text
    found: dict[str, object] = {}  # a link definition could turn another message's text into an image
    tokens = parser.parse(text + "\n\n---", found)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    is_active = found.get("references") or kinds & {"html_block", "html_inline", "image"}
    return fenced(text, "markdown") if is_active or tokens[-1].type != "hr" else text


def _call(call: CallView) -> Iterator[str]:
    counts = call.counts
    status = f"+{counts[0]} -{counts[1]}" if counts else call.status
    is_command = call.kind == "execute"
    title = "**Run**" if is_command else f"**{_escape(call.label)}** {_escape(call.subject)}"
    yield f"{MARKS[call.state]} {title}" + (f" · {_escape(status)}" if status else "")
    if is_command:
        yield fenced(call.subject, "sh")
    if arguments := unshown_arguments(call):
        yield fenced(arguments, "json")
    if call.state == "done" and call.diff:
        lines = (
            line.sign + line.text if len(line.sign) == 1 else line.text or "@@" for line in call.diff.lines
        )
        yield fenced("\n".join(lines), "diff")
    if output := whole_output(call):
        yield fenced(output, "text")
