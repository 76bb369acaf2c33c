"""Before Python 3.15: an SDK's index module, which only re-exports names, imports each on its first use.

Such modules name thousands of types, of which a run needs a few. Any other module is imported as usual.
"""

import builtins
import importlib
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from opcode import opmap
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from pi_core.system.imports import importing

PACKAGES = ("anthropic", "openai")
# A package's top does more than re-export, but not with the names from these, which load all the rest.
RARELY_USED = {"anthropic": r"_cloud_clients\..+|lib"}
# All that imports by name, a docstring and a written-out `__all__` compile to.
_INSTRUCTIONS = """
    CACHE RESUME NOP EXTENDED_ARG LOAD_CONST LOAD_SMALL_INT IMPORT_NAME IMPORT_FROM STORE_NAME POP_TOP
    BUILD_LIST LIST_APPEND LIST_EXTEND RETURN_VALUE RETURN_CONST
"""
_UNDERSTOOD = {opmap[name] for name in _INSTRUCTIONS.split() if name in opmap}


class Deferred:
    """It stands for a name, and takes the `__module__` that an SDK gives its public ones."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def load(self, package: str) -> object:
        with importing(package + self.module):
            value = getattr(importlib.import_module(self.module, package), self.name)
        if "__module__" in vars(self):
            value.__module__ = self.__module__
        return value


def _importer(sources: str) -> Callable[..., object]:
    def defer(name: str, scope: Any, local_scope: Any, names: Sequence[str] | None, level: int) -> object:
        if not (level and re.fullmatch(sources, name) and names and "*" not in names):
            return builtins.__import__(name, scope, local_scope, names or (), level)
        return SimpleNamespace(**{each: Deferred("." * level + name, each) for each in names})

    return defer


class IndexLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        code, scope = self.get_code(module.__name__), vars(module)
        assert code
        is_index = _UNDERSTOOD.issuperset(code.co_code[::2])
        defines_code = any(isinstance(each, CodeType) for each in code.co_consts)
        sources = ".+" if is_index else None if defines_code else RARELY_USED.get(module.__name__)
        if not sources:
            return exec(code, scope)
        scope["__builtins__"] = vars(builtins) | {"__import__": _importer(sources)}
        exec(code, scope)
        scope["__builtins__"] = vars(builtins)
        deferred = {name: scope.pop(name) for name in list(scope) if isinstance(scope[name], Deferred)}
        submodules = {each.module[1:].partition(".")[0] for each in deferred.values()} - {""}

        def resolve(name: str) -> object:
            if name == "__all__":  # for `import *`
                return [each for each in (*scope, *deferred, *submodules) if not each.startswith("_")]
            if name in deferred:
                scope[name] = deferred[name].load(module.__name__)
            elif not name.startswith("__") and _is_submodule(module, name):
                with importing(f"{module.__name__}.{name}"):
                    importlib.import_module(f".{name}", module.__name__)
            else:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return scope[name]

        scope |= {"__getattr__": resolve, "__dir__": lambda: sorted({*scope, *deferred, *submodules})}
        for name in submodules & deferred.keys():  # importing the submodule would take the name
            resolve(name)
        return None


def _is_submodule(package: ModuleType, name: str) -> bool:
    return PathFinder.find_spec(f"{package.__name__}.{name}", package.__path__) is not None


class IndexFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.partition(".")[0] in PACKAGES else None
        if spec and spec.origin and spec.submodule_search_locations and type(spec.loader) is SourceFileLoader:
            spec.loader = IndexLoader(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, IndexFinder())
