"""From the arguments to the exit status. Errors reach the user as a line, not a traceback."""

from pi_cli.front_ends import has_terminal, open_chat
from pi_cli.remedies import with_flag
from pi_cli.stderr import say
from pi_core.errors import PiError, UndoError
from pi_core.session.options import SessionOptions


def run_command_line(args: list[str]) -> int | str | None:
    try:
        return _run(args)
    except SystemExit as exit:
        return exit.code
    except PiError as error:
        say(with_flag(str(error), error.remedy))
        return 1 if isinstance(error, UndoError) else 2
    except OSError as error:
        gone = isinstance(error, FileNotFoundError) and error.filename is None
        say("The working folder is gone. Change to another." if gone else str(error))
        return 1


def _run(args: list[str]) -> int:
    if args in ([], ["chat"]) and has_terminal():  # the usual launch has nothing to parse, so Typer stays out
        return open_chat(SessionOptions(), [])
    from pi_cli.app import dispatch

    dispatch(args)
    return 0
