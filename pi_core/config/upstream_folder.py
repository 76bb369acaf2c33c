"""Sharing the TypeScript pi's folder, and what it has noted there."""

import os
from contextlib import suppress
from pathlib import Path

from pi_core.config.files import read_json
from pi_core.config.paths import config_dir, shared_folder_record
from pi_core.errors import ConfigError
from pi_core.system.files import write_private


def unclaimed_upstream_folder() -> Path | None:
    """Upstream's folder, while pi has no configuration of its own and the user has not yet chosen."""
    theirs = Path.home() / ".pi/agent"
    if os.environ.get("PI_CODING_AGENT_DIR") or os.path.exists(shared_folder_record()):
        return None
    return (
        theirs
        if os.path.isdir(theirs) and not _is_configured(config_dir()) and _is_configured(theirs)
        else None
    )


def share_folder(folder: Path | None) -> None:
    """From now on, keep all of pi's files in `folder`. `None` records that the user declined."""
    write_private(shared_folder_record(), os.fsencode(f"{folder}\n") if folder else b"")


def upstreams_trust(cwd: Path) -> bool | None:
    """What the user told upstream about this folder, or the nearest above it."""
    with suppress(ConfigError):
        decisions = read_json(config_dir() / "trust.json")
        given = (decisions.get(str(folder)) for folder in (cwd, *cwd.parents) if decisions)
        return next((each for each in given if isinstance(each, bool)), None)
    return None


def _is_configured(folder: Path) -> bool:
    """Installing a package is no answer to the offer."""
    with suppress(ConfigError):
        if not read_json(folder / "settings.json").keys() - {"packages"}:
            return any(os.path.exists(folder / name) for name in ("auth.json", "models.json"))
    return True
