"""The options that `pi`, `pi chat`, `pi run` and `pi acp` share, declared once."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Struct
from typer import Option

from pi_core.ai.messages import Json
from pi_core.ai.options import ThinkingLevel
from pi_core.config.files import read_json, read_text
from pi_core.config.modes import Mode
from pi_core.errors import UsageError
from pi_core.session.options import SessionOptions, Skippable

Text = str | None
Texts = list[str] | None


class OutputOptions(Struct):
    """For a run that no one steers."""

    mode: Literal["text", "json", "rpc"]
    file: Path | None
    verbose: bool


def session_options(
    model: Annotated[
        Text, Option(metavar="NAME", help="[provider/]id[:thinking], or loosely: sonnet:high.")
    ] = None,
    provider: Annotated[Text, Option(metavar="NAME", help="Look for the model only there.")] = None,
    thinking: Annotated[
        ThinkingLevel | None,
        Option(metavar="LEVEL", case_sensitive=False, help="off, minimal, low, medium, high, xhigh or max."),
    ] = None,
    models: Annotated[
        Text, Option(metavar="A,B", help="Start with and offer only these, such as '*opus*'.")
    ] = None,
    api_key: Annotated[
        Text, Option(metavar="KEY", help="Use this key for the model, without saving it.")
    ] = None,
    resume: Annotated[
        bool, Option("--continue", "-c", help="Continue this folder's latest session.")
    ] = False,
    session: Annotated[Text, Option(metavar="PATH|ID", help="Continue this session.")] = None,
    session_id: Annotated[
        Text, Option(metavar="ID", help="Continue the session with this id, or start it.")
    ] = None,
    fork: Annotated[bool, Option("--fork", help="Continue in a copy. A PATH or ID may follow.")] = False,
    name: Annotated[Text, Option("--name", "-n", metavar="NAME", help="Name the session.")] = None,
    session_dir: Annotated[Text, Option(metavar="FOLDER", help="Keep sessions there.")] = None,
    no_session: Annotated[bool, Option("--no-session", help="Save nothing.")] = False,
    permissions: Annotated[
        Mode | None,
        Option(metavar="MODE", case_sensitive=False, help="plan, ask, auto (the default) or full."),
    ] = None,
    allow: Annotated[
        Texts, Option(metavar="RULE", help="Allow this unasked, such as 'bash(git push *)'.")
    ] = None,
    add_dir: Annotated[Texts, Option(metavar="FOLDER", help="Let pi work in this folder too.")] = None,
    approve: Annotated[
        bool, Option("--approve", "-a", help="Trust the project's own files, this time.")
    ] = False,
    no_approve: Annotated[bool, Option("--no-approve", "-na", help="Leave those out, this time.")] = False,
    tools: Annotated[Text, Option("--tools", "-t", metavar="A,B", help="Offer only these; or +A,-B.")] = None,
    exclude_tools: Annotated[Text, Option("--exclude-tools", "-xt", metavar="A,B", help="Not these.")] = None,
    no_builtin_tools: Annotated[bool, Option("--no-builtin-tools", "-nbt", help="Only added tools.")] = False,
    no_tools: Annotated[bool, Option("--no-tools", "-nt", help="Offer no tool.")] = False,
    system_prompt: Annotated[Text, Option(metavar="TEXT|FILE", help="Replace the system prompt.")] = None,
    append_system_prompt: Annotated[
        Texts, Option(metavar="TEXT|FILE", help="Add to the system prompt.")
    ] = None,
    extension: Annotated[
        Texts, Option("--extension", "-e", metavar="PATH", help="Load an extension or package.")
    ] = None,
    skill: Annotated[Texts, Option(metavar="PATH", help="Load a skill, or a folder of them.")] = None,
    prompt_template: Annotated[
        Texts, Option(metavar="PATH", help="Load a template, or a folder of them.")
    ] = None,
    theme: Annotated[Texts, Option(metavar="PATH", help="Load a theme, or a folder of them.")] = None,
    use_theme: Annotated[Text, Option(metavar="NAME", help="Use this theme, this time.")] = None,
    no_extensions: Annotated[
        bool, Option("--no-extensions", "-ne", help="No other extension, nor MCP.")
    ] = False,
    no_skills: Annotated[bool, Option("--no-skills", "-ns", help="No other skill.")] = False,
    no_prompt_templates: Annotated[
        bool, Option("--no-prompt-templates", "-np", help="No other template.")
    ] = False,
    no_themes: Annotated[bool, Option("--no-themes", help="No other theme.")] = False,
    no_context_files: Annotated[bool, Option("--no-context-files", "-nc", help="No AGENTS.md.")] = False,
    no_mcp: Annotated[bool, Option("--no-mcp", help="Connect no MCP server.")] = False,
    max_turns: Annotated[int | None, Option(min=1, metavar="N", help="Stop after this many replies.")] = None,
    max_cost: Annotated[float | None, Option(min=0, metavar="USD", help="Stop once this is spent.")] = None,
    timeout: Annotated[Text, Option(metavar="TIME", help="Stop after so long: 90, 90s, 10m or 2h.")] = None,
    output_schema: Annotated[
        Text, Option(metavar="FILE", help="The answer must fit this JSON Schema.")
    ] = None,
    check: Annotated[Text, Option(metavar="COMMAND", help="Send the model back until this passes.")] = None,
    tries: Annotated[int, Option(min=1, metavar="N", help="Start afresh while the check fails.")] = 1,
    tui_mode: Annotated[Literal["fullscreen", "regular"] | None, Option(hidden=True)] = None,  # upstream's
) -> SessionOptions:
    skips: dict[Skippable, bool] = {
        "extensions": no_extensions,
        "skills": no_skills,
        "prompts": no_prompt_templates,
        "themes": no_themes,
        "instructions": no_context_files,
        "mcp": no_mcp,
        "project": no_approve,
    }
    settings = {
        "enabledModels": _items(models) if models else None,
        "defaultTools": [] if no_builtin_tools else None,
        "theme": use_theme,
    }
    return SessionOptions(
        model=model,
        provider=provider,
        thinking=thinking,
        api_key=api_key,
        resume=resume,
        session=session,
        session_id=session_id,
        fork=fork,
        name=name and name.strip(),
        session_dir=Path(session_dir) if session_dir else None,
        save=not no_session,
        permissions=permissions,
        allow=allow or (),
        add_dirs=list(map(Path, add_dir or ())),
        trust=approve,
        tools=_chosen_tools(tools, no_tools),
        exclude_tools=_items(exclude_tools or ""),
        system_prompt=system_prompt and _text_or_file(system_prompt),
        append_system_prompt="\n\n".join(map(_text_or_file, append_system_prompt or ())) or None,
        extensions=extension or (),
        skills=skill or (),
        templates=prompt_template or (),
        themes=theme or (),
        skip=[what for what, is_skipped in skips.items() if is_skipped],
        settings={key: value for key, value in settings.items() if value is not None},
        max_turns=max_turns,
        max_cost=max_cost,
        max_seconds=None if timeout is None else _seconds(timeout),
        output_schema=None if output_schema is None else _schema(output_schema),
        check=check,
        tries=tries,
    )


def output_options(
    mode: Annotated[
        Literal["text", "json", "rpc"], Option(help="Print the answer, print every event, or take commands.")
    ] = "text",
    output: Annotated[
        Text, Option("--output", "-o", metavar="FILE", help="Write the answer there too.")
    ] = None,
    verbose: Annotated[bool, Option("--verbose", help="Show progress and cost, even in a log.")] = False,
) -> OutputOptions:
    return OutputOptions(mode, None if output is None else Path(output), verbose)


_GROUPS: dict[type, Callable[..., object]] = {SessionOptions: session_options, OutputOptions: output_options}


def with_shared_options(command: Callable[..., int]) -> Callable[..., None]:
    """Show Typer a group's options in place of each parameter of the group's type."""
    parameters = inspect.signature(command).parameters.values()
    builders = {each.name: _GROUPS[each.annotation] for each in parameters if each.annotation in (*_GROUPS,)}
    groups = {name: inspect.signature(build).parameters for name, build in builders.items()}

    def wrapper(flags: dict[str, str | bool] | None = None, **values: Any) -> None:
        built = {
            name: builders[name](**{each: values.pop(each) for each in group})
            for name, group in groups.items()
        }
        for each in built.values():
            if isinstance(each, SessionOptions):
                each.flags = flags or {}
        sys.exit(command(**built, **values))

    shared = [each for group in reversed(groups.values()) for each in group.values()]
    functools.update_wrapper(wrapper, command, assigned=("__name__", "__doc__"))
    own = [each for each in parameters if each.name not in builders]
    wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return wrapper


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _chosen_tools(text: str | None, starts_with_none: bool) -> list[str] | None:
    names = _items((text or "").replace(" ", ","))
    if starts_with_none:
        return [name.removeprefix("+") for name in names if not name.startswith("-")]
    return None if text is None else names


def _text_or_file(text: str) -> str:
    path = os.path.expanduser(text)
    return (read_text(Path(path)) or "").strip() if os.path.isfile(path) else text


def _seconds(text: str) -> float:
    units = {"s": 1, "m": 60, "h": 3600}
    unit = text.strip()[-1:].lower()
    try:
        seconds = float(text.strip()[:-1]) * units[unit] if unit in units else float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < 1e9:
        raise UsageError(f"--timeout cannot be {text!r}. Give a time such as 90, 90s, 10m or 2h.")
    return seconds


def _schema(name: str) -> Json:
    if not os.path.isfile(name):
        raise UsageError(f"There is no file {name}. Give --output-schema the path of a JSON Schema.")
    if not (schema := read_json(Path(name))):
        raise UsageError(f"{name} is empty. Write a JSON Schema into it.")
    return schema
