"""When pi watches a command's reads, to say which were refused. Closed files are closed either way.

Each watched read costs up to 70 µs, which a build would feel. So a command that opens many files is watched
only on its first run after a failure, and otherwise pi goes by the paths in its error messages.
"""

import os
import re

from pi_core.config.layout import Layout
from pi_core.safety import commands
from pi_core.safety.explanations import BLOCKED
from pi_core.safety.shell import CommandLine
from pi_core.sandbox.refusals import Refusal

MANY_FILES = 2000


def _line(script: CommandLine) -> str:
    return "\n".join(part.text for part in script.parts)


class ReadReports:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._heavy: set[str] = set()
        self._failed: set[str] = set()
        self._examined: set[str] = set()  # since they last succeeded

    def are_wanted(self, script: CommandLine) -> bool:
        line = _line(script)
        if line in self._failed and line not in self._examined:
            return True
        if commands.changes_nothing(script):  # such as a search, which shows where it looks
            return self._names_something_closed(script)
        return not (line in self._heavy or any(map(commands.is_build, script.parts)))

    def learn(self, script: CommandLine, was_watched: bool, files_seen: int, has_failed: bool) -> None:
        line = _line(script)
        if files_seen > MANY_FILES:
            self._heavy.add(line)
        if has_failed:
            (self._examined if was_watched else self._failed).add(line)
        else:
            self._failed.discard(line)
            self._examined.discard(line)

    def named_in(self, output: str) -> list[Refusal]:
        complaints = (line for line in output.splitlines() if re.search(BLOCKED, line))
        paths = {path: None for line in complaints for path in re.findall(r"/[^\s'\":]+", line)}
        closed = (path for path in paths if self._layout.is_closed(path))
        return [Refusal(f"read({self._layout.places.show(path)})") for path in closed if os.path.isfile(path)]

    def _names_something_closed(self, script: CommandLine) -> bool:
        paths = {path for part in script.parts for path in part.paths([*part.words[1:], *part.inputs, "."])}
        return any(self._is_closed(os.path.realpath(path)) for path in paths if os.path.exists(path))

    def _is_closed(self, path: str) -> bool:
        return self._layout.is_closed(path) or self._layout.places.holds_private(path)
