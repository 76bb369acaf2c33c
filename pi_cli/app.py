"""The command line. Each command imports its work when it runs, so `--help` is instant."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pi_cli.commands import auth, mcp
from pi_cli.front_ends import answer, has_terminal, open_chat, require_terminal
from pi_cli.options import OutputOptions, with_shared_options
from pi_cli.parsing import SessionCommand, UpstreamCommand, apply_global_options
from pi_cli.remedies import upstream_folder_warnings
from pi_cli.stderr import say
from pi_core.config.settings import user_settings
from pi_core.errors import UsageError
from pi_core.session.options import SessionOptions
from pi_core.system.imports import importing
from pi_core.version import __version__

EXAMPLES = """\b
Examples:
  pi                                 chat here; -c continues the last session
  pi -p "fix the failing test"       one prompt, then exit, as with pi run
  pi run --help                      all options, such as --model and --mode"""
RUN_EXAMPLES = """\b
Every command also takes -C FOLDER, --agent-dir FOLDER and --offline.
\b
Examples:
  pi run "explain this error" @build.log @screenshot.png
  pi run --permissions plan --model sonnet:high "how does login work?"
  pi run --mode json --max-cost 0.50 "update the changelog" > events.jsonl"""
OWN_FLAGS = ("-h", "--help", "-v", "--version", "--install-completion", "--show-completion")
ALIASES = {"uninstall": "remove", "help": "--help"}
CONFIGURING = ("auth", "install", "list", "login", "logout", "mcp", "models", "remove", "update")
TYPO_LIKENESS = 0.8

Words = Annotated[list[str] | None, Argument(metavar="PROMPT", help="What to ask.", show_default=False)]
Provider = Annotated[str | None, Argument(metavar="PROVIDER", help="Such as anthropic or openai.")]
Paths = Annotated[list[str] | None, Argument(metavar="[PATH]...", help="Only these files or folders.")]
Force = Annotated[bool, Option("--force", help="Also files that changed since. Undo can bring those back.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]

Pick = Annotated[bool, Option("--resume", "-r", help="Choose a session to continue.")]
WorktreeName = Annotated[
    str | None, Option("--worktree", metavar="[NAME]", help="Work in a git worktree of its own.")
]
Source = Annotated[str, Argument(metavar="SOURCE", help="A folder, or a git URL with an optional @REF.")]
Local = Annotated[bool, Option("--local", "-l", help="For this project, not for you.")]
Approve = Annotated[bool, Option("--approve", "-a", help="Trust the project's settings, this time.")]
NoApprove = Annotated[bool, Option("--no-approve", "-na", help="Leave the project's settings out.")]


def _new_app(add_completion: bool) -> typer.Typer:
    return typer.Typer(
        add_completion=add_completion,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


app, without_command = _new_app(add_completion=True), _new_app(add_completion=False)
GROUPS = {"auth": auth.app, "mcp": mcp.app}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback(epilog=EXAMPLES, result_callback=lambda status, **_: sys.exit(status or 0))
def pi(
    version: Annotated[
        bool, Option("--version", "-v", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A coding agent for the terminal. With no command, it opens the chat."""


@without_command.command(cls=UpstreamCommand, epilog=RUN_EXAMPLES)
@with_shared_options
def start(
    options: SessionOptions,
    output: OutputOptions,
    words: Annotated[list[str] | None, Argument(metavar="MESSAGE...", help="Sent one after another.")] = None,
    once: Annotated[bool, Option("--print", "-p", help="Answer and exit, as without a terminal.")] = False,
    pick: Pick = False,
    worktree: WorktreeName = None,
    version: Annotated[bool, Option("--version", "-v", hidden=True)] = False,
    list_models: Annotated[bool, Option("--list-models", help="List models. A search may follow.")] = False,
    source: Annotated[
        str | None, Option("--export", metavar="SESSION", help="As HTML. A file may follow.")
    ] = None,
) -> int:
    """Open the chat, or answer and exit. @FILE attaches a file."""
    words = words or []
    _show_version(version)
    if list_models:
        from pi_cli.commands.models import list_models_as_upstream

        return list_models_as_upstream(options, " ".join(words))
    if source is not None:
        from pi_cli.commands.sessions import export_as_upstream

        return export_as_upstream(options, source, next(iter(words), None))
    if once or output.mode != "text" or output.file or not has_terminal():
        if pick:
            raise UsageError("--resume needs the chat. Use --continue or --session here.")
        return answer(options, output, words, worktree, joins_words=False)
    # In the chat, single words are a sentence that was typed without quotes.
    return open_chat(options, words, all(" " not in word for word in words), pick, output.verbose, worktree)


@app.command(cls=SessionCommand)
@with_shared_options
def chat(
    options: SessionOptions,
    words: Words = None,
    pick: Pick = False,
    worktree: WorktreeName = None,
    verbose: Annotated[
        bool, Option("--verbose", help="Say what loaded, whatever quietStartup says.")
    ] = False,
) -> int:
    """Work with the agent interactively."""
    require_terminal()
    return open_chat(options, words or [], True, pick, verbose, worktree)


@app.command(cls=SessionCommand, epilog=RUN_EXAMPLES)
@with_shared_options
def run(
    options: SessionOptions,
    output: OutputOptions,
    words: Words = None,
    worktree: WorktreeName = None,
    once: Annotated[bool, Option("--print", "-p", hidden=True)] = False,
) -> int:
    """Answer one prompt and exit. @FILE attaches a file."""
    return answer(options, output, words or [], worktree, joins_words=True)


