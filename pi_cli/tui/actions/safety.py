"""Permissions, project trust and undo."""

import asyncio

from pi_cli.render.changes import Changes
from pi_cli.render.diff import diff_lines
from pi_cli.render.entries import Patch
from pi_cli.render.plain import counted, one_line, reveal
from pi_cli.render.rows import Line
from pi_cli.tui.chat import Chat
from pi_cli.tui.dialogs import Question
from pi_cli.tui.lines import short_path, wrapped
from pi_cli.tui.picker import Item
from pi_core.config.paths import project_root
from pi_core.config.settings import Mode
from pi_core.errors import ConfigError
from pi_core.safety.trust import trust
from pi_core.undo.checkpoints import RestorePlan

NAMED_FILES = 50
MODES: dict[Mode, str] = {
    "plan": "read only; nothing changes",
    "ask": "each change and command asks first",
    "auto": "free in the project and its sandbox",
    "full": "no sandbox and no questions",
}


async def permissions(chat: Chat, word: str) -> None:
    guard = chat.session.guard
    mode = next((mode for mode in MODES if mode == word.lower()), None)
    if word and not mode:
        raise ConfigError(f"There is no permission mode {word!r}. Choose one of: {', '.join(MODES)}.")
    choices = [Item(mode, mode, meaning) for mode, meaning in MODES.items()]
    if mode := mode or await chat.dock.ask(Question("Permissions", choices, current=guard.mode)):
        guard.mode = mode
        chat.transcript.note(f"Permissions: {mode} ({MODES[mode]}), until you exit.")


async def ask_trust(chat: Chat) -> None:
    """Offer to load the project's `.pi/` folder, if it awaits trust."""
    session, root = chat.session, project_root(chat.session.cwd)
    if not (files := session.setup.untrusted):
        return

    def body(width: int) -> list[Line]:
        risk = wrapped("These files can run code and change what pi may do.", width, chat.dock.theme.muted)
        return risk + wrapped(reveal("\n".join(files)), width)

    choices = [Item(False, "No, go on without them"), Item(True, "Yes, trust them until they change")]
    question = Question(f"Trust {short_path(root)}?", choices, body, "esc refuses", unasked=True)
    if await chat.dock.ask(question):
        trust(root)
        await session.reload()
        chat.apply_theme()
    else:
        chat.transcript.note("The project's own pi files are not loaded. /reload asks again.")


async def confirm_restore(chat: Chat, plan: RestorePlan, title: str, yes: str, no: str) -> str | None:
    """Preview `plan`, and apply it if the user agrees. Returns what was done, or `None` on Esc."""
    theme = chat.dock.theme

    def body(width: int) -> list[Line]:
        files = [f"{change.action} {change.path}" for change in plan.files]
        notes = [*(f"{path} has changed since, and is left alone" for path in plan.conflicts), *plan.notes]
        rows = [row for note in notes for row in wrapped(reveal(note), width, theme.warning)]
        return rows + wrapped(reveal("\n".join(files)), width) + diff_lines(plan.diff, width, theme)

    agreed = await chat.dock.ask(Question(title, [Item(True, yes), Item(False, no)], body))
    if not agreed:
        return None if agreed is None else ""
    with chat.hold_keys():
        checkpoints = chat.session.guard.checkpoints
        await asyncio.to_thread(checkpoints.apply, plan)
        chat.changes = Changes.of(await asyncio.to_thread(checkpoints.diff, chat.session.id))
    return f"Restored {counted(len(plan.files), 'file')}."


async def _restore(chat: Chat, verb: str) -> None:
    checkpoints = chat.session.guard.checkpoints
    with chat.hold_keys():
        plan = await asyncio.to_thread(checkpoints.plan_undo if verb == "Undo" else checkpoints.plan_redo)
    if plan is None:
        return chat.flash(f"There is nothing to {verb.lower()}")
    prompt = one_line(plan.prompt)[:40]
    if done := await confirm_restore(chat, plan, f"{verb} “{prompt}”?", "Yes", "No"):
        chat.transcript.note(done)
        names = ", ".join(change.path for change in plan.files[:NAMED_FILES])
        told = f"I used /{verb.lower()} on the changes made for “{prompt}”. Read these files again: {names}"
        if plan.files:
            chat.session.add_note("undo", told)
    return None


async def undo(chat: Chat, argument: str) -> None:
    await _restore(chat, "Undo")


async def redo(chat: Chat, argument: str) -> None:
    await _restore(chat, "Redo")


async def diff(chat: Chat, argument: str) -> None:
    if patch := await asyncio.to_thread(chat.session.guard.checkpoints.diff, chat.session.id):
        chat.transcript.add(Patch(patch))
    else:
        chat.flash("This session has changed no file")
