"""Python 3.15's lazy imports, which remove most of the cost of starting. Earlier versions go without."""

import sys

# Only these packages' imports are deferred, so extensions and what they use are imported normally.
_OURS = ("pi_cli", "pi_core")
_LIBRARIES = (
    "anthropic openai google httpx2 httpcore2 anyio pydantic pydantic_core "
    "textual rich typer msgspec markdown_it platformdirs "
    "asyncio concurrent contextlib dataclasses email http importlib inspect logging pathlib shutil "
    "subprocess tempfile tokenize traceback urllib"
)
_LAZY = frozenset((*_OURS, *_LIBRARIES.split()))


def defer_imports() -> None:
    """For the rest of the process."""
    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(lambda importer, *_: (importer or "").partition(".")[0] in _LAZY)
        sys.set_lazy_imports("all")


def resolve_deferred_imports() -> None:
    """Make the imports that our own modules have put off, so that the first prompt need not wait for them."""
    done: set[str] = set()
    while waiting := {name for name in list(sys.modules) if name.partition(".")[0] in _OURS} - done:
        done |= waiting
        for module in map(sys.modules.__getitem__, waiting):
            for name in list(vars(module)):
                getattr(module, name, None)
