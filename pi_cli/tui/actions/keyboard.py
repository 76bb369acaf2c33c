"""What only keys do: sending, stopping and looking around."""

from pi_cli.tui.actions.jobs import leave
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.field_keys import FieldKey

EXIT_HINT = "{interrupt} again to exit"


def is_empty(ui: Ui) -> bool:
    return not ui.editor.draft.text


def is_busy(ui: Ui) -> bool:
    return ui.busy


def is_about_to_exit(ui: Ui) -> bool:
    return bool(message := ui.dock.status.message) and message == ui.dock.keys.fill(EXIT_HINT)


def dialog_takes(action: FieldKey, ui: Ui) -> bool:
    return ui.dock.dialog is not None and action in ui.dock.dialog.own_keys


def is_choosing(ui: Ui) -> bool:
    return has_dialog(ui) or has_list(ui)


def has_dialog(ui: Ui) -> bool:
    return ui.dock.dialog is not None


def has_list(ui: Ui) -> bool:
    return ui.editor.picker is not None


def has_queue_to_edit(ui: Ui) -> bool:
    return is_empty(ui) and bool(ui.dock.status.queued)


async def send(ui: Ui, later: bool = False) -> None:
    """With a list open, take its item first, and go on only if that makes a whole command."""
    editor = ui.editor
    await editor.catch_up()
    chosen = editor.picker.current.value if editor.picker else ""
    is_whole_command = chosen.startswith("/") and not chosen.endswith(" ")
    if not editor.accept() or is_whole_command:
        await ui.submit(later)


async def send_later(ui: Ui) -> None:
    await send(ui, later=True)


async def complete(ui: Ui) -> None:
    editor = ui.editor
    await editor.catch_up()
    if editor.picker:
        editor.accept()
    elif ui.session.busy:
        await send_later(ui)
    else:
        editor.offer(any_word=True)
        await editor.catch_up()
        if editor.picker and len(editor.picker.items) == 1:
            editor.accept()


def interrupt(ui: Ui) -> None:
    dialog = ui.dock.dialog
    if dialog:
        dialog.close()
    if ui.busy:
        ui.stop()
    elif dialog:
        if dialog.quits:
            ui.terminal.leave()
    elif selected := ui.terminal.take_selection():
        ui.tasks.spawn(ui.terminal.copy(selected))
    elif ui.editor.draft.text:
        ui.editor.take()
    elif is_about_to_exit(ui):
        ui.tasks.spawn(leave(ui))
    else:
        ui.dock.flash(ui.dock.keys.fill(EXIT_HINT))


def leave_if_idle(ui: Ui) -> None:
    if not ui.busy:
        ui.tasks.spawn(leave(ui))


def back_to_end(ui: Ui) -> None:
    ui.terminal.take_selection()
    ui.transcript.follow()


def edit_queue(ui: Ui) -> None:
    ui.editor.take_back(ui.session.take_queue())


def edit_elsewhere(ui: Ui) -> None:
    ui.tasks.spawn(ui.terminal.edit_draft())


def paste(ui: Ui) -> None:
    ui.tasks.spawn(ui.terminal.paste_clipboard())


def stop(ui: Ui) -> None:
    ui.stop()


def close_list(ui: Ui) -> None:
    ui.editor.close_list()


def scroll_up(ui: Ui) -> None:
    ui.transcript.page(-1)


def scroll_down(ui: Ui) -> None:
    ui.transcript.page(1)


def follow(ui: Ui) -> None:
    ui.transcript.follow()


def unfold_output(ui: Ui) -> None:
    ui.transcript.toggle_output()


def unfold_thinking(ui: Ui) -> None:
    ui.transcript.toggle_thinking()


def suspend(ui: Ui) -> None:
    ui.terminal.suspend_process()
