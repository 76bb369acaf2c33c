"""`pi run`: one prompt to completion. Stdout holds the answer, or the events, and nothing else."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator

from msgspec.structs import replace

from pi_cli.options import OutputOptions
from pi_cli.remedies import opening_warnings, with_flag
from pi_cli.render.plain import clean
from pi_cli.run.json_events import json_line
from pi_cli.run.prompt_input import Prompts
from pi_cli.startup import pause_collector, resume_collector
from pi_cli.stderr import say
from pi_cli.stdout import write_or_stop
from pi_core.agent.verdicts import Outcome, unfenced
from pi_core.ai.messages import AssistantMessage
from pi_core.dialogs import Inquiry
from pi_core.errors import ConfigError, UsageError
from pi_core.events import AgentSettled, Event, MessageStart, Notice
from pi_core.safety.approval import Answer, Approval
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session, open_session
from pi_core.system.imports import importing
from pi_core.system.signals import StopSignals


def run(options: SessionOptions, output: OutputOptions, prompts: Prompts) -> int:
    if (file := output.file) and (
        file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK)
    ):
        raise UsageError(f"Cannot write {file}. Give --output a file in a folder that you can write.")
    with contextlib.redirect_stdout(sys.stderr):  # an extension's print() is not the answer
        return asyncio.run(_run(options, output, prompts))


async def _run(options: SessionOptions, output: OutputOptions, prompts: Prompts) -> int:
    pause_collector()  # until the model's SDK has loaded and answered
    session = open_session(replace(options, shares_limits=True))
    session.subscribe(_resume_collector_on_reply)
    signals = StopSignals(session.abort)

    def write(data: bytes) -> None:
        write_or_stop(data, signals, session.abort)

    last_lines: list[str] = []
    shows_progress = output.verbose or os.isatty(2)
    async with session:
        _report_problems(session)
        if not shows_progress:
            session.subscribe(_say_notices)
        if not shows_progress and output.mode == "text":
            session.subscribe(lambda event: last_lines.extend(_receipt_lines(event)))
        # Ended before the session closes, which may still stop jobs: `agent_settled` is the last line.
        with contextlib.ExitStack() as stack:
            if output.mode == "json":
                write(json_line(session.log.header))
                stack.callback(session.subscribe(lambda event: write(json_line(event))))
            if shows_progress:
                stack.enter_context(_progress(session, last_lines))
            outcome = await _answer(session, prompts, signals)
    if shows_progress and session.state.jobs:
        with importing("pi_cli.render.exit_lines"):
            from pi_cli.render.exit_lines import stopped_jobs

        last_lines[:0] = stopped_jobs(session)

    if (answer := _text_of(outcome, is_json=options.output_schema is not None)) and output.mode == "text":
        write(f"{clean(answer) if os.isatty(1) else answer}\n".encode())
    if output.file:  # even without an answer, so that an earlier run's is not taken for this one's
        output.file.write_text(answer and f"{answer}\n", encoding="utf-8")
    if outcome.error:
        say(with_flag(outcome.error, outcome.remedy))
    with contextlib.suppress(OSError):  # the terminal may be gone
        sys.stderr.writelines(f"{line}\n" for line in last_lines)
    return signals.status or int(outcome.status != "done")


async def _answer(session: Session, prompts: Prompts, signals: StopSignals) -> Outcome:
    """Each prompt in turn, until one fails."""
    outcome = Outcome("done")
    for text, attachments in [(prompts.first, prompts.attachments), *((text, []) for text in prompts.later)]:
        if outcome.status == "done" and not signals.status:
            outcome = await session.prompt(text, attachments)
            if session.busy:  # an extension has started more
                outcome = await session.wait()
    return outcome


def _text_of(outcome: Outcome, is_json: bool) -> str:
    """With a schema, only an answer that fits it counts."""
    if is_json:
        return unfenced(outcome.text) if outcome.status == "done" else ""
    return outcome.text if outcome.message and outcome.message.stop_reason in ("stop", "length") else ""


def _resume_collector_on_reply(event: Event) -> None:
    if isinstance(event, MessageStart) and isinstance(event.message, AssistantMessage):
        resume_collector()


def _report_problems(session: Session) -> None:
    how_to_trust = "Pass --approve to load them, or trust them in `pi chat`."
    for warning in opening_warnings(session.warnings, session.state, how_to_trust):
        say(warning)
    if session.state.model is None:
        raise ConfigError(session.state.model_problem, "model" if session.messages() else None)


def _say_notices(event: Event) -> None:
    if isinstance(event, Notice):
        say(with_flag(event.text, event.remedy))


def _receipt_lines(event: Event) -> list[str]:
    if not (isinstance(event, AgentSettled) and event.receipt):
        return []
    with importing("pi_cli.render.receipt"):
        from pi_cli.render.receipt import receipt_lines

    return receipt_lines(event.receipt)


@contextlib.contextmanager
def _progress(session: Session, last_lines: list[str]) -> Iterator[None]:
    """Afterwards, `last_lines` holds what to print below the answer."""
    with importing("pi_cli.run.ask"):
        from pi_cli.run.ask import ask_on_terminal, inquire_on_terminal
    with importing("pi_cli.render.exit_lines"):
        from pi_cli.render.exit_lines import exit_lines
    with importing("pi_cli.run.progress"):
        from pi_cli.run.progress import Progress
    with importing("pi_cli.render.theme"):
        from pi_cli.render.theme import theme_or_default

    theme = theme_or_default(session.state.settings.theme, session.state.loaded.themes, say)

    async def ask(approval: Approval) -> Answer:
        with progress.paused():
            return await ask_on_terminal(approval)

    async def show(inquiry: Inquiry) -> str | None:
        with progress.paused():
            return await inquire_on_terminal(inquiry)

    if os.isatty(2):
        session.guard.ask, session.dialogs.show = ask, show
    with Progress(theme, session.describe_call) as progress:
        session.subscribe(progress.handle)
        yield
    last_lines += progress.receipts + exit_lines(session)
