"""The macOS sandbox: a Seatbelt profile, applied by `sandbox-exec`."""

import os
import subprocess
from typing import Any

from pi_core.system.confinement import Confinement


def command_line(confinement: Confinement) -> list[str]:
    """Later rules win. Paths travel as parameters, so no name can alter the profile."""
    paths: list[str] = []

    def rule(verdict: str, trees: list[str]) -> str:
        filters = [f'(subpath (param "P{len(paths) + index}"))' for index in range(len(trees))]
        paths.extend(trees)
        return f"({verdict} {' '.join(filters)})" if trees else ""

    profile = [
        "(version 1) (allow default) (deny file-write*)",
        "(deny appleevent-send) (deny lsopen) (deny job-creation)",  # these start programs elsewhere
        '(allow file-write-data (regex #"^/dev/(fd/|ttys)[0-9]+$") (literal "/dev/dtracehelper"))',
        rule("allow file-write*", confinement.writable),
        rule("deny file-read-data file-write*", confinement.hidden),
        rule("allow file-read-data", confinement.shown),
    ]
    if confinement.read_only:
        profile.append("(deny network*) (deny signal) (allow signal (target same-sandbox))")
    elif not confinement.network:
        profile.append("(deny network*) (allow network* (local unix-socket) (remote unix-socket))")
    parameters = [f"-DP{index}={path}" for index, path in enumerate(paths)]
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(profile), *parameters, "--"]


def spawn(
    confinement: Confinement, args: Any, shell: bool = False, **options: Any
) -> "subprocess.Popen[bytes]":
    words = [args] if isinstance(args, str | bytes | os.PathLike) else list(args)
    if shell:
        words = ["/bin/sh", "-c", *words]
    return subprocess.Popen([*command_line(confinement), *words], **options)
