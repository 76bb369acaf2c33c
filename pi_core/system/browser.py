"""Opening a page in the user's browser."""

import subprocess
import sys
import threading
from collections.abc import Mapping


def _opener(env: Mapping[str, str]) -> str | None:
    """Unlike `webbrowser`, this never picks a text browser, which would take over the terminal."""
    if chosen := env.get("BROWSER"):
        return chosen
    if env.get("SSH_CONNECTION"):
        return None
    if sys.platform == "darwin":
        return "open"
    if env.get("WSL_DISTRO_NAME"):
        return "wslview"
    return "xdg-open" if env.get("DISPLAY") or env.get("WAYLAND_DISPLAY") else None


def open_in_browser(url: str, env: Mapping[str, str]) -> None:
    """Does nothing where there is no browser, so the caller must show the address too."""
    if not (opener := _opener(env)) or not url.startswith(("https://", "http://")):
        return
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            [opener, url], env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
    except OSError:
        return
    threading.Thread(target=process.wait, name="browser", daemon=True).start()
