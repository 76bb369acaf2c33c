"""An import hook: in chosen modules of the libraries, `from … import NAME` waits until NAME is first used.

An SDK names thousands of types, of which a run needs a few. Any other module is imported as usual.
"""

import builtins
import importlib
import re
import sys
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from opcode import opmap
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from pi_core.system import imports

# Python 3.15 asks for a name while it holds its own import lock, so waiting for ours too could deadlock.
importing = imports.importing if sys.version_info < (3, 15) else nullcontext
# In these packages every import of an index waits. That is a module which only re-exports names.
INDEXED = ("anthropic", "openai", "mcp")
# By package: which of its modules defer their imports from which sources. Python 3.15 needs help with fewer.
LISTED = {
    "anthropic": (r"anthropic", r"\.(lib|_cloud_clients|types\.shared)\b.*"),
    "google": (r"google\.genai(\._api_client)?", r"\.(client|types)?|pydantic|websockets\..+"),
}
if sys.version_info < (3, 15):
    LISTED |= {
        "anthropic": (r"anthropic(\._base_client)?", r"\._error_classes|" + LISTED["anthropic"][1]),
        "textual": (r"textual\.(types|design|layout|worker_manager|css\.stylesheet)", r"(textual|rich)\..+"),
    }
# All that imports by name, a docstring and a written-out `__all__` compile to.
_INSTRUCTIONS = """
    CACHE RESUME NOP EXTENDED_ARG LOAD_CONST LOAD_SMALL_INT LOAD_COMMON_CONSTANT IMPORT_NAME IMPORT_FROM
    STORE_NAME POP_TOP BUILD_LIST LIST_APPEND LIST_EXTEND RETURN_VALUE RETURN_CONST
"""
_INDEX_OPCODES = {opmap[name] for name in _INSTRUCTIONS.split() if name in opmap}


class Deferred:
    """It stands for a name, and takes the `__module__` that an SDK gives its public ones."""

    def __init__(self, source: str, name: str) -> None:
        self.source, self.name = source, name


class Builtins(dict[str, Any]):
    """Python looks here for a name that a module's globals lack."""

    load: Callable[[str], object]

    def __missing__(self, name: str) -> object:
        return self.load(name)


class LazyScope:
    """The local scope of a module's code. It keeps deferred names out of the globals until they are used."""

    def __init__(self, module: ModuleType, sources: str) -> None:
        self._module, self._globals, self._sources = module, vars(module), sources
        self._deferred: dict[str, Deferred] = {}
        self._star_sources: list[str] = []
        self._own_getattr: Callable[[str], object] | None = None
        self._builtins = Builtins(vars(builtins), __import__=self._import)
        self._builtins.load = self._load

    def run(self, code: CodeType) -> None:
        self._globals |= {"__builtins__": self._builtins, "__getattr__": self._get, "__dir__": self._names}
        self._builtins["locals"] = lambda: ChainMap[str, object](self._globals, dict(self._deferred))
        exec(code, self._globals, self)  # type: ignore[arg-type]
        self._builtins["locals"] = locals
        for name in self._submodules() & self._deferred.keys():  # importing the submodule would take the name
            self._load(name)

    def __getitem__(self, name: str) -> object:
        return self._globals[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, Deferred):
            self._deferred[name] = value
            self._globals.pop(name, None)
            self._builtins.pop(name, None)
        elif name == "__getattr__":
            self._own_getattr = value
        else:
            self._globals[name] = value

    def __delitem__(self, name: str) -> None:
        self._globals.pop(name, None)
        self._deferred.pop(name, None)

    def _import(self, name: str, scope: Any, caller: Any, names: Sequence[str] | None, level: int) -> object:
        source = "." * level + name
        if not (caller is self and names and re.fullmatch(self._sources, source)) or source in sys.modules:
            return builtins.__import__(name, scope, None, names or (), level)
        if "*" in names:
            self._star_sources.append(source)
            return SimpleNamespace()
        return SimpleNamespace(**{each: Deferred(source, each) for each in names})

    def _from(self, source: str, name: str) -> dict[str, Any]:
        names: dict[str, Any] = {}
        with importing(f"{self._module.__package__}{source}" if source[0] == "." else source):
            exec(f"from {source} import {name}", {"__package__": self._module.__package__}, names)
        return names

    def _load(self, name: str) -> object:
        deferred = self._deferred[name]
        value = self._globals[name] = self._from(deferred.source, deferred.name)[deferred.name]
        if "__module__" in vars(deferred):
            value.__module__ = deferred.__module__
        return value

    def _load_stars(self) -> None:
        for source in self._star_sources:
            self._globals |= self._from(source, "*")
        self._star_sources = []

    def _get(self, name: str) -> object:
        package, path = self._module.__name__, self._globals.get("__path__")
        if name in self._deferred and not (path and self._deferred[name].source == "."):  # else a submodule
            return self._load(name)
        if name == "__all__":  # for `import *`
            return [each for each in self._names() if not each.startswith("_")]
        if path and PathFinder.find_spec(f"{package}.{name}", path):
            with importing(f"{package}.{name}"):
                return importlib.import_module(f"{package}.{name}")
        if not name.startswith("_"):
            self._load_stars()
        if name in self._globals:
            return self._globals[name]
        if self._own_getattr:
            return self._own_getattr(name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def _names(self) -> list[str]:
        self._load_stars()
        return sorted({*self._globals, *self._deferred, *self._submodules()})

    def _submodules(self) -> set[str]:
        inside = [each.source.removeprefix(self._module.__name__) for each in self._deferred.values()]
        names = {source.split(".")[1] for source in inside if source.startswith(".")} - {""}
        return names if "__path__" in self._globals else set()


class LazyLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        code = self.get_code(self.name)
        assert code
        if sources := _sources_of(self.name):
            LazyScope(module, sources).run(code)
        elif _INDEX_OPCODES.issuperset(code.co_code[::2]):
            LazyScope(module, "(?!__future__).+").run(code)
        else:
            exec(code, vars(module))


class LazyFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        is_listed = _sources_of(name)
        spec = PathFinder.find_spec(name, path) if is_listed or name.partition(".")[0] in INDEXED else None
        if spec and type(spec.loader) is SourceFileLoader and (is_listed or spec.submodule_search_locations):
            spec.loader = LazyLoader(name, spec.loader.path)
        return spec


def _sources_of(module: str) -> str | None:
    listed = LISTED.get(module.partition(".")[0])
    return listed[1] if listed and re.fullmatch(listed[0], module) else None


def install() -> None:
    sys.meta_path.insert(0, LazyFinder())
