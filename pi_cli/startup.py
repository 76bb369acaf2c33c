"""How the `pi` script tunes the interpreter for a quick start and exit. `pi_core` does none of this."""

import gc
import os
import re
import sys
from collections.abc import Awaitable

from pi_cli import lazy_imports
from pi_core.system.imports import has_foreign_code, importing

# Only these packages' imports are deferred, so extensions and what they use are imported normally.
_OURS = ("pi_cli", "pi_core")
_LIBRARIES = (
    "anthropic openai google mcp mcp_types httpx2 httpcore2 anyio pydantic pydantic_core "
    "textual rich typer msgspec markdown_it platformdirs "
    "asyncio concurrent contextlib dataclasses email http importlib inspect logging pathlib shutil "
    "subprocess tempfile tokenize traceback urllib"
)
_NEEDED_BY_A_PROMPT = (
    r"pi_core\.(agent|ai|config|log|session|turn_hooks|safety\.secrets)"
    r"|pi_cli\.(render|tui\.(chat|transcript|dock))"
)
_LAZY = frozenset((*_OURS, *_LIBRARIES.split()))


def defer_imports() -> None:
    """Python 3.15's lazy imports remove most of the cost of starting. Earlier versions get a part of that."""
    lazy_imports.install()
    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(lambda importer, *_: (importer or "").partition(".")[0] in _LAZY)
        sys.set_lazy_imports("all")
        # A library that looks up its version would load three decompressors to open a missing archive.
        sys.path[:] = [entry for entry in sys.path if not entry.endswith(".zip") or os.path.exists(entry)]


def defer_own_imports() -> None:
    """For the chat's first screen. Elsewhere all are needed at once, and the hook slows a module down."""
    if sys.version_info < (3, 15):
        engine = r"pi_core\.(session|safety|sandbox|tools|undo|models|mcp|config)\..+"
        screen = r"pi_cli\.(render\.(calls|exit_lines|printing)|tui\.(launch|chat|app|actions\..+))"
        lazy_imports.LISTED |= {"pi_core": (engine, r"pi_.+"), "pi_cli": (screen, r"pi_.+")}


def resolve_deferred_imports() -> None:
    """Make the imports that our own modules have put off, so that the first prompt need not wait for them."""
    done: set[str] = set()
    while waiting := {name for name in list(sys.modules) if re.match(_NEEDED_BY_A_PROMPT, name)} - done:
        done |= waiting
        for module in map(sys.modules.__getitem__, waiting):
            with importing("whatever its names come from"):
                for name in dir(module):
                    getattr(module, name, None)


def prepare_exit() -> None:
    """Spare Python its last collection, and freeing our modules and the libraries' one by one."""
    if has_foreign_code.is_set():
        gc.unfreeze()  # an extension may count on the usual exit to close its files
        return
    packages = _LAZY - sys.stdlib_module_names
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    kept: list[object] = [sys.modules.pop(name) for name in names]
    kept.append(kept)  # a frozen cycle is never freed
    gc.freeze()


def pause_collector() -> None:
    """An SDK is thousands of lasting objects. Collecting among them stalls the loop, now and at exit."""
    gc.disable()


def resume_collector() -> None:
    """What was loaded during the pause is left out of later collections."""
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        gc.enable()


async def without_collecting(loading: Awaitable[None]) -> None:
    """Await `loading` with the collector paused."""
    pause_collector()
    try:
        await loading
    finally:
        resume_collector()
