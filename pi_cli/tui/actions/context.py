"""`/context`: what fills the window, and an editor for it."""

from functools import partial

from pi_cli.render.entries import Table
from pi_cli.tui.actions.ui import Ui
from pi_core.agent.description import Describe
from pi_core.agent.messages import BranchSummary, CompactionSummary, CustomMessage, ShellMessage
from pi_core.ai.messages import AssistantMessage, ToolCall, ToolResultMessage, text_of
from pi_core.config.skills import as_typed
from pi_core.log.editing import ContextItem
from pi_core.system.imports import importing

BAR_CELLS = 20
LABEL_CHARS = 300


async def context(ui: Ui, argument: str) -> None:
    with importing("pi_cli.tui.context_editor"):
        from pi_cli.tui.context_editor import ContextEditor

    session = ui.session
    if session.state.model is None or not session.context_tokens:
        return ui.dock.flash("The context is empty")
    before = session.context_tokens
    ui.transcript.add(_overview(session.context_parts(), before, session.state.model.context_window))
    if ui.busy:
        return ui.dock.flash("The context can be edited when pi is idle")
    items = session.context_items()
    editor = items and ContextEditor(items, partial(_label, session.describe_call))
    if editor and (switched := await ui.dock.ask(editor)):
        drop = [item.id for item in items if item.id in switched and item.state == "kept"]
        restore = [item.id for item in items if item.id in switched and item.state != "kept"]
        session.edit_context(drop, restore)
        sizes = f"{before:,} → about {session.context_tokens:,} tokens"
        ui.transcript.note(f"Dropped {len(drop)} and restored {len(restore)} on this branch: {sizes}")
    return None


def _overview(parts: dict[str, int], used: int, window: int) -> Table:
    bars = {}
    for part, tokens in sorted(parts.items(), key=lambda item: -item[1]):
        if tokens:
            bar = "█" * round(BAR_CELLS * tokens / used) or "▏"
            bars[part] = f"{bar:<{BAR_CELLS}} {tokens:>8,} {tokens / used:>4.0%}"
    return Table(f"Context: {used:,} of {window:,} tokens ({used / window:.0%})", bars)


def _label(describe: Describe, item: ContextItem) -> str:
    def named(call: ToolCall) -> str:
        described = describe(call.name, call.arguments)
        return f"{described.label} {described.subject[:LABEL_CHARS]}"

    match message := item.message:
        case ToolResultMessage():
            kind, text = "result", named(item.call) if item.call else message.tool_name
        case AssistantMessage():
            kind, text = "reply", " · ".join(filter(None, (message.text[:80], *map(named, message.calls))))
        case ShellMessage():
            kind, text = "you", f"!{message.command}"
        case CompactionSummary() | BranchSummary():
            kind, text = "summary", message.summary
        case CustomMessage():
            kind, text = "note", text_of(message.content)
        case _:
            kind, text = "you", as_typed(text_of(message.content)) or "(an image)"
    return f"{kind:<7} {' '.join(text[:LABEL_CHARS].split())}"
