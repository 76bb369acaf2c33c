"""`pi run`: one prompt to completion. Stdout holds the answer, or the events, and nothing else."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator

from pi_cli.remedies import untrusted_notice, with_flag
from pi_cli.render.plain import clean
from pi_cli.run.json_events import json_line
from pi_cli.run.prompt_input import read_prompt
from pi_cli.startup import pause_collector, resume_collector
from pi_cli.stderr import say
from pi_core.ai.messages import AssistantMessage, Content
from pi_core.errors import ConfigError
from pi_core.events import Event, FilesChanged, MessageStart, Notice
from pi_core.safety.approval import Answer, Approval
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session, open_session
from pi_core.system.imports import importing
from pi_core.system.signals import StopSignals


def run(options: SessionOptions, words: list[str], *, as_json: bool) -> int:
    text, attachments = read_prompt(words)
    with contextlib.redirect_stdout(sys.stderr):  # an extension's print() is not the answer
        return asyncio.run(_run(options, text, attachments, as_json))


async def _run(options: SessionOptions, text: str, attachments: list[Content], as_json: bool) -> int:
    pause_collector()  # until the model's SDK has loaded and answered
    session = open_session(options)
    session.subscribe(_resume_collector_on_reply)
    signals = StopSignals(session.abort)

    def write(data: bytes) -> None:
        try:
            _write_stdout(data)
        except BrokenPipeError:
            signals.output_closed()
        except OSError as error:
            if not signals.status:
                signals.status = 1
                say(f"Cannot write the output: {error.strerror}. Send it somewhere else.")
                session.abort()

    def write_event(event: Event) -> None:
        if not isinstance(event, FilesChanged):  # upstream's readers expect nothing between a run's last two
            write(json_line(event))

    last_lines: list[str] = []
    async with session, contextlib.AsyncExitStack() as stack:
        _report_problems(session)
        if as_json:
            write(json_line(session.log.header))
            if signals.status:
                return signals.status
            # Ended before the session closes, which may still stop jobs: `agent_settled` is the last line.
            stack.callback(session.subscribe(write_event))
        if not os.isatty(2):
            session.subscribe(_say_notices)
        with _live_progress(session, last_lines) if os.isatty(2) else contextlib.nullcontext():
            outcome = await session.prompt(text, attachments)
    reply = outcome.message
    if not as_json and reply and reply.text and reply.stop_reason in ("stop", "length"):
        write(f"{clean(reply.text) if os.isatty(1) else reply.text}\n".encode())
    if outcome.error:
        say(with_flag(outcome.error, outcome.remedy))
    with contextlib.suppress(OSError):  # the terminal may be gone
        sys.stderr.writelines(f"{line}\n" for line in last_lines)
    return signals.status or int(outcome.status != "done")


def _resume_collector_on_reply(event: Event) -> None:
    if isinstance(event, MessageStart) and isinstance(event.message, AssistantMessage):
        resume_collector()


def _write_stdout(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:  # some callers hand over a non-blocking pipe
            os.set_blocking(1, True)


def _report_problems(session: Session) -> None:
    for warning in session.warnings:
        say(warning)
    if files := session.state.untrusted_files:
        say(f"{untrusted_notice(files)} Pass --approve to load them, or trust them in `pi chat`.")
    if session.state.model is None:
        raise ConfigError(session.state.model_problem, "model" if session.messages() else None)


def _say_notices(event: Event) -> None:
    if isinstance(event, Notice):
        say(with_flag(event.text, event.remedy))


@contextlib.contextmanager
def _live_progress(session: Session, last_lines: list[str]) -> Iterator[None]:
    """Afterwards, `last_lines` holds what to print below the answer."""
    with importing("pi_cli.run.ask"):
        from pi_cli.run.ask import ask_on_terminal
    with importing("pi_cli.render.exit_lines"):
        from pi_cli.render.exit_lines import exit_lines
    with importing("pi_cli.run.progress"):
        from pi_cli.run.progress import Progress
    with importing("pi_cli.render.changes"):
        from pi_cli.render.changes import Changes
    with importing("pi_cli.render.theme"):
        from pi_cli.render.theme import theme_or_default

    theme = theme_or_default(session.state.settings.theme, session.state.config_folders, say)

    async def ask(approval: Approval) -> Answer:
        with progress.paused():
            return await ask_on_terminal(approval)

    changes = Changes()
    session.guard.ask = ask
    with Progress(theme, session.describe_call) as progress:
        session.subscribe(changes.handle)
        session.subscribe(progress.handle)
        yield
    last_lines += exit_lines(session, changes)
