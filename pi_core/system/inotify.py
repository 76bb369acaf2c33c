"""Learns from Linux which names in some folders have changed, or else that it cannot be sure."""

import ctypes
import os
import struct
import sys
from contextlib import suppress

# Written, relabelled, closed after writing, moved, made or deleted. No link is followed.
EVENTS = 0x2 | 0x4 | 0x8 | 0xC0 | 0x100 | 0x200 | 0x2000000
OVERFLOW = 0x4000
EVENT = struct.Struct("iIII")
# ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS and F2FS. On a shared disk, others' changes would go unreported.
LOCAL_DISKS = (0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010)


class FolderWatch:
    """An event is queued before the call that caused it returns, so nothing has to be waited for."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor = (
            self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        )
        self._folders: dict[int, bytes] = {}
        self._disk = ctypes.create_string_buffer(256)

    def add(self, folder: bytes) -> None:
        if self._descriptor >= 0:
            is_local = (
                not self._libc.statfs(folder, self._disk)
                and struct.unpack_from("I", self._disk)[0] in LOCAL_DISKS
            )
            number = self._libc.inotify_add_watch(self._descriptor, folder, EVENTS) if is_local else -1
            self._folders[number] = folder.rstrip(b"/")
            if number < 0:  # such as at the user's limit
                self.close()

    def changed(self) -> set[bytes] | None:
        """The paths since the last time."""
        paths = set()
        with suppress(BlockingIOError):
            while self._descriptor >= 0:
                data, end = os.read(self._descriptor, 1 << 16), 0
                while end < len(data):
                    number, kind, _, length = EVENT.unpack_from(data, end)
                    end += EVENT.size + length
                    if kind & OVERFLOW:
                        self.close()
                    elif length:
                        paths.add(self._folders[number] + b"/" + data[end - length : end].rstrip(b"\0"))
        return paths if self._descriptor >= 0 else None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
