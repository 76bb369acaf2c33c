"""The command line. Each command imports its work when it runs, so `--help` is instant."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from pi_cli.options import QuickCommand, with_session_options
from pi_cli.remedies import with_flag
from pi_cli.stderr import say
from pi_core.errors import PiError, UndoError, UsageError
from pi_core.session.options import SessionOptions
from pi_core.version import __version__

EXAMPLES = """\b
Examples:
  pi                                 chat in this folder
  pi -c                              go on with the last session
  pi run "fix the failing test"      one prompt, then exit
  git diff | pi run "review this"    piped input joins the prompt
  pi undo                            take back the last prompt's file changes
  pi demo                            a tour that needs no key"""
RUN_EXAMPLES = """\b
Examples:
  pi run "explain this error" @build.log @screenshot.png
  pi run --permissions plan --model sonnet:high "how does login work?"
  pi run --mode json --max-cost 0.50 "update the changelog" > events.jsonl"""
OWN_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")

Words = Annotated[list[str] | None, Argument(metavar="PROMPT", help="What to ask.", show_default=False)]
Provider = Annotated[str | None, Argument(metavar="PROVIDER", help="Such as anthropic or openai.")]
Paths = Annotated[list[str] | None, Argument(metavar="[PATH]...", help="Only these files or folders.")]
Force = Annotated[bool, Option("--force", help="Also files that changed since. Undo can bring those back.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pi {__version__}")
        raise typer.Exit


@app.callback(epilog=EXAMPLES, result_callback=lambda status, **_: sys.exit(status or 0))
def pi(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A coding agent for the terminal. With no command, it opens the chat."""


@app.command(cls=QuickCommand)
@with_session_options
def chat(
    options: SessionOptions,
    words: Words = None,
    pick: Annotated[bool, Option("--resume", "-r", help="Choose a session to continue.")] = False,
) -> int:
    """Work with the agent interactively."""
    _require_terminal()
    from pi_cli.tui.launch import chat

    prompt = " ".join(words or ())
    ending = chat(options, prompt, pick)
    while ending.wants_demo and not ending.status:
        from pi_cli.demo import demo

        if status := demo():
            return status
        ending = chat(options, prompt)
    return ending.status


@app.command(cls=QuickCommand, epilog=RUN_EXAMPLES)
@with_session_options
def run(
    options: SessionOptions,
    words: Words = None,
    mode: Annotated[Literal["text", "json"], Option(help="Print the answer, or every event.")] = "text",
    max_turns: Annotated[int | None, Option(min=1, metavar="N", help="Stop after this many replies.")] = None,
    max_cost: Annotated[float | None, Option(min=0, metavar="USD", help="Stop once this is spent.")] = None,
) -> int:
    """Answer one prompt and exit. @FILE attaches a file."""
    from pi_cli.run.command import run

    options.max_turns, options.max_cost = max_turns, max_cost
    return run(options, words or [], as_json=mode == "json")


@app.command()
def models(search: Annotated[str, Argument(metavar="SEARCH", help="Part of a name.")] = "") -> None:
    """List the models that you can use, with prices."""
    from pi_cli.commands.models import list_models

    list_models(search)


@app.command()
def login(provider: Provider = None) -> None:
    """Save a provider's API key."""
    from pi_cli.commands.models import login

    login(provider)


@app.command()
def logout(provider: Provider = None) -> None:
    """Remove a saved key."""
    from pi_cli.commands.models import logout

    logout(provider)


@app.command()
def sessions() -> None:
    """List this folder's sessions."""
    from pi_cli.commands.sessions import print_sessions

    print_sessions()


@app.command()
def export(
    file: Annotated[Path | None, Argument(metavar="FILE", help="Ends in .html or .md.")] = None,
    session: Annotated[str | None, Option(metavar="PATH|ID", help="Default: the latest.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a session as one HTML page, or as Markdown."""
    from pi_cli.commands.sessions import export_session

    export_session(file, session, force)


@app.command()
def undo(paths: Paths = None, yes: Yes = False, force: Force = False) -> int:
    """Take back the last prompt's file changes."""
    from pi_cli.commands.undo import undo

    return undo(paths or [], yes, force)


@app.command()
def redo(paths: Paths = None, yes: Yes = False, force: Force = False) -> int:
    """Put back what undo took away."""
    from pi_cli.commands.undo import redo

    return redo(paths or [], yes, force)


@app.command(cls=QuickCommand)
@with_session_options
def acp(options: SessionOptions) -> int:
    """Serve an editor over the Agent Client Protocol."""
    from pi_cli.acp.server import serve

    return serve(options)


@app.command()
def demo() -> int:
    """Take a scripted tour. It needs no key."""
    _require_terminal()
    from pi_cli.demo import demo

    return demo()


def _require_terminal() -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError('The chat needs a terminal. In a pipe or a script, use `pi run "PROMPT"`.')


def run_command_line(args: list[str]) -> int | str | None:
    """The exit status. Errors reach the user as a line, not a traceback."""
    if not args or " " in args[0] or (args[0].startswith("-") and args[0] not in OWN_FLAGS):
        args = ["chat", *args]
    called = [info for info in app.registered_commands if info.callback and info.callback.__name__ == args[0]]
    runs_a_command = bool(called) and "_PI_COMPLETE" not in os.environ
    if runs_a_command:
        app.registered_commands = called  # building the others would only take time
    group = typer.main.get_command(app)
    assert isinstance(group, TyperGroup)
    if runs_a_command:
        # None of the top-level options is given, and checking their defaults would load pydantic.
        group.params, group.add_help_option = [], False
    try:
        group(args, prog_name="pi")
    except SystemExit as exit:
        return exit.code
    except PiError as error:
        say(with_flag(str(error), error.remedy))
        return 1 if isinstance(error, UndoError) else 2
    except OSError as error:
        gone = isinstance(error, FileNotFoundError) and error.filename is None
        say("The working folder is gone. Change to another." if gone else str(error))
        return 1
    return 0
