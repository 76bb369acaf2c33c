"""The macOS sandbox: a Seatbelt profile, applied by `sandbox-exec`."""

import os
import subprocess
from typing import Any

from pi_core.system.confinement import Confinement
from pi_core.system.path_table import Right

# For users, logs, certificates and fonts. Others, such as the keychain and the pasteboard, stay closed.
MACH_SERVICES = """
    system.opendirectoryd.libinfo system.opendirectoryd.membership system.notification_center system.logger
    logd diagnosticd bsd.dirhelper trustd trustd.agent ocspd FSEvents cfprefsd.daemon cfprefsd.agent
    SystemConfiguration.configd SystemConfiguration.DNSConfiguration PowerManagement.control fonts
    FontObjectsServer lsd.mapdb sysmond
"""
VERDICTS = {
    Right.NONE: ["deny file-read-data file-write*"],
    Right.READ: ["allow file-read-data", "deny file-write*"],
    Right.WRITE: ["allow file-read-data file-write*"],
}


def command_line(confinement: Confinement) -> list[str]:
    """Later rules win. Paths travel as parameters, so no name can alter the profile."""
    values: list[str] = []

    def parameter(value: str) -> str:
        values.append(value)
        return f'(param "P{len(values) - 1}")'

    services = " ".join(f'(global-name "com.apple.{name}")' for name in MACH_SERVICES.split())
    profile = [
        "(version 1) (allow default)",
        "(deny appleevent-send) (deny lsopen) (deny job-creation)",  # these start programs elsewhere
        "(deny signal) (allow signal (target same-sandbox))",
        f'(deny mach-lookup (global-name-prefix "com.apple.")) (allow mach-lookup {services})',
    ]
    for path, right in sorted(confinement.paths.entries.items()):
        tree = parameter(path)
        profile += [f"({verdict} (subpath {tree}))" for verdict in VERDICTS[right]]
    for path in sorted(confinement.paths.passages):
        profile.append(f"(allow file-read-data (literal {parameter(path)}))")
    profile.append('(allow file-write-data (regex #"^/dev/(fd/|ttys)[0-9]+$") (literal "/dev/dtracehelper"))')
    profile += [f"(deny file-read-data (regex {parameter(each)}))" for each in confinement.unreadable]
    profile += [f"(deny file-write* (regex {parameter(each)}))" for each in confinement.unwritable]
    if confinement.network == "none":
        profile.append("(deny network*)")
    else:
        # By the remote address: a rule for the local one would admit every host.
        hosts = "*" if confinement.network == "open" else "localhost"
        profile.append(f'(deny network-outbound) (allow network-outbound (remote ip "{hosts}:*"))')
        resolver = ["/private/var/run/mDNSResponder"] if confinement.network == "open" else []
        for path in (*confinement.sockets, *resolver):
            profile.append(f"(allow network-outbound (remote unix-socket (subpath {parameter(path)})))")
    parameters = [f"-DP{index}={value}" for index, value in enumerate(values)]
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(profile), *parameters, "--"]


def spawn(
    confinement: Confinement, args: Any, shell: bool = False, **options: Any
) -> "subprocess.Popen[bytes]":
    words = [args] if isinstance(args, str | bytes | os.PathLike) else list(args)
    if shell:
        words = ["/bin/sh", "-c", *words]
    return subprocess.Popen([*command_line(confinement), *words], **options)
