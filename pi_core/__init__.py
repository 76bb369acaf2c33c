"""The engine behind pi. Its Python API, listed in `pi_core.api`, is imported when first used."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from pi_core.system.imports import importing
from pi_core.system.support import unsupported_reason
from pi_core.version import __version__ as __version__


def _api() -> ModuleType:
    if reason := unsupported_reason():
        raise ImportError(reason)
    with importing("pi_core.api"):
        return importlib.import_module("pi_core.api")


def __dir__() -> list[str]:
    return [*_api().__all__, "__version__"]


if TYPE_CHECKING:
    from pi_core.api import *  # noqa: F403
else:

    def __getattr__(name):
        if name == "__all__" or (not name.startswith("_") and name in _api().__all__):
            return getattr(_api(), name)
        raise AttributeError(f"module 'pi_core' has no attribute {name!r}")