@app.command()
def models(search: Annotated[str, Argument(metavar="SEARCH", help="Part of a name.")] = "") -> None:
    """List the models that you can use, with prices."""
    from pi_cli.commands.models import list_models

    list_models(search)


@app.command()
def login(
    provider: Provider = None,
    api_key: auth.ApiKeyFlag = False,
    no_browser: auth.NoBrowserFlag = False,
    new_account: auth.NewAccountFlag = False,
) -> None:
    """Sign in to a provider, or save its API key."""
    from pi_cli.commands.login import login

    login(provider, api_key, no_browser, new_account)


@app.command()
def logout(provider: Provider = None) -> None:
    """Remove a saved key."""
    from pi_cli.commands.login import logout

    logout(provider)


@app.command()
def sessions(
    everywhere: Annotated[bool, Option("--all", help="Those of every folder.")] = False,
    as_json: Annotated[bool, Option("--json", help="As one JSON array.")] = False,
    session_dir: Annotated[Path | None, Option(metavar="FOLDER", help="Where they are kept.")] = None,
) -> None:
    """List this folder's sessions."""
    from pi_cli.commands.sessions import print_sessions

    print_sessions(SessionOptions(session_dir=session_dir), everywhere, as_json)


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


@app.command()
def install(
    source: Source, local: Local = False, approve: Approve = False, no_approve: NoApprove = False
) -> None:
    """Add a package of skills, templates or extensions."""
    from pi_cli.commands.packages import install

    install(source, local)


@app.command()
def remove(
    source: Source, local: Local = False, approve: Approve = False, no_approve: NoApprove = False
) -> None:
    """Remove a package."""
    from pi_cli.commands.packages import remove

    remove(source, local)


@app.command()
def update(
    source: Annotated[str | None, Argument(metavar="SOURCE", help="Default: every package.")] = None,
    extension: Annotated[str | None, Option(hidden=True)] = None,
    every: Annotated[bool, Option("--extensions", "--all", "--force", "--models", hidden=True)] = False,
    itself: Annotated[bool, Option("--self", hidden=True)] = False,
    approve: Approve = False,
    no_approve: NoApprove = False,
) -> int:
    """Update the packages."""
    from pi_cli.commands.packages import update

    if itself or source in ("self", "pi"):
        raise UsageError("pi does not update itself. Use the tool that installed it, such as pip or uv.")
    return update(SessionOptions(trust=approve, skip=["project"] if no_approve else []), source or extension)


@app.command("list")
def list_packages(approve: Approve = False, no_approve: NoApprove = False) -> None:
    """List the packages."""
    from pi_cli.commands.packages import print_packages

    print_packages(SessionOptions(trust=approve, skip=["project"] if no_approve else []))


@app.command(hidden=True, context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def config() -> None:
    """Upstream's screen for switching resources on and off."""
    raise UsageError(
        'There is no `pi config` here. In settings.json, "skills": ["!NAME"] and its like do that.'
    )


@app.command(cls=SessionCommand)
@with_shared_options
def acp(
    options: SessionOptions,
    sign_in: Annotated[bool, Option("--login", help="Run `pi login` instead, as an editor asks.")] = False,
) -> int:
    """Serve an editor over the Agent Client Protocol."""
    if sign_in:
        login()
        return 0
    from pi_cli.acp.server import serve

    return serve(options)


@app.command()
def demo() -> int:
    """Take a scripted tour. It needs no key."""
    require_terminal()
    from pi_cli.demo import demo

    return demo()


def _refuse_typo(word: str, commands: list[str]) -> None:
    """A mistyped command would otherwise be sent to the model."""
    with importing("difflib"):
        from difflib import get_close_matches

    if close := get_close_matches(word, commands, 1, TYPO_LIKENESS):
        raise UsageError(f"There is no command {word}. Did you mean `pi {close[0]}`? To ask it: pi -- {word}")


def dispatch(args: list[str]) -> None:
    """Run the command that the arguments name. It ends by raising `SystemExit`."""
    args = apply_global_options(args)
    args = [ALIASES.get(args[0], args[0]), *args[1:]] if args else []
    commands = {
        info.name or info.callback.__name__: info for info in app.registered_commands if info.callback
    }
    first = args[0] if args else ""
    if first in CONFIGURING:
        user_settings().export_proxy()
    for warning in upstream_folder_warnings() if first in CONFIGURING or "--list-models" in args else ():
        say(warning)
    if first in (*OWN_FLAGS, *GROUPS) or "_PI_COMPLETE" in os.environ:
        for name, group in GROUPS.items():
            app.add_typer(group, name=name)
        command = typer.main.get_command(app)
    elif first in commands:
        app.registered_commands = [commands[first]]  # building the others would only take time
        command = typer.main.get_command(app)
        # None of the top-level options is given, and checking their defaults would load pydantic.
        command.params, command.add_help_option = [], False
    else:
        if first.isalpha() and (len(args) == 1 or args[1].startswith("-") or " " in args[1]):
            _refuse_typo(first, [*commands, *GROUPS])
        command = typer.main.get_command(without_command)
    command(args, prog_name="pi")
