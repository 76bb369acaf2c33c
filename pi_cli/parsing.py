"""Where reading the command line differs from Typer's own way."""

import inspect
import os
import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from typer.core import TyperCommand, TyperOption

from pi_cli.options import session_options
from pi_core.errors import UsageError
from pi_core.system.imports import importing

_SESSION_REFERENCE = r".*\.jsonl|[0-9a-f]{8}[0-9a-f-]*"


def apply_global_options(args: list[str]) -> list[str]:
    """Obey those that hold for every command, wherever they stand, and return the other arguments."""
    rest: list[str] = []
    pending = iter(args)
    for arg in pending:
        name, has_value, value = arg.partition("=") if arg.startswith("--") else (arg, "", "")
        if arg == "--offline":
            os.environ["PI_OFFLINE"] = "1"
        elif name in ("-C", "--cd", "--agent-dir"):
            _use_folder(name, value if has_value else next(pending, ""))
        else:
            rest.append(arg)
            if arg == "--" or rest[:2] == ["mcp", "add"]:  # a server's command has options of its own
                rest += pending
    return rest


def _use_folder(option: str, name: str) -> None:
    folder = os.path.abspath(os.path.expanduser(name))
    if not name:
        raise UsageError(f"{option} needs a folder after it.")
    if option == "--agent-dir":
        os.environ["PI_CODING_AGENT_DIR"] = folder
    elif os.path.isdir(folder):
        os.chdir(folder)
        os.environ["PWD"] = folder
    else:
        raise UsageError(f"There is no folder {name} to work in. Check the path after {option}.")


class SessionCommand(TyperCommand):
    """It takes extensions' flags, a session after `--fork`, and a prompt that begins with a dash."""

    fork_takes = _SESSION_REFERENCE  # any other word is the prompt

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        options = (param for param in self.get_params(ctx) if isinstance(param, TyperOption))
        known = {name: not option.is_flag for option in options for name in option.opts}
        given = list(self._sort(args, known))
        flags: dict[str, str | bool] = {}
        if any(name.startswith("--") and name not in known for name, _ in given):
            added = self._extension_flags(ctx, _joined([pair for pair in given if pair[0] in known]))
            given = list(self._sort(args, added | known))
            added = {name: takes_value for name, takes_value in added.items() if name not in known}
            flags = {
                name[2:]: _flag_value(name, value, added[name]) for name, value in given if name in added
            }
            given = [pair for pair in given if pair[0] not in added]
        if not self._parse_quickly(ctx, _joined(given)):
            super().parse_args(ctx, _joined(given))
        ctx.params["flags"] = flags
        return []

    def _sort(self, args: list[str], takes_value: dict[str, bool]) -> Iterator[tuple[str, str | None]]:
        """Each option with its value. A word of the prompt has an empty name."""
        pending = args[::-1]
        names_session = any(arg.partition("=")[0] in ("-c", "--continue", "--session") for arg in args)
        while pending:
            arg = pending.pop()
            name, has_value, value = arg.partition("=") if arg.startswith("--") else (arg, "", "")
            if arg == "--":
                yield from (("", word) for word in reversed(pending))
                return
            if not re.fullmatch(r"--?[^\s-]\S*", name):
                yield "", arg
            elif name == "--fork":
                yield name, None
                if has_value or (
                    pending and not names_session and re.fullmatch(self.fork_takes, pending[-1])
                ):
                    yield "--session", value if has_value else pending.pop()
            elif name == "--worktree" and not has_value:  # its name is optional, and a sentence is a prompt
                yield name, pending.pop() if pending and re.fullmatch(r"[^\s@-]\S*", pending[-1]) else ""
            elif has_value or not (takes_value.get(name) and pending):
                if takes_value.get(name) and not has_value:
                    raise UsageError(f"{name} needs a value after it.")
                yield name, value if has_value else None
            else:
                yield name, pending.pop()

    def _parse_quickly(self, ctx: Any, args: list[str]) -> bool:
        """Typer loads pydantic to check values: a quarter of our start. Flags, text and choices skip that."""
        given, extra, _ = self.make_parser(ctx).parse_args(args=args)
        assert self.callback
        declared = inspect.signature(self.callback).parameters
        if extra or not all(
            name in declared and _fits(value, declared[name].annotation) for name, value in given.items()
        ):
            return False
        ctx.params = {name: given.get(name, parameter.default) for name, parameter in declared.items()}
        return True

    def _extension_flags(self, ctx: Any, args: list[str]) -> dict[str, bool]:
        with importing("pi_core.session.saved"):
            from pi_core.session.saved import extension_flags

        given = self.make_parser(ctx).parse_args(args=args)[0]
        choice = {
            name: given[name]
            for name in ("extension", "no_extensions", "approve", "no_approve")
            if name in given
        }
        return {f"--{flag.name}": flag.takes_value for flag in extension_flags(session_options(**choice))}


class UpstreamCommand(SessionCommand):
    """In upstream's own form, `--fork` always has its session after it. A sentence is still a prompt."""

    fork_takes = r"[^\s-]\S*|.*\.jsonl"


def _flag_value(name: str, value: str | None, takes_value: bool) -> str | bool:
    if not takes_value and value is not None:
        raise UsageError(f"{name} takes no value.")
    return True if value is None else value


def _joined(given: list[tuple[str, str | None]]) -> list[str]:
    options: list[str] = []
    for name, value in (pair for pair in given if pair[0]):
        options += (
            [name] if value is None else [f"{name}={value}"] if name.startswith("--") else [name, value]
        )
    return [*options, "--", *(value or "" for name, value in given if not name)]


def _fits(value: object, annotation: Any) -> bool:
    if get_origin(annotation) is Literal:
        return value in get_args(annotation)
    return annotation in (str, bool) or any(_fits(value, inner) for inner in get_args(annotation))
