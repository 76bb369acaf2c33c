"""Finds what a command that is not watched has done to git's hooks and settings, by looking twice."""

import os
import time
from contextlib import suppress

from pi_core.sandbox.git_settings import (
    MAX_SEARCHED_FOLDERS,
    GitSettings,
    files_in,
    repositories_in,
    settings_in,
)

CLOCK_TICK_SECONDS = 0.02


class GitSurvey:
    """Takes the first look. Repositories are looked for in `tops`, and hooks in `hook_places`."""

    def __init__(self, settings: GitSettings, tops: list[str], hook_places: list[str]) -> None:
        self._settings, self._hook_places = settings, hook_places
        self._tops = [*settings.places.git_folders, *tops]
        self._began = time.time() - CLOCK_TICK_SECONDS
        self._known = self._repositories()
        settings.remember(self._files(self._known))

    def look_again(self) -> GitSettings:
        """The search is bounded, so a repository that it has not seen before need not be new."""
        repositories = set(self._known)
        for place in self._repositories() - self._known:
            with suppress(OSError):
                if max(os.lstat(each).st_ctime for each in (place, os.path.dirname(place))) > self._began:
                    repositories.add(place)
        self._settings.before = dict.fromkeys(self._files(repositories)) | self._settings.before
        return self._settings

    def _repositories(self) -> set[str]:
        return {found for top in self._tops for found in repositories_in(top, MAX_SEARCHED_FOLDERS)}

    def _files(self, repositories: set[str]) -> list[str]:
        hooks = (file for place in self._hook_places for file in files_in(place))
        return [*hooks, *(file for place in repositories for file in settings_in(place))]
