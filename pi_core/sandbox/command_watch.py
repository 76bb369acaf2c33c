"""Rules on each system call of one call's processes."""

import errno
import os
import re
from collections.abc import Callable
from concurrent.futures import Future

from pi_core.config.git import read_small
from pi_core.config.places import Places
from pi_core.sandbox.file_watch import FileWatch
from pi_core.sandbox.neighbours import RESOLVER_SOCKETS, Neighbours
from pi_core.sandbox.proxy import PROXY_VARIABLES, Proxy
from pi_core.sandbox.refusals import Refusal
from pi_core.sandbox.terms import Terms
from pi_core.system import procfs
from pi_core.system.hosts import is_loopback
from pi_core.system.paths import within_any
from pi_core.system.watcher import PROCEED, FileCall, LocalSocketCall, NetworkCall, Ruling

DNS_PORT = 53
ROUTINE_SOCKETS = r"(?i)dbus|/bus$|X11|wayland|pulse|pipewire|systemd|cups"


class CommandWatch:
    def __init__(
        self,
        places: Places,
        terms: Terms,
        files: FileWatch,
        sockets: tuple[str, ...],
        neighbours: Neighbours,
        proxy: Proxy | None,
        on_end: Callable[[], None],
    ) -> None:
        self._places = places
        self._terms = terms
        self._files = files
        self._sockets = sockets
        self._neighbours = neighbours
        self._proxy = proxy
        self.note_end = on_end
        self.sessions: list[int] = []
        self.files_seen = 0

    @property
    def watches_reads(self) -> bool:
        denied = self._terms.denied
        opens_folder = any(path.endswith("/") for path in self._terms.opened)  # but not its secret files
        return self._terms.reports_reads or opens_folder or bool(denied and denied.unreadable)

    def judge_file(self, call: FileCall) -> Ruling:
        self.files_seen += 1
        if call.source in self._neighbours.sockets:
            self._neighbours.sockets.add(call.path)
        return self._files.judge(call)

    def judge_local_socket(self, call: LocalSocketCall) -> Ruling:
        address = call.address
        is_abstract = address.startswith("@")
        if call.binds:
            if not _is_taken(address):
                self._neighbours.sockets.add(address)
            return PROCEED
        if within_any(address, RESOLVER_SOCKETS):
            return PROCEED if self._may_look_up(call.pid) else errno.ECONNREFUSED
        if self._neighbours.owns_socket(address) or within_any(address, self._sockets):
            return PROCEED
        if not _is_taken(address):
            return errno.ECONNREFUSED if is_abstract else errno.ENOENT
        is_routine = re.search(ROUTINE_SOCKETS, address) is not None
        if is_abstract:
            self._terms.refusals.add(Refusal(f"the socket {address}", "unsandboxed", is_routine))
        else:
            self._terms.refusals.add(Refusal(f"socket({self._places.show(address)})", "rule", is_routine))
        return errno.EACCES

    def judge_network(self, call: NetworkCall) -> Ruling | Future[Ruling]:
        gate, proxy = self._terms.gate, self._proxy
        if gate and proxy and (call.ip, call.port) == ("127.0.0.1", proxy.port):
            proxy.expect(gate, call.pid, call.descriptor)
            return PROCEED
        if self._terms.limits.network == "open":
            return PROCEED
        if call.port == DNS_PORT and call.ip in re.findall(r"[\w.:]+", read_small("/etc/resolv.conf")):
            return PROCEED if self._may_look_up(call.pid) else errno.ENETUNREACH
        is_local = is_loopback(call.ip)
        if is_local and not _is_users_proxy(call.port):
            return PROCEED
        if not (gate and proxy):
            return errno.ENETUNREACH
        if is_local:  # it leads anywhere
            return PROCEED if gate.admits_lookup(call.pid) else errno.EACCES
        # Programs connect a datagram socket only to learn their own address, so that asks nobody.
        is_stream = procfs.is_tcp(call.pid, call.descriptor)

        async def rule() -> Ruling:
            try:
                if await gate.admits_address(call.ip, call.pid, may_ask=is_stream):
                    return PROCEED
            except OSError:
                pass
            return errno.EACCES if is_stream else errno.ENETUNREACH

        return proxy.submit(rule())

    def _may_look_up(self, pid: int) -> bool:
        """A name can carry data to whoever serves it."""
        gate = self._terms.gate
        return self._terms.limits.network == "open" or (gate is not None and gate.admits_lookup(pid))

    def judge_signal(self, pid: int, target: int) -> Ruling:
        if self._neighbours.may_signal(target):
            return PROCEED
        name = os.path.basename(next(iter(procfs.command_line(abs(target))), ""))[:40]
        text = "signalling every process" if target == -1 else f"signalling process {abs(target)} ({name})"
        self._terms.refusals.add(Refusal(text, "unsandboxed"))
        return errno.EPERM

    def note_session(self, session: int) -> None:
        self.sessions.append(session)
        self._neighbours.sessions.add(session)

    def note_unseen_change(self) -> None:
        self._terms.on_unseen_change()


def _is_taken(address: str) -> bool:
    return procfs.is_bound(address) if address.startswith("@") else os.path.lexists(address)


def _is_users_proxy(port: int) -> bool:
    urls = (os.environ.get(case(name), "") for name in PROXY_VARIABLES for case in (str.lower, str.upper))
    return any(re.search(rf"(localhost|127\.[\d.]+|::1\]):{port}\b", url) for url in urls)
