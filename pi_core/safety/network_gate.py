"""Which hosts the processes of one call may reach. It is asked from the sandbox's threads."""

import asyncio
import re
import socket
from collections.abc import Callable, Container
from concurrent.futures import Future
from contextlib import suppress

from pi_core.agent.access import Fetches
from pi_core.safety import commands, downloads
from pi_core.safety.decisions import Allow, Ask, Decision, Deny, Permissions
from pi_core.safety.policy import decide
from pi_core.safety.rules import PermissionRule
from pi_core.safety.shell import SimpleCommand
from pi_core.safety.subjects import Command
from pi_core.sandbox.refusals import Refusal, Refusals, Remedy
from pi_core.system import procfs
from pi_core.system.hosts import is_link_local, is_loopback

# Puts a question to the user while a process waits. `None` is a yes, a text a no, and an empty one no answer.
AskUser = Callable[[Callable[[], Decision]], Future[str | None]]
UNKNOWN_HOST = "\0"
LOOKUP = "fetch(HOST) [a program that ignores the proxy could not look up its host]"


def as_fetch(host: str) -> Fetches:
    return Fetches(f"//[{host}]" if ":" in host else f"//{host}")


class NetworkGate:
    def __init__(
        self,
        permissions: Callable[[], Permissions],
        command: Command | None,
        refusals: Refusals,
        ask: AskUser,
        named_hosts: Container[str],
    ) -> None:
        self._permissions = permissions
        self._command = command
        self._refusals = refusals
        self._ask = ask
        self._named_hosts = named_hosts
        self._answers: dict[str, Future[str | None]] = {}
        self._text = " ".join(part.text for part in command.script.parts).lower() if command else ""

    async def admits_host(self, host: str, pid: int, may_ask: bool) -> bool:
        if is_loopback(host):
            return True
        return await self._admits(host, pid, may_ask, lambda: self._is_own_work(host, pid))

    async def admits_address(self, ip: str, pid: int, may_ask: bool) -> bool:
        for host in self._granted_hosts():
            with suppress(OSError, UnicodeError):
                found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
                if ip in (each[4][0] for each in found) and not is_link_local(ip):
                    return True
        return await self._admits(
            ip, pid, may_ask, lambda: self._downloads_unprompted(pid) and ip not in self._text
        )

    async def admits_git(self, host: str, path: str, pushes: bool) -> bool:
        if pushes and not (self._command and self._command.publishes):
            self._refusals.add(
                Refusal("a push from inside a script; run `git push` itself, which asks", "none")
            )
            return False
        remotes = {(name, _bare(place)) for name, place in self._permissions().places.remotes}
        rule = PermissionRule("ssh", f"{host}:{_bare(path)}", literal=True)

        def decide_now() -> Decision:
            """Whoever may connect to a host may not yet read all that the user's keys open there."""
            if isinstance(denial := self._decide(host), Deny):
                return denial
            allowing = (each for each in self._permissions().allow if each.name == "ssh")
            if (host, _bare(path)) in remotes or any(each.matches_name(rule.pattern) for each in allowing):
                return Allow()
            return Ask(f"Let git reach {rule.pattern}?", "it uses your SSH keys, without seeing them", [rule])

        return await self._settle(f"SSH to {rule.pattern}", "none", decide_now, may_ask=True)

    def admits_lookup(self, pid: int) -> bool:
        network = self._permissions().network
        if network or (network is None and (self._granted_hosts() or self._downloads_unprompted(pid))):
            return True
        if network is None:
            self._refusals.add(Refusal(LOOKUP, is_routine=True))
        return False

    def _decide(self, host: str) -> Decision:
        return decide("", as_fetch(host), self._permissions())

    async def _admits(self, host: str, pid: int, may_ask: bool, is_own_work: Callable[[], bool]) -> bool:
        program = downloads.as_typed(procfs.command_line(pid))[0] if pid else ""

        def decide_now() -> Decision:
            decision, note = self._decide(host), f"{program or 'the command'} is waiting for it"
            return Ask(f"Connect to {host}?", note, decision.rules) if isinstance(decision, Ask) else decision

        if isinstance(decide_now(), Ask) and is_own_work() and not is_link_local(host):
            return True
        return await self._settle(f"fetch({host})", "rule", decide_now, may_ask)

    async def _settle(
        self, what: str, remedy: Remedy, decide_now: Callable[[], Decision], may_ask: bool
    ) -> bool:
        """One answer holds for the whole call."""
        decision = decide_now()
        if isinstance(decision, Allow):
            return True
        answer: str | None = "the user's permissions forbid it" if isinstance(decision, Deny) else ""
        if not answer and may_ask and what not in self._answers:
            self._answers[what] = self._ask(decide_now)
        if not answer and what in self._answers:
            answer = await asyncio.shield(asyncio.wrap_future(self._answers[what]))
        if answer != "":
            self._refusals.withdraw(what)
        if answer is not None:
            text = f"{what} [{answer}]" if answer else what
            self._refusals.add(Refusal(text, "none" if answer else remedy, is_routine=not may_ask))
        return answer is None

    def _is_own_work(self, host: str, pid: int) -> bool:
        """Whether git is reaching a remote, or a package manager a registry that the model did not name."""
        command, is_remote = (
            self._command,
            any(host == name for name, _ in self._permissions().places.remotes),
        )
        if not pid:
            parts = [part.core for part in command.script.parts if part.core] if command else []
            if is_remote and any(words[0] == "git" for words in parts):
                return True
            return bool(command and downloads.only_downloads(command.script)) and not self._was_named(host)
        lineage = list(procfs.lineage(pid))
        if any(commands.publishes(SimpleCommand(downloads.as_typed(words), "/")) for words in lineage[:3]):
            return bool(command and command.publishes)  # and so the user has agreed
        if is_remote and lineage and downloads.is_git(lineage[0]):
            return True
        return downloads.is_downloading(lineage) and not self._was_named(host)

    def _was_named(self, host: str) -> bool:
        return host in self._text or host in self._named_hosts

    def _downloads_unprompted(self, pid: int) -> bool:
        """Without the proxy its host is not known, so the command line must name none that would ask."""
        named = re.findall(r"://(?:[^/\s@]*@)?([^/\s:]+)", self._text)
        is_plain = all(isinstance(self._decide(host), Allow) for host in named)
        return is_plain and self._is_own_work(UNKNOWN_HOST, pid)

    def _granted_hosts(self) -> list[str]:
        """Those that the call names and may reach."""
        asked = (
            [need.pattern for need in self._command.needs if need.name == "fetch"] if self._command else []
        )
        rules = (rule.pattern for rule in self._permissions().allow if rule.name == "fetch" and rule.is_exact)
        hosts = {*asked, *(host for host in rules if host in self._text)}
        return [host for host in hosts if not isinstance(self._decide(host), Deny)]


def _bare(path: str) -> str:
    return path.strip("/").removesuffix(".git")
