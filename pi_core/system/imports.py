"""Imports that are put off until first use, and so may happen on any thread."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from types import FrameType

_IMPORT_LOCK = threading.RLock()
_NO_LOCK = nullcontext()
has_foreign_code = threading.Event()  # set once an extension has been imported


def importing(module: str) -> AbstractContextManager[object]:
    """Every import inside a function stands in `with importing("its.module"):`, which a test checks.

    Python locks each module separately. Two threads that enter one package by different modules, as two
    libraries with a common dependency do, can take those locks in opposite orders and fail. So first imports
    take turns. A module that is already there does not wait behind another library.
    """
    return _NO_LOCK if module in sys.modules or _is_inside_an_import() else _IMPORT_LOCK


def _is_inside_an_import() -> bool:
    """Then the thread has its turn, or is an extension's and holds a lock that another may wait for."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None
