"""Loads extensions, and gathers what they add."""

import asyncio
import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from itertools import chain, count
from pathlib import Path
from typing import Any

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.tool import Tool, ToolError
from pi_core.ai.model import Model
from pi_core.config.resource_files import SCRIPT_SUFFIXES
from pi_core.config.resources import split_command
from pi_core.errors import UsageError
from pi_core.events import Notice
from pi_core.extensions.api import ExtensionApi, Flag, Host
from pi_core.extensions.hooks import Hook, HookFailed, Hooks, Reason
from pi_core.system.imports import has_foreign_code, importing

ENTRY_POINT_GROUP = "pi.extensions"
MAX_NAMED = 5
END_SECONDS = 5  # for all the hooks at a session's end


class Extensions:
    """An extension that fails to load adds nothing, and becomes one of `warnings`."""

    def __init__(self, files: Sequence[Path], installed: bool, host: Host, warnings: list[str]) -> None:
        """`installed` says whether to load those that Python packages offer too."""
        self.hooks = Hooks(host.bus.emit)
        self.models: list[Model] = []
        self.tools: list[Tool[Any]] = []
        self.flags: list[Flag] = []
        self.commands: dict[str, Hook[str | None]] = {}
        self.keys: dict[str, Hook[str | None]] = {}
        self.loaded: list[ExtensionApi[Any]] = []
        self._starting: asyncio.Task[None] | None = None
        scripts = [path for path in files if path.suffix.lower() in SCRIPT_SUFFIXES]
        warnings += _unloadable(scripts)
        sources = list(_installed()) if installed else []
        paths = (path.resolve() for path in files if path not in scripts)
        for source, load in sources + [(str(path), partial(_import_file, path)) for path in paths]:
            extension = ExtensionApi[Any](source, self._free_name(Path(source).stem), host)
            try:
                _set_up(load(), extension)
            except (Exception, SystemExit) as error:
                warnings.append(
                    f"Skipped the extension {source}{_line(error, source)}: {type(error).__name__}: {error}"
                )
            else:
                self._adopt(extension)

    @property
    def sections(self) -> dict[str, str]:
        return {name: text for extension in self.loaded for name, text in extension.sections.items()}

    @property
    def statuses(self) -> dict[str, str]:
        return {key: text for extension in self.loaded for key, text in extension.statuses.items() if text}

    def start(self, reason: Reason) -> "asyncio.Task[None] | None":
        """Run the start hooks, the first time. Returns their task until that has ended."""
        if self.hooks.start and self._starting is None:
            self._starting = asyncio.create_task(self._tell(self.hooks.start, reason))
        return self._starting if self._starting and not self._starting.done() else None

    async def end(self, reason: Reason) -> None:
        if self._starting:
            self._starting.cancel()
        hooks, self.hooks.end = self.hooks.end, []
        try:
            async with asyncio.timeout(END_SECONDS):
                await self._tell(hooks, reason)
        except TimeoutError:
            self.hooks.emit(Notice(f"An extension's on_end took over {END_SECONDS} s, and was stopped."))
        for extension in self.loaded:
            for key in extension.statuses:
                extension.status(None, key)

    async def intercept(self, text: str, interrupt: Interrupt) -> str | None:
        """The prompt to send, once a command or the input hooks have had `text`. Raises `UsageError`."""
        name, rest = split_command(text)
        if name in self.commands:
            return await self.run(self.commands[name], interrupt, rest)
        with _as_usage_error():
            return await self.hooks.on_input(text, interrupt)

    async def run(self, hook: Hook[str | None], interrupt: Interrupt, *args: object) -> str | None:
        """The prompt that a command or a key leaves to send."""
        with _as_usage_error():
            prompt = await hook.call(interrupt, *args)
        return str(prompt) if prompt else None

    async def _tell(self, hooks: list[Hook[None]], reason: Reason) -> None:
        for hook in hooks:
            await self.hooks.attempt(hook, Interrupt(), reason)

    def _free_name(self, stem: str) -> str:
        """The name keys an extension's instructions and status, and two files may have the same stem."""
        taken = {extension.name for extension in self.loaded}
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        return next(name for name in names if name not in taken)

    def _adopt(self, extension: ExtensionApi[Any]) -> None:
        extension.is_loaded = True
        self.loaded.append(extension)
        self.tools += extension.tools
        self.commands |= extension.commands
        self.keys |= extension.keys
        self.flags += extension.flags
        self.models += extension.models
        self.hooks.extend(extension.hooks)


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except (HookFailed, ToolError) as failure:
        raise UsageError(str(failure)) from None


def _unloadable(scripts: list[Path]) -> list[str]:
    """One that has a Python file of its name beside it has been ported."""
    if not (left := [str(path) for path in scripts if not os.path.exists(path.with_suffix(".py"))]):
        return []
    names = ", ".join(left[:MAX_NAMED]) + (
        f" and {len(left) - MAX_NAMED} more" if len(left) > MAX_NAMED else ""
    )
    return [
        f"TypeScript extensions cannot load here, so these are off: {names}. Port each to a .py beside it."
    ]


def _set_up(loaded: Any, extension: ExtensionApi[Any]) -> None:
    has_foreign_code.set()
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
