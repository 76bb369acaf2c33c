"""Where pi keeps its files, and where a project begins."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def shared_folder_record() -> Path:
    """It names the folder that the user chose to share with upstream. Empty, it says that they declined."""
    return platformdirs.user_config_path("pi") / "shared-folder"


def _single_folder() -> Path | None:
    folder = os.environ.get("PI_CODING_AGENT_DIR")
    if not folder:
        with suppress(OSError):
            folder = os.fsdecode(shared_folder_record().read_bytes()).strip()
    return Path(os.path.expanduser(folder)).absolute() if folder else None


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


def project_pi_folder(cwd: Path) -> Path:
    """The root's `.pi`. If there is none, one in the working folder counts, since upstream looks there."""
    at_root, here = project_root(cwd) / ".pi", cwd / ".pi"
    return here if here != at_root and not os.path.isdir(at_root) and os.path.isdir(here) else at_root
