"""Finds and loads extensions, and gathers what they add."""

import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.tool import Tool, ToolError
from pi_core.ai.model import Model
from pi_core.config.markdown import list_folder
from pi_core.config.resources import split_command
from pi_core.errors import ConfigError, UsageError
from pi_core.extensions.api import Extension, Host
from pi_core.extensions.hooks import Hook, HookFailed, Hooks
from pi_core.system.imports import importing

ENTRY_POINT_GROUP = "pi.extensions"


class Extensions:
    """An extension that fails to load adds nothing, and becomes one of `warnings`."""

    def __init__(self, folders: list[Path], files: Sequence[Path], host: Host, warnings: list[str]) -> None:
        self.hooks = Hooks(host.notify)
        self.models: list[Model] = []
        self.tools: list[Tool[Any]] = []
        self._commands: dict[str, Hook[str | None]] = {}
        for path in files:
            if not os.path.isfile(host.cwd / path):
                raise ConfigError(f"There is no extension file {path}. Give the path of a Python file.")
        found = [path for folder in folders for path in list_folder(folder / "extensions", ".py")]
        paths = dict.fromkeys((host.cwd / path).resolve() for path in (*found, *files))
        sources = list(_installed())
        sources += [(str(path), partial(_import_file, path)) for path in paths]
        for source, load in sources:
            extension = Extension(source, host)
            try:
                _set_up(load(), extension)
            except (Exception, SystemExit) as error:
                warnings.append(
                    f"Skipped the extension {source}{_line(error, source)}: {type(error).__name__}: {error}"
                )
            else:
                self._adopt(extension)

    def commands(self) -> dict[str, str]:
        """The slash commands, with their descriptions."""
        return {
            name: (hook.function.__doc__ or "").strip().partition("\n")[0]
            for name, hook in self._commands.items()
        }

    async def run_command(self, text: str, interrupt: Interrupt) -> str | None:
        """The prompt to send: `text` itself unless it names a command, which may leave nothing to send."""
        name, rest = split_command(text)
        if name not in self._commands:
            return text
        try:
            prompt = await self._commands[name].call(interrupt, rest)
        except (HookFailed, ToolError) as failure:
            raise UsageError(str(failure)) from None
        return str(prompt) if prompt else None

    def _adopt(self, extension: Extension) -> None:
        self.tools += extension.tools
        self._commands |= extension.commands
        self.models += extension.models
        self.hooks.extend(extension.hooks)


def _set_up(loaded: Any, extension: Extension) -> None:
    setup = getattr(loaded, "setup", loaded)
    if not callable(setup):
        raise TypeError("it must define setup(pi)")
    if hasattr(result := setup(extension), "__await__"):
        result.close()
        raise TypeError("setup(pi) must be a plain function, not async")


def _import_file(path: Path) -> object:
    """Compiled afresh each time: a cached file would go stale, and would change a trusted folder."""
    name = f"pi_extension_{path.stem}"
    spec = spec_from_file_location(name, path)
    if spec is None:
        raise TypeError("its name must end in .py")
    module = module_from_spec(spec)
    sys.modules[name] = module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
    return module


def _line(error: BaseException, source: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
    return f", line {lines[-1]}" if lines else ""


def _installed() -> Iterator[tuple[str, Callable[[], object]]]:
    if any(map(_declares_extensions, sys.path)):
        with importing("importlib.metadata"):
            from importlib.metadata import entry_points

        yield from ((point.value, point.load) for point in entry_points(group=ENTRY_POINT_GROUP))


def _declares_extensions(folder: str) -> bool:
    """A quick look first, because importlib.metadata would add some 20 ms to every start."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith("-info") and os.access(path := f"{folder}/{name}/entry_points.txt", os.R_OK):
                with open(path, "rb") as file:
                    if ENTRY_POINT_GROUP.encode() in file.read():
                        return True
    return False
