"""Builds a session's parts from its options, and builds the configuration again on a reload."""

from pathlib import Path

from msgspec import structs

from pi_core.config.modes import MODES, stricter
from pi_core.errors import ConfigError
from pi_core.events import JobsChanged
from pi_core.log.conversation import Conversation
from pi_core.log.file import SessionLog
from pi_core.safety.guard import Guard
from pi_core.safety.secrets.variables import ProviderKeys
from pi_core.session.configuration import Configuration
from pi_core.session.log_choice import open_log
from pi_core.session.mode_record import ModeRecord
from pi_core.session.model_choice import ModelChoice
from pi_core.session.options import SessionOptions
from pi_core.session.parts import SessionParts
from pi_core.session.setup import Setup
from pi_core.session.subagent import run_subagent
from pi_core.session.surroundings import Surroundings
from pi_core.session.time_budget import TimeBudget
from pi_core.session.tool_set import ToolChoice, ToolSet
from pi_core.tools.toolbox import Toolbox
from pi_core.tools.web.search import WebSearch
from pi_core.turn_hooks.limits import CostMeter
from pi_core.turn_hooks.output_schema import validator_for


def open_parts(
    options: SessionOptions, around: Surroundings, log: SessionLog | None = None, is_successor: bool = False
) -> tuple[SessionParts, list[str]]:
    """The parts, and the warnings from opening. Raises `ConfigError` for bad options or files."""
    options = structs.replace(options, cwd=Path(options.cwd).resolve())
    if not options.cwd.is_dir():
        raise ConfigError(f"There is no folder {options.cwd} to work in.")
    configuration = Configuration(options)
    warnings = configuration.warnings
    log = log or open_log(options, configuration.sessions_folder, warnings)
    try:
        parts = _assemble(options, configuration, Conversation(log), around)
        _choose_mode(parts, warnings, is_successor)
        _bind_key(options, parts.setup)
        parts.choice.choose_at_start(options, parts.setup.registry, warnings)
        parts.refresh_tools()
        _check_options(parts, warnings)
    except ConfigError:
        log.close()
        raise
    if options.name:
        parts.conversation.set_name(options.name)
    return parts, list(warnings)


def _assemble(
    options: SessionOptions, configuration: Configuration, conversation: Conversation, around: Surroundings
) -> SessionParts:
    setup, bus = Setup(options, configuration, conversation, around), around.bus
    keys = ProviderKeys(
        lambda: parts.setup.registry.secrets() | parts.setup.mcp.secrets(),
        lambda: parts.setup.registry.key_variables(),
    )
    choice = ModelChoice(conversation, setup.settings)
    search = WebSearch(lambda: choice.model, lambda request: parts.complete_request(request))
    toolbox = Toolbox(lambda args, context: run_subagent(parts, args, context), search, around.dialogs)
    toolbox.jobs.on_change = lambda: bus.emit(JobsChanged())
    parts: SessionParts = SessionParts(
        options=options,
        conversation=conversation,
        setup=setup,
        choice=choice,
        tools=ToolSet(toolbox, options.cwd, ToolChoice(options.tools, options.exclude_tools), conversation),
        guard=Guard(options.cwd, configuration.permissions, keys, around.approver, bus),
        mode_record=ModeRecord(conversation),
        meter=CostMeter(conversation.totals),
        time_budget=TimeBudget(options),
        bus=bus,
    )
    options.add_dirs = [Path(parts.guard.state.add_folder(folder)) for folder in options.add_dirs]
    parts.apply_setup()
    return parts


def _choose_mode(parts: SessionParts, warnings: list[str], is_successor: bool) -> None:
    """A saved session keeps a stricter mode, unless one was named for this very session."""
    state, chosen = parts.guard.state, parts.options.permissions
    default = parts.setup.settings.permissions.mode
    usual = chosen or default
    # Of these, the last that is not `plan` is where leaving plan mode leads.
    state.mode = parts.mode_record.before_planning(default if usual == "plan" else usual)
    state.mode = usual if chosen and not is_successor else parts.mode_record.kept(usual)
    if state.mode != usual:
        parts.options.permissions = state.mode  # so that a reload does not loosen it
        warnings.append(f"This session stays in {state.mode} mode, as it was left: {MODES[state.mode]}.")


def _bind_key(options: SessionOptions, setup: Setup) -> None:
    """Once and for all, so that a later change of model cannot take the key to another provider."""
    if not options.api_key:
        return
    name = options.model if isinstance(options.model, str) else next(iter(setup.settings.enabled_models), "")
    if not (name or options.provider):
        raise ConfigError("A key needs the model that it is for. Name that too.", "model")
    provider = setup.registry.give_key(options.api_key, name, options.provider)
    options.api_keys, options.api_key = {**options.api_keys, provider: options.api_key}, None


def _check_options(parts: SessionParts, warnings: list[str]) -> None:
    warnings += parts.tools.check_choice()
    if parts.options.output_schema is not None:
        validator_for(parts.options.output_schema)
    check = parts.setup.settings.check if parts.options.check is None else parts.options.check
    if parts.options.tries > 1 and not (check or "").strip():
        raise ConfigError("Several tries need a check that tells which one has worked. Name one.", "check")
    model = parts.choice.model
    if parts.options.max_cost is not None and model and model.price is None:
        raise ConfigError(
            f"The price of {model.name} is unknown, so a cost limit cannot be kept. "
            "Give it a `cost` in models.json, or limit the turns.",
            "max_turns",
        )


def reload_parts(
    parts: SessionParts, around: Surroundings, keep_model: bool, repeats_warnings: bool
) -> Setup:
    """Returns the old setup, to be closed. On `ConfigError`, nothing has changed."""
    old, new = parts.setup, Setup(parts.options, Configuration(parts.options), parts.conversation, around)
    parts.setup = new
    parts.apply_setup()
    if (mode := new.settings.permissions.mode) != old.settings.permissions.mode:
        chosen = parts.options.permissions  # a file may tighten what the user chose, but not loosen it
        parts.guard.state.mode = stricter(mode, chosen) if chosen else mode
    for warning in new.warnings:
        if repeats_warnings or warning not in old.warnings:
            parts.bus.notify(warning)
    if (model := parts.choice.model) and not keep_model:
        try:
            parts.choice.set_model(new.registry.get(model.provider, model.id))
        except ConfigError as error:
            parts.bus.notify(str(error))
    return old


def successor_options(
    parts: SessionParts, given: SessionOptions, path: Path | None, fork: bool
) -> SessionOptions:
    """For the conversation that takes this one's place. A new or forked one keeps the model in use."""
    options = structs.replace(
        parts.options, resume=False, session=path, session_id=None, fork=fork, name=None
    )
    if options.permissions:
        options.permissions = parts.guard.mode
    if fork or path is None:
        options.model, options.thinking = parts.choice.chosen, parts.choice.thinking
    else:
        options.model, options.thinking = given.model, given.thinking
    return options
