"""The `pi` script. It sets the interpreter up for a quick start before anything else is imported."""

import gc
import sys

from pi_cli.lazy_imports import defer_imports


def main() -> None:
    gc.set_threshold(50_000, 20, 100)  # start-up makes many objects and next to no garbage
    defer_imports()
    try:
        from pi_cli.app import run_command_line

        status = run_command_line(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # spares the last collection
    sys.exit(status)


if __name__ == "__main__":
    main()
