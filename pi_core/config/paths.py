"""Where pi keeps its files, and where a project begins."""

import os
from pathlib import Path

import platformdirs


def _single_folder() -> Path | None:
    folder = os.environ.get("PI_CODING_AGENT_DIR")
    return Path(os.path.expanduser(folder)).absolute() if folder else None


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
