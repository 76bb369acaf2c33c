"""Questions that come unasked: approvals, and extensions' dialogs."""

from rich.cells import cell_len

from pi_cli.render.diff import diff_lines
from pi_cli.render.plain import one_line, reveal
from pi_cli.render.rows import Line
from pi_cli.tui.dialogs import Menu, Question, TextArea, TextInput
from pi_cli.tui.dock import Dock
from pi_cli.tui.lines import INDENT, wrapped
from pi_cli.tui.picker import Item
from pi_core.dialogs import Inquiry
from pi_core.safety.approval import Answer, Approval

MAX_NUMBERED = 9


async def show_inquiry(dock: Dock, inquiry: Inquiry) -> str | None:
    title, items = inquiry.title, [Item(option, option) for option in inquiry.options]
    if inquiry.kind == "editor":
        return await dock.ask(TextArea(title, inquiry.text))
    if inquiry.kind == "input":
        hint = "{confirm} sends · {close} closes"
        return await dock.ask(TextInput(title, hint, placeholder=one_line(inquiry.text)))
    if len(items) > MAX_NUMBERED:
        return await dock.ask(Menu(title, items))

    def body(width: int) -> list[Line]:
        """A choice has one row, so those that it would cut are spelled out."""
        numbered = (f"{number} {option}" for number, option in enumerate(inquiry.options, 1))
        cut = [option for option in numbered if cell_len(INDENT + option) > width]
        text = reveal("\n\n".join(filter(None, (inquiry.text, *cut))))
        return wrapped(text, width) if text else []

    return await dock.ask(Question(title, items, body, unasked=True))


async def ask_approval(dock: Dock, approval: Approval) -> Answer:
    theme = dock.theme

    def body(width: int) -> list[Line]:
        rows = wrapped(f"$ {reveal(approval.command)}", width) if approval.command else []
        rows += diff_lines(reveal(approval.diff), width, theme) if approval.diff else []
        return rows + (wrapped(reveal(approval.note), width, theme.muted) if approval.note else [])

    choices = [Item(Answer(choice), reveal(label)) for choice, label in approval.choices().items()]
    # Up from the first choice must not land on one that allows something for good.
    question = Question(
        reveal(approval.title), choices, body, "{close} refuses", unasked=True, above_first=Answer("no")
    )
    answer = await dock.ask(question)
    if answer and answer.choice == "no":
        reason = await dock.ask(
            TextInput("What should pi do instead?", "{confirm} sends · {close} just refuses")
        )
        return Answer("no", reason or "")
    return answer or Answer("no")
