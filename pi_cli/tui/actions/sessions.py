"""Commands about the session as a whole."""

import asyncio
import os
import time
from pathlib import Path

from msgspec import structs

from pi_cli.render.entries import Table
from pi_cli.render.plain import one_line
from pi_cli.tui.chat import Chat
from pi_cli.tui.dialogs import Menu, Question, TextInput
from pi_cli.tui.lines import short_path
from pi_cli.tui.picker import Item
from pi_core.log.store import SessionInfo, find_session, list_sessions
from pi_core.session.open import open_session
from pi_core.session.session import Session
from pi_core.system.imports import importing

BAR_CELLS = 20


def reopen(session: Session, path: Path | None = None, fork: bool = False) -> Session:
    """Another session in this folder with these permissions. A new or forked one keeps the model too."""
    options = structs.replace(
        session.options, resume=False, session=path, fork=fork, permissions=session.guard.mode
    )
    if fork or path is None:
        options = structs.replace(options, model=session.model, thinking=session.thinking)
    elif not isinstance(options.model, str):
        options = structs.replace(options, model=None, thinking=None)
    return open_session(options)


async def may_leave(chat: Chat) -> bool:
    """Background jobs end with their session, so the user is asked first."""
    choices = [Item(True, "Stop them and go on"), Item(False, "Stay")]
    return not chat.dock.status.jobs or bool(await chat.dock.ask(Question("Jobs are still running", choices)))


async def new(chat: Chat, argument: str) -> None:
    if await may_leave(chat):
        await chat.switch(reopen(chat.session))


def age(seconds: float) -> str:
    units = ((86_400, "d"), (3600, "h"), (60, "m"))
    return next((f"{seconds // size:.0f}{unit} ago" for size, unit in units if seconds >= size), "just now")


def _listed(info: SessionInfo) -> Item[Path]:
    label = " · ".join(filter(None, (info.name, info.first_prompt)))
    return Item(info.path, label, age(time.time() - info.modified))


async def resume(chat: Chat, reference: str) -> None:
    session = chat.session
    path = find_session(reference, session.cwd) if reference else None
    if path is None:
        with chat.hold_keys():
            found = await asyncio.to_thread(list_sessions, session.cwd)
        items = [_listed(info) for info in found if info.path != session.log.path]
        if not items:
            return chat.flash("This folder has no other session")
        path = await chat.dock.ask(Menu("Resume", items))
    if path and path != session.log.path and await may_leave(chat):
        await chat.switch(reopen(session, path))
        if chat.session.model is None:
            chat.transcript.note(chat.session.model_problem, "warning")
    return None


async def name(chat: Chat, text: str) -> None:
    dialog = TextInput("Name this session", "enter saves · esc closes", chat.session.name or "")
    if chosen := one_line(text or await chat.dock.ask(dialog) or ""):
        chat.session.set_name(chosen)
        chat.flash(f"Named {chosen}")


async def compact(chat: Chat, instructions: str) -> None:
    chat.run(chat.session.compact(instructions), "Compacting")


async def describe(chat: Chat, argument: str) -> None:
    session = chat.session
    totals, usage = session.totals, session.totals.usage
    facts = {
        "id": session.id,
        "model": session.model.name if session.model else "none",
        "messages": f"{len(session.messages()):,}",
        "tokens": f"{usage.prompt_tokens:,} in ({usage.cache_read:,} cached) · {usage.output:,} out",
        "cost": f"${totals.cost:.4f}" + ("" if totals.cost_known else " or more: a price is unknown"),
        "file": short_path(session.log.path) if session.log.path and session.log.saved else "not saved",
    }
    chat.transcript.add(Table(session.name or "Session", facts))


async def context(chat: Chat, argument: str) -> None:
    session = chat.session
    if session.model is None or not session.context_tokens:
        return chat.flash("The context is empty")
    used, window = session.context_tokens, session.model.context_window
    parts = {part: tokens for part, tokens in session.context_parts().items() if tokens}
    bars = {}
    for part, tokens in sorted(parts.items(), key=lambda item: -item[1]):
        bar = "█" * round(BAR_CELLS * tokens / used) or "▏"
        bars[part] = f"{bar:<{BAR_CELLS}} {tokens:>8,} {tokens / used:>4.0%}"
    return chat.transcript.add(Table(f"Context: {used:,} of {window:,} tokens ({used / window:.0%})", bars))


async def export(chat: Chat, target: str) -> None:
    with importing("pi_cli.export.writer"):
        from pi_cli.export.writer import export as write

    session = chat.session
    if not (messages := session.messages()):
        return chat.flash("There is nothing to export")
    path = session.cwd / os.path.expanduser(target.strip("'\"") or f"pi-{session.id[:8]}.html")
    choices = [Item(False, "No"), Item(True, "Yes, replace it")]
    if not path.exists() or await chat.dock.ask(Question(f"Replace {short_path(path)}?", choices)):
        title = session.name or f"pi session {session.id[:8]}"
        await asyncio.to_thread(write, messages, title, session.cwd, path)
        chat.transcript.note(f"Exported to {short_path(path)}")
    return None
