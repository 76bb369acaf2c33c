"""Whether pi can run on this system. Ask before importing the rest of this folder, which needs POSIX."""

import sys


def unsupported_reason() -> str | None:
    if sys.platform == "win32":
        return "On Windows, pi needs WSL: run `wsl --install`, then install and start pi inside it."
    return None
