"""Writing answers and records to stdout, whatever stands at its other end."""

import os
from collections.abc import Callable

from pi_cli.stderr import say
from pi_core.system.signals import StopSignals


def write_or_stop(data: bytes, signals: StopSignals, stop: Callable[[], object]) -> None:
    """Output that nobody can get ends the work, and sets the exit status."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:  # some callers hand over a non-blocking pipe
            os.set_blocking(1, True)
        except BrokenPipeError:
            return signals.output_closed()
        except OSError as error:
            if not signals.status:
                signals.status = 1
                say(f"Cannot write the output: {error.strerror}. Send it somewhere else.")
                stop()
            break
    return None
