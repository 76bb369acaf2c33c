"""Where pi keeps its files, and where a project begins."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from pi_core.system.files import write_private


def _choice_file() -> Path:
    """It names the folder that the user chose to share with upstream. Empty, it says that they declined."""
    return platformdirs.user_config_path("pi") / "shared-folder"


def _single_folder() -> Path | None:
    folder = os.environ.get("PI_CODING_AGENT_DIR")
    if not folder:
        with suppress(OSError):
            folder = os.fsdecode(_choice_file().read_bytes()).strip()
    return Path(os.path.expanduser(folder)).absolute() if folder else None


def unclaimed_upstream_folder() -> Path | None:
    """Upstream's folder, while pi has no configuration of its own and the user has not yet chosen."""

    def is_configured(folder: Path) -> bool:
        return any(os.path.exists(folder / name) for name in ("settings.json", "auth.json", "models.json"))

    theirs = Path.home() / ".pi/agent"
    if os.environ.get("PI_CODING_AGENT_DIR") or not is_configured(theirs) or os.path.exists(_choice_file()):
        return None
    return None if is_configured(config_dir()) else theirs


def share_folder(folder: Path | None) -> None:
    """From now on, keep all of pi's files in `folder`. `None` records that the user declined."""
    write_private(_choice_file(), os.fsencode(f"{folder}\n") if folder else b"")


def is_offline() -> bool:
    """Whether pi must not use the network unasked, as to fetch a package or a list of models."""
    return os.environ.get("PI_OFFLINE", "").lower() not in ("", "0", "false", "no")


def config_dir() -> Path:
    """What users write: settings, models, keys, instructions, skills, rules, extensions, themes."""
    return _single_folder() or platformdirs.user_config_path("pi")


def data_dir() -> Path:
    """What pi writes: sessions, checkpoints, trust, editor history."""
    return _single_folder() or platformdirs.user_data_path("pi")


def project_root(cwd: Path) -> Path:
    """The git root above `cwd`, else `cwd`. A repository of dotfiles does not make all of home a project."""
    root = next((folder for folder in (cwd, *cwd.parents) if os.path.lexists(folder / ".git")), cwd)
    return cwd if root != cwd and os.path.realpath(root) == os.path.realpath(Path.home()) else root


def project_folders(cwd: Path) -> list[Path]:
    """From the project's root down to `cwd`. What lies in the home folder itself is the user's own."""
    downward = [*reversed(cwd.parents), cwd]
    homes = (Path.home(), Path.home().resolve())
    return [folder for folder in downward[downward.index(project_root(cwd)) :] if folder not in homes]
