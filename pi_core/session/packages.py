"""The packages of the user and of a project, for commands that open no session."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pi_core.config.package_store import listed_packages
from pi_core.config.packages import Package
from pi_core.config.paths import config_dir, project_pi_folder
from pi_core.safety.trust import keeping_trust
from pi_core.session.configuration import Configuration
from pi_core.session.options import SessionOptions


@contextmanager
def changing_folder(cwd: Path, of_project: bool) -> Iterator[Path]:
    """The folder whose files the user is about to change. A trusted project stays trusted."""
    if of_project:
        with keeping_trust(cwd):
            yield project_pi_folder(cwd)
    else:
        yield config_dir()


def packages_by_folder(options: SessionOptions) -> dict[Path, list[Package]]:
    """The user's, and those of a trusted project."""
    return {folder: listed_packages(folder) for folder in Configuration(options).folders}
