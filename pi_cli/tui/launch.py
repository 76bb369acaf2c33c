"""Starting the chat, and leaving the terminal as it was found."""

import asyncio
import contextlib
import gc
import sys

from pi_cli.lazy_imports import resolve_deferred_imports
from pi_cli.render.entries import Prose
from pi_cli.render.exit_lines import exit_lines
from pi_cli.render.printing import print_exchange
from pi_cli.render.theme import Theme
from pi_cli.tui.app import ChatApp
from pi_cli.tui.chat import Chat
from pi_core.ai.messages import AssistantMessage, UserMessage, text_of
from pi_core.session.open import open_session
from pi_core.session.options import SessionOptions
from pi_core.system.imports import importing
from pi_core.system.signals import StopSignals

THREAD_TURN_SECONDS = 0.001  # how long a thread that imports or searches can keep a key waiting


def chat(options: SessionOptions, prompt: str = "", pick_session: bool = False, notice: str = "") -> int:
    """Run the interactive app, and return the exit status. `notice` is shown at its top."""
    gc.disable()  # until the first screen is up
    sys.setswitchinterval(THREAD_TURN_SECONDS)
    status, app = asyncio.run(_run(options, prompt, pick_session, notice))
    if app.bug:
        raise app.bug
    if app.wants_demo and not status:
        with importing("pi_cli.demo"):
            from pi_cli.demo import demo

        return demo() or chat(options, prompt)
    return status


async def _run(options: SessionOptions, prompt: str, pick_session: bool, notice: str) -> tuple[int, ChatApp]:
    async def opening(chat: Chat) -> None:
        gc.freeze()
        gc.enable()
        if notice:
            chat.transcript.note(notice, "warning")
        await _settle_in(chat, pick_session)
        if prompt and chat.session.model:
            await chat.submit()
        await chat.session.warm_up()
        await asyncio.to_thread(resolve_deferred_imports)
        _warm_up_markdown(chat.dock.theme)
        gc.freeze()

    session = open_session(options)
    app = ChatApp(session, opening)
    app.chat.editor.draft.set(prompt)
    signals = StopSignals(app.exit)
    try:
        await app.run_async()
    finally:
        await app.chat.close()
    with contextlib.suppress(OSError):  # the terminal may be gone
        _leave_in_scrollback(app.chat)
    return signals.status, app


def _warm_up_markdown(theme: Theme) -> None:
    """Load the parser now, so that the first word of the first answer does not wait for it."""
    for part in Prose("*pi*").parts(False):
        part.draw(80, theme)


async def _settle_in(chat: Chat, pick_session: bool) -> None:
    """The questions that come before the first prompt. Usually there are none."""
    if chat.session.setup.untrusted:
        with importing("pi_cli.tui.actions.safety"):
            from pi_cli.tui.actions.safety import ask_trust

        await chat.spawn(ask_trust(chat))
    if pick_session:
        with importing("pi_cli.tui.actions.sessions"):
            from pi_cli.tui.actions.sessions import resume

        await chat.spawn(resume(chat, ""))
    if chat.session.model is None:
        with importing("pi_cli.tui.actions.models"):
            from pi_cli.tui.actions.models import find_a_model

        await chat.spawn(find_a_model(chat))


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
