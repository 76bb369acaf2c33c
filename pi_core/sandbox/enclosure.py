"""One call's place in the sandbox. Most calls start no process, so nothing is prepared until one does."""

import os
import shlex
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from pi_core.config.programs import distrust_folders
from pi_core.sandbox.command_watch import CommandWatch
from pi_core.sandbox.file_watch import FileWatch
from pi_core.sandbox.git_guard import GitGuard
from pi_core.sandbox.git_settings import GitChange, GitSettings
from pi_core.sandbox.git_survey import GitSurvey
from pi_core.sandbox.new_paths import NewPaths
from pi_core.sandbox.proxy import Proxy
from pi_core.sandbox.refusals import Refusal
from pi_core.sandbox.sandbox import Sandbox
from pi_core.sandbox.terms import Terms
from pi_core.system.confinement import Confinement
from pi_core.system.globs import posix_escape
from pi_core.system.path_table import PathTable, Right
from pi_core.system.spawn import MATCHES_PATTERNS, spawn_confined

SSH_CLIENT = Path(__file__).with_name("git_ssh_client.py")


class Enclosure:
    def __init__(self, sandbox: Sandbox, terms: Terms) -> None:
        self._sandbox = sandbox
        self._places = sandbox.layout.places
        self.terms = terms
        self._git: GitGuard | None = None
        self._survey: GitSurvey | None = None
        self._watches: list[CommandWatch] = []
        self._new_paths = NewPaths()
        self._token = ""

    @property
    def is_running(self) -> bool:
        """Whether any of its processes is known to be left."""
        return not self._sandbox.running.isdisjoint(self._watches)

    @property
    def files_seen(self) -> int:
        return sum(watch.files_seen for watch in self._watches)

    def spawn(
        self, *args: Any, env: dict[str, str] | None = None, **options: Any
    ) -> "subprocess.Popen[bytes]":
        """A stand-in for `Popen` that confines what it starts."""
        terms, paths = self.terms, self._paths
        sockets = (*self._sandbox.sockets, *terms.sockets)
        watch = self._watch(paths, sockets) if self._sandbox.is_watched else None
        if terms.limits.writes and not (watch or self._survey):
            hooks = [] if terms.only_checks_out else self._places.hook_places
            self._survey = GitSurvey(self._git_settings, self._places.folders(), hooks)
        confinement = Confinement(
            paths, terms.limits.network, terms.limits.is_read_only, sockets, bool(terms.sockets), watch
        )
        if MATCHES_PATTERNS:
            self._add_patterns(confinement)
        try:
            process = spawn_confined(
                confinement, *args, env=dict(os.environ if env is None else env) | self._variables, **options
            )
        except BaseException:
            self._sandbox.running.difference_update([watch])
            raise
        if watch and not options.get("start_new_session"):
            watch.note_session(os.getsid(0))
        return process

    def settle(self, is_last: bool = False) -> list[Refusal]:
        """Put back what git must not obey, and return what was refused since the last time. It blocks."""
        for change, kept in self._put_back():
            self._note_git_change(change, f"; your version was moved to {self._places.show(kept)}")
        if is_last or not self.is_running:
            self._new_paths.clean_up()
            if self._watches and self._token:
                self._proxy.dismiss(self._token)
        return self.terms.refusals.take()

    @cached_property
    def _paths(self) -> PathTable:
        sandbox, terms = self._sandbox, self.terms
        opened = {os.path.normpath(path): right for path, right in terms.opened.items()}
        for path, right in terms.opened.items():
            if right == Right.WRITE and not os.path.lexists(path) and not self._places.in_project(path):
                stand_ins = self._new_paths.prepare(path, sandbox.is_watched)
                opened |= dict.fromkeys(stand_ins, Right.WRITE)
        base = sandbox.paths(terms.limits.writes)
        distrust_folders([*self._places.folders(), *(path for path in opened if opened[path] == Right.WRITE)])
        if terms.limits.writes and sandbox.is_watched:
            opened |= dict.fromkeys(sandbox.new_caches.spares(), Right.WRITE)
        return base.opening(opened)

    @cached_property
    def _proxy(self) -> Proxy:
        return self._sandbox.proxy

    @cached_property
    def _variables(self) -> dict[str, str]:
        sandbox, gate, limits = self._sandbox, self.terms.gate, self.terms.limits
        variables = {"TMPDIR": sandbox.own_temp} if sandbox.needs_own_temp(limits.writes) else {}
        if gate and limits.network != "none":
            proxy = self._proxy
            self._token = proxy.admit(gate)
            ssh = [sys.executable, "-I", "-S", str(SSH_CLIENT), str(proxy.port), self._token]
            variables |= {"GIT_SSH_COMMAND": shlex.join(ssh), "GIT_SSH_VARIANT": "ssh"}
            variables |= proxy.variables(self._token) if limits.network == "loopback" else {}
        return variables

    @cached_property
    def _git_settings(self) -> GitSettings:
        opened = map(os.path.normpath, self.terms.opened)
        return GitSettings(self._places, self._sandbox.users_git_settings, opened, self.terms.may_steer_git)

    def _put_back(self) -> list[tuple[GitChange, str]]:
        survey, self._survey = self._survey, None
        if survey:
            return survey.look_again().put_back()
        return self._git.put_back() if self._git else []

    def _note_git_change(self, change: GitChange, outcome: str = "") -> None:
        keys = f", to set {', '.join(change.keys)}" if change.keys else ""
        text = f"write({self._places.show(change.path)}) [git would obey it later{keys}{outcome}]"
        self.terms.refusals.add(Refusal(text))

    def _watch(self, paths: PathTable, sockets: tuple[str, ...]) -> CommandWatch:
        sandbox, terms = self._sandbox, self.terms
        git = self._git = self._git or GitGuard(self._git_settings, self._note_git_change)
        files = FileWatch(
            sandbox.layout,
            paths,
            terms,
            git,
            self._new_paths,
            sandbox.new_caches if terms.limits.writes else None,
        )
        proxy = self._proxy if terms.gate else None
        watch: CommandWatch = CommandWatch(
            self._places,
            terms,
            files,
            sockets,
            sandbox.neighbours,
            proxy,
            lambda: sandbox.running.discard(watch),
        )
        sandbox.running.add(watch)
        self._watches.append(watch)
        return watch

    def _add_patterns(self, confinement: Confinement) -> None:
        denied, places = self.terms.denied, self._places
        if denied:
            confinement.unreadable, confinement.unwritable = denied.unreadable, denied.unwritable
        if not any(map(places.is_control, self.terms.opened)):
            # Hooks have no dot in their names, and git's samples do.
            hooks = [
                f"^{posix_escape(top)}/(.*/)?\\.git/(modules/.*/)?hooks/[^/.]*$" for top in places.folders()
            ]
            confinement.unwritable = [*confinement.unwritable, *hooks]
        # Seatbelt cannot tell who made a socket, so commands get a temp folder of their own for theirs.
        confinement.sockets += (os.path.realpath(self._sandbox.own_temp),)
