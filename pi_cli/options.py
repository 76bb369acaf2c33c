"""The options that `chat`, `run` and `acp` share, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand, TyperOption

from pi_core.ai.options import ThinkingLevel
from pi_core.config.modes import Mode
from pi_core.session.options import SessionOptions

FREE_TEXT = {"words", "model", "session", "tools", "system_prompt", "append_system_prompt"}


class QuickCommand(TyperCommand):
    """Typer loads pydantic to check values: a quarter of our start. Flags and free text skip that."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given, extra, _ = self.make_parser(ctx).parse_args(args=list(args))
        flags = {param.name for param in self.params if isinstance(param, TyperOption) and param.is_flag}
        if extra or ctx.resilient_parsing or given.keys() - flags - FREE_TEXT:
            return super().parse_args(ctx, args)
        ctx.params = {param.name: given.get(param.name or "", param.default) for param in self.params}
        return []


def _session_options(
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="[provider/]id[:thinking], or a loose name such as sonnet:high."),
    ] = None,
    thinking: Annotated[
        ThinkingLevel | None,
        Option(metavar="LEVEL", case_sensitive=False, help="off, minimal, low, medium, high, xhigh or max."),
    ] = None,
    resume: Annotated[
        bool, Option("--continue", "-c", help="Continue this folder's latest session.")
    ] = False,
    session: Annotated[str | None, Option(metavar="PATH|ID", help="Continue this session.")] = None,
    fork: Annotated[bool, Option("--fork", help="Continue in a copy of the session.")] = False,
    no_session: Annotated[bool, Option("--no-session", help="Save nothing.")] = False,
    tools: Annotated[str | None, Option(metavar="A,B", help="Offer only these tools.")] = None,
    permissions: Annotated[
        Mode | None,
        Option(metavar="MODE", case_sensitive=False, help="plan, ask, auto (the default) or full."),
    ] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="RULE", help="Allow this unasked, such as 'bash(git push *)'.")
    ] = None,
    add_dir: Annotated[
        list[Path] | None, Option(metavar="FOLDER", help="Let pi work in this folder too.")
    ] = None,
    approve: Annotated[
        bool, Option("--approve", help="Trust this project's settings and skills, this time.")
    ] = False,
    system_prompt: Annotated[str | None, Option(metavar="TEXT", help="Replace the system prompt.")] = None,
    append_system_prompt: Annotated[
        str | None, Option(metavar="TEXT", help="Add to the system prompt.")
    ] = None,
    extension: Annotated[
        list[Path] | None, Option("--extension", "-e", metavar="FILE", help="Load a Python extension.")
    ] = None,
) -> SessionOptions:
    return SessionOptions(
        model=model,
        thinking=thinking,
        resume=resume,
        session=session,
        fork=fork,
        save=not no_session,
        tools=None if tools is None else tools.replace(",", " ").split(),
        permissions=permissions,
        allow=allow or (),
        add_dirs=add_dir or (),
        trust=approve,
        system_prompt=system_prompt,
        append_system_prompt=append_system_prompt,
        extensions=extension or (),
    )


def with_session_options(command: Callable[..., int]) -> Callable[..., int]:
    """Show Typer the shared options in place of the command's first parameter, a `SessionOptions`."""
    shared = inspect.signature(_session_options).parameters
    _, *own = inspect.signature(command).parameters.values()

    def wrapper(**values: Any) -> int:
        return command(_session_options(**{name: values.pop(name) for name in shared}), **values)

    functools.update_wrapper(wrapper, command, assigned=("__name__", "__doc__"))
    wrapper.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return wrapper
