"""Commands about the session as a whole."""

import asyncio
import os
import time
from pathlib import Path

from pi_cli.remedies import with_command
from pi_cli.render.entries import Table
from pi_cli.render.plain import one_line
from pi_cli.tui.actions.jobs import may_leave
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu, Question, TextInput
from pi_cli.tui.lines import short_path, wrapped
from pi_cli.tui.picker import Item
from pi_core.ai.caching import cache_prices
from pi_core.ai.messages import Usage
from pi_core.config.upstream_folder import share_folder
from pi_core.log.savings import pruning_savings
from pi_core.log.store import SessionInfo
from pi_core.session.session import Session
from pi_core.system.imports import importing


async def new(ui: Ui, argument: str) -> None:
    if await may_leave(ui):
        await ui.session.reopen()


async def offer_upstream_folder(ui: Ui, folder: Path) -> bool:
    """True if the chat now starts again, with that folder."""
    text = "The TypeScript pi keeps its keys, settings, skills and sessions there. The two can share them."
    choices = [Item(True, "Yes, use that folder"), Item(False, "No, keep this pi's files apart")]
    question = Question(
        f"Use {short_path(folder)}?", choices, lambda width: wrapped(text, width), "{close} asks next time"
    )
    if (shares := await ui.dock.ask(question)) is not None:
        share_folder(folder if shares else None)
    if shares:
        ui.terminal.leave("restart")
    return bool(shares)


def age(seconds: float) -> str:
    units = ((86_400, "d"), (3600, "h"), (60, "m"))
    return next((f"{seconds // size:.0f}{unit} ago" for size, unit in units if seconds >= size), "just now")


def _listed(info: SessionInfo) -> Item[Path]:
    label = " · ".join(filter(None, (info.name, info.first_prompt)))
    return Item(info.path, label, age(time.time() - info.modified))


async def resume(ui: Ui, reference: str) -> None:
    session = ui.session
    path: Path | str | None = reference
    if not reference:
        with ui.tasks.hold_keys():
            found = await asyncio.to_thread(session.saved_sessions)
        items = [_listed(info) for info in found if info.path != session.log.path]
        if not items:
            return ui.dock.flash("This folder has no other session")
        path = await ui.dock.ask(Menu("Resume", items))
    if path and await may_leave(ui):
        await session.reopen(path)
        if ui.session.state.model is None:
            ui.transcript.note(with_command(session.state.model_problem, "model"), "warning")
    return None


async def name(ui: Ui, text: str) -> None:
    dialog = TextInput("Name this session", "{confirm} saves · {close} closes", ui.session.state.name or "")
    if chosen := one_line(text or await ui.dock.ask(dialog) or ""):
        ui.session.set_name(chosen)
        ui.dock.flash(f"Named {chosen}")


async def compact(ui: Ui, instructions: str) -> None:
    ui.run(ui.session.compact(instructions), "Compacting")


async def describe(ui: Ui, argument: str) -> None:
    session = ui.session
    totals, usage = session.totals, session.totals.usage
    facts = {
        "id": session.id,
        "model": session.state.model.name if session.state.model else "none",
        "messages": f"{len(session.messages()):,}",
        "tokens": f"{usage.prompt_tokens:,} in ({usage.cache_read:,} cached) · {usage.output:,} out",
        "cache": _cache_share(usage),
        "pruning": _saved_by_pruning(session),
        "cost": f"${totals.cost:.4f}" + ("" if totals.cost_known else " or more: a price is unknown"),
        "file": short_path(session.log.path) if session.log.path and session.log.saved else "not saved",
    }
    ui.transcript.add(Table(session.state.name or "Session", facts))


def _cache_share(usage: Usage) -> str:
    if not usage.prompt_tokens:
        return "nothing sent yet"
    return f"{usage.cache_read / usage.prompt_tokens:.0%} of the input was read from it"


def _saved_by_pruning(session: Session) -> str:
    savings, state = pruning_savings(session.log.branch()), session.state
    if not savings.prunings:
        return "none yet" if state.settings.pruning else "off"
    times = "once" if savings.prunings == 1 else f"{savings.prunings} times"
    text = f"{times} · about {savings.tokens:,} tokens not sent"
    if state.model and state.model.price and state.model.price.input:
        dollars = savings.dollars(cache_prices(state.model))
        text += f" · about ${dollars:.2f} saved" if dollars >= 0 else " · not paid back yet"
    return text


async def export(ui: Ui, target: str) -> None:
    with importing("pi_cli.export.writer"):
        from pi_cli.export.writer import default_path
        from pi_cli.export.writer import export as write

    session = ui.session
    if not (messages := session.messages()):
        return ui.dock.flash("There is nothing to export")
    target = os.path.expanduser(target.strip("'\""))
    path = session.cwd / target if target else default_path(session.id)
    choices = [Item(False, "No"), Item(True, "Yes, replace it")]
    if not path.exists() or await ui.dock.ask(Question(f"Replace {short_path(path)}?", choices)):
        title = session.state.name or f"pi session {session.id[:8]}"
        await asyncio.to_thread(write, messages, title, session.describe_call, path)
        ui.transcript.note(f"Exported to {short_path(path)}")
    return None
