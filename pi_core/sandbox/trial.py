"""Runs a command that must fail to read and write where it should not, to learn whether the sandbox holds."""

import errno
import subprocess
import tempfile
from pathlib import Path

from pi_core.system.confinement import Confinement
from pi_core.system.path_table import PathTable, Right
from pi_core.system.spawn import spawn_confined
from pi_core.system.watcher import PROCEED, FileCall, Ruling

PROOF = "echo > open/file && ! echo > file && ! read line < hidden && echo confined; echo > open/watched"


class _TrialWatcher:
    watches_reads = False

    def judge_file(self, call: FileCall) -> Ruling:
        return errno.EACCES if call.path.endswith("/open/watched") else PROCEED

    def _proceed(self, *call: object, **named: object) -> Ruling:
        return PROCEED

    def _ignore(self, *facts: object, **named: object) -> None:
        pass

    judge_local_socket = judge_network = judge_signal = _proceed
    note_session = note_unseen_change = note_end = _ignore


def run_trial(sockets: tuple[str, ...], watched: bool, read_only: bool = False) -> str | None:
    """What is wrong, if anything."""
    try:
        with tempfile.TemporaryDirectory(prefix="pi-") as name:
            folder = Path(name).resolve()
            (folder / "open").mkdir()
            (folder / "hidden").write_text("secret\n")
            confinement = Confinement(
                PathTable({f"{folder}/open": Right.WRITE, f"{folder}/hidden": Right.NONE}),
                "none" if read_only else "loopback",
                read_only,
                sockets,
                watcher=_TrialWatcher() if watched else None,
            )
            pipe = subprocess.PIPE
            shell = spawn_confined(
                confinement, ["/bin/sh", "-c", PROOF], cwd=folder, env={}, stdout=pipe, stderr=pipe
            )
            output = shell.communicate()[0]
            leaked = (folder / "file").exists() or (watched and (folder / "open/watched").exists())
    except OSError as error:
        return error.strerror or str(error)
    return None if output == b"confined\n" and not leaked else "a trial command was not confined"
