"""The `pi` script. It sets the interpreter up for a quick start before anything else is imported."""

import atexit
import gc
import io
import os
import sys

from pi_cli.search_path import set_foreign_paths_aside


def _prepare_streams() -> None:
    # A closed stream's number would go to the next file to be opened, such as the session's.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    gc.set_threshold(500_000)  # start-up makes many objects and next to no garbage
    _prepare_streams()
    set_foreign_paths_aside()
    from pi_core.system.support import unsupported_reason

    if reason := unsupported_reason():
        print(f"pi: {reason}", file=sys.stderr)
        sys.exit(2)
    os.environ |= {"AI_AGENT": "pi", "PI_CODING_AGENT": "true"}  # programs look for these
    try:
        from pi_cli.startup import defer_imports, prepare_exit

        atexit.register(prepare_exit)  # the first, so it runs last
        defer_imports()
        from pi_cli.command_line import run_command_line

        status = run_command_line(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


if __name__ == "__main__":
    main()
