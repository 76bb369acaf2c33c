"""Answers the system calls that a command's filter holds for a watcher."""

import errno
import fcntl
import os
import select
import struct
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue

from pi_core.system import orphans, procfs
from pi_core.system.call_decoder import CallDecoder
from pi_core.system.seccomp import WRITING
from pi_core.system.syscalls import Syscall, syscalls
from pi_core.system.watcher import PROCEED, LocalSocketCall, Ruling, Watcher
from pi_core.system.watching import watching

RECEIVE, SEND, SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
WAKE_ON_SAME_CPU = 1
NOTIFICATION, RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


class Listener:
    """Make it on a thread that is not filtered, and `attach` it before the filtered one makes a call.

    A process goes on with its own arguments, which it could change after the ruling. So a watcher stops
    what programs do, but not one that is written to outrun it. Landlock has no such gap.
    """

    def __init__(self, watcher: Watcher, sees_end_while_receiving: bool) -> None:
        self._watcher = watcher
        self._must_poll = not sees_end_while_receiving
        self._decoder = CallDecoder()
        self._calls = {call.number: call for call in syscalls().values()}
        self._attached: SimpleQueue[int | None] = SimpleQueue()
        self._descriptor = -1
        threading.Thread(target=self._run, name="sandbox watcher", daemon=True).start()

    def attach(self, descriptor: int | None) -> None:
        """Only the first call counts. `None` says that no filter came about."""
        self._attached.put(descriptor)

    def _run(self) -> None:
        if (descriptor := self._attached.get()) is None:
            return
        self._descriptor = descriptor
        with suppress(OSError):  # from Linux 6.6
            fcntl.ioctl(descriptor, SET_FLAGS, WAKE_ON_SAME_CPU)
        try:
            with watching(), orphans.adopting():
                self._serve(descriptor)
        finally:
            self._descriptor = -1
            os.close(descriptor)
            self._watcher.note_end()

    def _serve(self, descriptor: int) -> None:
        poller, blank = select.poll(), bytes(NOTIFICATION.size)
        poller.register(descriptor, select.POLLIN)
        # Until a call is received, a signal can interrupt it. Waiting in `RECEIVE` keeps that moment short.
        while not (self._must_poll and poller.poll()[0][1] & select.POLLHUP):
            try:
                id, pid, _, number, _, _, *args = NOTIFICATION.unpack(fcntl.ioctl(descriptor, RECEIVE, blank))
            except OSError:
                if any(events & select.POLLHUP for _, events in poller.poll(0)):
                    return
                continue
            try:
                ruling = self._judge(pid, self._calls[number], args)
            except Exception:  # the command must not wait for ever
                ruling = errno.EACCES
            self._respond(id, ruling)

    def _respond(self, id: int, ruling: Ruling | Future[Ruling]) -> None:
        if not isinstance(ruling, int):
            ruling.add_done_callback(
                lambda done: self._respond(id, errno.EACCES if done.cancelled() else done.result())
            )
            return
        try:
            fcntl.ioctl(self._descriptor, SEND, RESPONSE.pack(id, 0, -max(ruling, 0), ruling == PROCEED))
        except (OSError, ValueError):  # it was killed meanwhile
            return

    def _judge(self, pid: int, call: Syscall, args: Sequence[int]) -> Ruling | Future[Ruling]:
        match call.kind:
            case "address":
                return self._judge_addresses(pid, call, args)
            case "signal":
                return self._judge_signal(pid, call, args)
            case "session":
                self._watcher.note_session(pid)
                return PROCEED
        try:
            file_calls = self._decoder.file_calls(pid, call, args)
        except OSError as error:
            flags = args[call.arguments.index("o")] if "o" in call.arguments else WRITING
            if error.errno == errno.EPERM and call.kind != "read" and flags & WRITING:
                self._watcher.note_unseen_change()
            return PROCEED
        for file_call in file_calls:
            if ruling := self._watcher.judge_file(file_call):
                return ruling
        return PROCEED

    def _judge_addresses(self, pid: int, call: Syscall, args: Sequence[int]) -> Ruling | Future[Ruling]:
        try:
            socket_calls = list(self._decoder.socket_calls(pid, call, args))
        except OSError as error:
            return error.errno or errno.EACCES
        for each in socket_calls:
            if isinstance(each, LocalSocketCall):
                ruling: Ruling | Future[Ruling] = self._watcher.judge_local_socket(each)
            else:
                ruling = self._watcher.judge_network(each)
            if ruling:
                return ruling if len(socket_calls) == 1 else errno.EACCES
        return PROCEED

    def _judge_signal(self, pid: int, call: Syscall, args: Sequence[int]) -> Ruling:
        (target,) = struct.unpack("i", struct.pack("I", args[0] & 0xFFFFFFFF))
        if call.arguments == "d":
            target = procfs.target_of_pidfd(pid, target)
        elif not procfs.shares_process_ids(pid):
            return PROCEED
        return self._watcher.judge_signal(pid, target) if target and args[1] else PROCEED
