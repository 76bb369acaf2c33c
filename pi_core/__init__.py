"""The engine behind pi. Its Python API, listed in `pi_core.api`, is imported when first used."""

import importlib
from typing import TYPE_CHECKING

from pi_core.system.imports import importing
from pi_core.version import __version__ as __version__

if TYPE_CHECKING:
    from pi_core.api import *  # noqa: F403
else:

    def __getattr__(name):
        if not name.startswith("_") or name == "__all__":
            with importing("pi_core.api"):
                api = importlib.import_module("pi_core.api")
            if name in api.__all__ or name == "__all__":
                return getattr(api, name)
        raise AttributeError(f"module 'pi_core' has no attribute {name!r}")
