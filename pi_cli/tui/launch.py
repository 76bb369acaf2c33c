"""Starting the chat, and leaving the terminal as it was found."""

import asyncio
import contextlib
import sys

from msgspec import Struct

from pi_cli.render.entries import Prose
from pi_cli.render.exit_lines import exit_lines
from pi_cli.render.pieces import parser
from pi_cli.render.printing import print_exchange
from pi_cli.render.syntax import lexer_index
from pi_cli.run.prompt_input import Prompts
from pi_cli.startup import pause_collector, resolve_deferred_imports, resume_collector, without_collecting
from pi_cli.tui.actions.models import find_a_model
from pi_cli.tui.actions.safety import ask_trust
from pi_cli.tui.actions.sessions import offer_upstream_folder, resume
from pi_cli.tui.actions.ui import Sequel
from pi_cli.tui.app import ChatApp
from pi_cli.tui.chat import Chat
from pi_core.ai.messages import AssistantMessage, UserMessage, text_of
from pi_core.config.upstream_folder import unclaimed_upstream_folder
from pi_core.session.options import SessionOptions
from pi_core.session.session import open_session
from pi_core.system.signals import StopSignals

THREAD_TURN_SECONDS = 0.001  # how long a thread that imports or searches can keep a key waiting


class Ending(Struct):
    status: int
    sequel: Sequel | None


def chat(options: SessionOptions, prompts: Prompts, pick_session: bool = False, notice: str = "") -> Ending:
    """Run the interactive app. `notice` is shown at its top."""
    pause_collector()  # until the first screen is up
    sys.setswitchinterval(THREAD_TURN_SECONDS)
    status, app = asyncio.run(_run(options, prompts, pick_session, notice))
    if app.bug:
        raise app.bug
    return Ending(status, app.sequel)


async def _run(
    options: SessionOptions, prompts: Prompts, pick_session: bool, notice: str
) -> tuple[int, ChatApp]:
    async def on_first_paint(chat: Chat) -> None:
        resume_collector()
        if notice:
            chat.transcript.note(notice, "warning")
        theirs = None if notice else unclaimed_upstream_folder()
        if theirs and await offer_upstream_folder(chat, theirs):
            return
        await _ask_first_questions(chat, pick_session)
        await without_collecting(_warm_up(chat, sends_draft=bool(prompts.first or prompts.attachments)))

    session = open_session(options)
    app = ChatApp(session, on_first_paint)
    app.chat.editor.draft.set(prompts.first)
    app.chat.opening = prompts
    signals = StopSignals(app.exit)
    try:
        await app.run_async()
    finally:
        await app.chat.close()
    with contextlib.suppress(OSError):  # the terminal may be gone
        _leave_in_scrollback(app.chat)
    return signals.status, app


async def _warm_up(chat: Chat, sends_draft: bool) -> None:
    # First imports take turns, so what the screen needs goes before the SDK, or a paint could wait for that.
    await asyncio.to_thread(_load_renderers, bool(chat.session.log.saved))
    if sends_draft and chat.session.state.model:
        await chat.submit()
    await chat.session.warm_up()
    await asyncio.to_thread(resolve_deferred_imports)
    for part in Prose("*pi*").parts(False):  # so that the first word of the first answer does not wait
        part.draw(80, chat.dock.theme)


def _load_renderers(has_history: bool) -> None:
    parser()
    if has_history:  # scrolling may reach code at any moment
        lexer_index()


async def _ask_first_questions(chat: Chat, pick_session: bool) -> None:
    """Those that come before the first prompt. Usually there are none."""
    if chat.session.state.asks_for_trust:
        await chat.tasks.spawn(ask_trust(chat))
    if pick_session:
        await chat.tasks.spawn(resume(chat, ""))
    if chat.session.state.model is None:
        await chat.tasks.spawn(find_a_model(chat))


def _leave_in_scrollback(chat: Chat) -> None:
    prompt = answer = ""
    for message in chat.session.messages():
        if isinstance(message, UserMessage):
            prompt, answer = text_of(message.content), ""
        elif isinstance(message, AssistantMessage):
            answer = message.text or answer
    print_exchange(prompt, answer, chat.dock.theme)
    for line in exit_lines(chat.session, chat.changes):
        print(line, flush=True)
