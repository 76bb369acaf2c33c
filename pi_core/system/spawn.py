"""Starts a process under this system's own sandbox."""

import subprocess
import sys
from typing import Any

from pi_core.system.confinement import Confinement
from pi_core.system.imports import importing

CAN_WATCH = sys.platform == "linux"
MATCHES_PATTERNS = sys.platform == "darwin"  # without a watcher, too


def spawn_confined(confinement: Confinement, *args: Any, **options: Any) -> "subprocess.Popen[bytes]":
    """Takes the arguments of `subprocess.Popen`."""
    if sys.platform == "darwin":
        with importing("pi_core.system.seatbelt"):
            from pi_core.system.seatbelt import spawn
    else:
        with importing("pi_core.system.landlock"):
            from pi_core.system.landlock import spawn
    return spawn(confinement, *args, **options)
