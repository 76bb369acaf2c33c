"""What this machine lacks. The kernel is asked, so a sandbox that is there and fails still fails tests."""

import ctypes
import sys

import pytest

from pi_core.system.landlock import CREATE_RULESET

LANDLOCK_VERSION = ctypes.CDLL(None).syscall(CREATE_RULESET, None, None, 1) if sys.platform == "linux" else 0
HAS_SANDBOX = sys.platform != "linux" or LANDLOCK_VERSION >= 2
NO_SANDBOX = "commands would ask first: Landlock needs Linux 5.19 or newer"
needs_sandbox = pytest.mark.skipif(not HAS_SANDBOX, reason=NO_SANDBOX)

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's watch on system calls")
