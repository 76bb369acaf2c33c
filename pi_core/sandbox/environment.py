"""The variables that a tool's processes are given."""

import os
import subprocess
from collections.abc import Callable
from typing import Any

from pi_core.agent.tool import Spawn

Environment = dict[str, str]


def with_environment(spawn: Spawn, change: Callable[[Environment], Environment]) -> Spawn:
    def start(*args: Any, env: Environment | None = None, **options: Any) -> "subprocess.Popen[bytes]":
        return spawn(*args, env=change(dict(os.environ) if env is None else env), **options)

    return start
