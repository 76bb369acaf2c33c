"""Opening files without hanging, and replacing them without damage."""

import errno
import os
import re
import stat
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE, BOM_UTF32_LE
from pathlib import Path
from typing import BinaryIO

from pi_core.agent.tool import ToolError
from pi_core.system.files import copy_extended_attributes, replacing, set_mode, set_owner
from pi_core.system.locks import taking_turns

MAX_CHANGE_BYTES = 64 * 1024 * 1024
TURN_SECONDS = 5
NEW_FILE_MODE = 0o666  # less the umask
_KINDS = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a named pipe", stat.S_IFSOCK: "a socket"}
_BINARY_KINDS = {  # by a pattern of their first bytes
    b"%s|%s" % (BOM_UTF32_LE, BOM_UTF32_BE): "UTF-32 text (iconv can convert it)",
    b"%s|%s" % (BOM_UTF16_LE, BOM_UTF16_BE): "UTF-16 text (iconv can convert it)",
    rb"\0?(?:[\t-~]\0){8}": "probably UTF-16 text (iconv can convert it)",
    rb"\0...ftyp(?:hei[cx]|mif1)": "a HEIC image (convert it to JPEG to see it)",
    b"%PDF-": "a PDF document",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "a gzip archive",
    b"\x7fELF": "a compiled program",
    b"SQLite format 3\0": "an SQLite database",
}


def binary_kind(start: bytes) -> str | None:
    """What a file is, by its first bytes, if it is not text that the tools can show and change."""
    known = (kind for signature, kind in _BINARY_KINDS.items() if re.match(signature, start, re.DOTALL))
    return next(known, "a binary file" if b"\0" in start[:8192] else None)


def is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def check_encoding(data: bytes, written: str) -> None:
    """Refuse to put UTF-8 into a file in another encoding, such as Windows-1252 or GBK."""
    if not written.isascii() and not is_utf8(data):
        raise ToolError(
            "The file is not UTF-8, so only ASCII can be written into it. "
            "Edit around other characters, or use a command that knows its encoding."
        )


def require_regular(path: Path) -> None:
    kind = stat.S_IFMT(path.stat().st_mode)
    if kind != stat.S_IFREG:
        raise OSError(f"it is {_KINDS.get(kind, 'a device')}, not a file")


def open_regular(path: Path) -> BinaryIO:
    require_regular(path)  # merely opening a pipe or a device can block, or disturb its other users
    return path.open("rb")


def load(path: Path) -> bytes:
    """The bytes of a file that is about to be changed."""
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > MAX_CHANGE_BYTES:
            raise OSError(f"it is over the limit of {MAX_CHANGE_BYTES >> 20} MB. Use a command such as sed")
        return file.read()


def load_if_present(path: Path) -> bytes | None:
    try:
        return load(path)
    except FileNotFoundError:
        return None


def save(path: Path, before: bytes | None, after: bytes) -> None:
    """Make the file that holds `before` (`None`: no file) hold `after`. Links, mode and owner survive."""
    path = Path(os.path.realpath(path))
    with taking_turns(path.parent, TURN_SECONDS):  # with another pi, between the look and the change
        _save(path, before, after)


def _save(path: Path, before: bytes | None, after: bytes) -> None:
    if load_if_present(path) != before:
        raise OSError("another program changed it just now. Read it again")
    if before is None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, NEW_FILE_MODE) as file:
            file.write(after)
        return
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only")
    original = path.stat()
    if original.st_nlink == 1:
        try:
            _replace(path, after, original)
            return
        except OSError as error:  # a folder or an owner that is not ours, or a mounted file
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EBUSY, errno.EROFS):
                raise
    _overwrite(path, before, after)


def _replace(path: Path, data: bytes, original: os.stat_result) -> None:
    with replacing(path) as file:
        file.write(data)
        set_owner(file, original)
        set_mode(file, original.st_mode)
        copy_extended_attributes(path, file)


def _overwrite(path: Path, before: bytes, after: bytes) -> None:
    """Write in place, for a file that a rename would part from its hard links or its owner."""

    def fill(data: bytes) -> None:
        with path.open("r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())

    try:
        fill(after)
    except OSError:
        fill(before)  # needs no new space, since nothing was cut off first
        raise
