"""Permissions and project trust."""

from pathlib import Path
from typing import cast

from pi_cli.render.plain import counted, reveal
from pi_cli.render.rows import Line
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu, Question
from pi_cli.tui.lines import short_path, wrapped
from pi_cli.tui.picker import Item
from pi_cli.tui.start_line import loaded_line
from pi_core.config.modes import MODES, Mode
from pi_core.config.paths import project_root
from pi_core.errors import UsageError
from pi_core.safety.approval import Grant

SCOPE_WORDS = {"session": "for this session", "project": "in this project", "everywhere": "everywhere"}


async def permissions(ui: Ui, word: str) -> None:
    session = ui.session
    choices: list[Item[str]] = [Item(mode, mode, meaning) for mode, meaning in MODES.items()]
    if count := len(session.grants()) + len(session.state.added_folders):
        choices.append(Item("revoke", "revoke…", f"see or take back {counted(count, 'approval')}"))
    chosen = word.lower() or await ui.dock.ask(Question("Permissions", choices, current=session.state.mode))
    if chosen == "revoke":
        await _revoke(ui)
    elif mode := cast(Mode, chosen):
        session.set_mode(mode)  # which refuses a word that is no mode
        ui.transcript.note(f"Permissions: {mode} ({MODES[mode]}), until you exit.")


async def _revoke(ui: Ui) -> None:
    session = ui.session
    items: list[Item[Grant | Path]] = [
        *(Item(grant, reveal(grant.description), SCOPE_WORDS[grant.scope]) for grant in session.grants()),
        *(
            Item(path, reveal(f"working in {short_path(path)}"), "until you exit")
            for path in session.state.added_folders
        ),
    ]
    if not items:
        ui.dock.flash("You have approved nothing that lasts")
    elif chosen := await ui.dock.ask(Menu("Take back which approval?", items)):
        session.revoke(chosen) if isinstance(chosen, Grant) else session.remove_folder(chosen)
        ui.transcript.note(
            f"No longer allowed: {next(item.label for item in items if item.value == chosen)}."
        )


async def add_dir(ui: Ui, folder: str) -> None:
    if not folder:
        raise UsageError("Name the folder to add, as in /add-dir ../library.")
    real = ui.session.add_folder(folder.strip("'\""))
    ui.transcript.note(f"pi can work in {short_path(real)} until you exit. /permissions takes that back.")


async def ask_trust(ui: Ui) -> None:
    """Offer to load the project's own pi files, if they await trust."""
    session, root = ui.session, project_root(ui.session.cwd)
    if not (files := session.state.untrusted_files):
        return

    def body(width: int) -> list[Line]:
        risk = wrapped(
            "These files can steer the model, run code and change what pi may do.", width, ui.dock.theme.muted
        )
        return risk + wrapped(reveal("\n".join(files)), width)

    choices = [
        Item("no", "No, go on without them"),
        Item("yes", "Yes, trust them until they change"),
        Item("never", "No, and do not ask again"),
    ]
    question = Question(f"Trust {short_path(root)}?", choices, body, "{close} refuses", unasked=True)
    if (answer := await ui.dock.ask(question)) == "yes":
        await session.trust()
        if loaded := loaded_line(session.state, session.cwd):
            ui.transcript.note(f"Loaded {loaded}")
    else:
        if answer == "never":
            session.decline_trust()
        ui.transcript.note("Those files are not loaded. /reload asks again.")
