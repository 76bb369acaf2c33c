"""One call's place in the sandbox. Most calls start no process, so nothing is prepared until one does."""

import os
import shlex
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from pi_core.config.programs import distrust_folders
from pi_core.sandbox.command_watch import CommandWatch
from pi_core.sandbox.file_watch import FileWatch
from pi_core.sandbox.git_guard import GitChange, GitGuard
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
        self._watches: list[CommandWatch] = []
        self._created: list[str] = []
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
        self._git = self._git or self._guard_git()
        watch = self._watch(paths, sockets, self._git) if self._sandbox.is_watched else None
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

    def settle(self) -> list[Refusal]:
        """Put back what git must not obey, and return what was refused since the last time. It blocks."""
        for change, kept in self._git.put_back() if self._git else ():
            self._note_git_change(change, f"; it was put back, and your version is {self._places.show(kept)}")
        if not self.is_running:
            for path in self._created:
                with suppress(OSError):
                    if os.path.isdir(path):
                        os.rmdir(path)
                    elif not os.path.getsize(path):
                        os.unlink(path)
            self._created = []
            if self._watches and self._token:
                self._sandbox.proxy.dismiss(self._token)
        return self.terms.refusals.take()

    @cached_property
    def _paths(self) -> PathTable:
        sandbox, terms = self._sandbox, self.terms
        opened = {os.path.normpath(path): right for path, right in terms.opened.items()}
        for path, right in terms.opened.items():
            if right == Right.WRITE and not os.path.lexists(path) and not self._places.in_project(path):
                self._create(path)
        base = sandbox.paths(terms.limits.writes)
        distrust_folders([*self._places.folders(), *(path for path in opened if opened[path] == Right.WRITE)])
        if terms.limits.writes and sandbox.is_watched:
            opened |= dict.fromkeys(sandbox.new_caches.spares(), Right.WRITE)
        return base.opening(opened)

    def _create(self, path: str) -> None:
        """Landlock can grant only what is there. If it stays empty, it is removed again."""
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if not path.endswith("/"):
                Path(path).touch()
            self._created.append(path)

    @cached_property
    def _variables(self) -> dict[str, str]:
        sandbox, gate, limits = self._sandbox, self.terms.gate, self.terms.limits
        variables = {"TMPDIR": sandbox.own_temp} if sandbox.needs_own_temp(limits.writes) else {}
        if gate and limits.network != "none":
            proxy = sandbox.proxy
            self._token = proxy.admit(gate)
            ssh = [sys.executable, "-I", "-S", str(SSH_CLIENT), str(proxy.port), self._token]
            variables |= {"GIT_SSH_COMMAND": shlex.join(ssh), "GIT_SSH_VARIANT": "ssh"}
            variables |= proxy.variables(self._token) if limits.network == "loopback" else {}
        return variables

    def _guard_git(self) -> GitGuard:
        guard = GitGuard(
            self._places,
            map(os.path.normpath, self.terms.opened),
            self.terms.may_steer_git,
            self._note_git_change,
        )
        if self.terms.limits.writes and not self._sandbox.is_watched:
            guard.remember(self._places.folders(), hook_places_too=not self.terms.runs_only_git)
        return guard

    def _note_git_change(self, change: GitChange, outcome: str = "") -> None:
        keys = f", to set {', '.join(change.keys)}" if change.keys else ""
        text = f"write({self._places.show(change.path)}) [git would obey it later{keys}{outcome}]"
        self.terms.refusals.add(Refusal(text))

    def _watch(self, paths: PathTable, sockets: tuple[str, ...], git: GitGuard) -> CommandWatch:
        sandbox, terms = self._sandbox, self.terms
        files = FileWatch(
            sandbox.layout, paths, terms, git, sandbox.new_caches if terms.limits.writes else None
        )
        proxy = sandbox.proxy if terms.gate else None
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
