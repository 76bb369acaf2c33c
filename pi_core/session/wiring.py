"""Builds a session's parts from its options, and builds the configuration again on a reload."""

from pathlib import Path

from msgspec import structs

from pi_core.agent.event_bus import EventBus
from pi_core.config.modes import stricter
from pi_core.errors import ConfigError
from pi_core.events import JobsChanged
from pi_core.log.conversation import Conversation
from pi_core.log.file import SessionLog
from pi_core.log.opening import continue_log
from pi_core.log.store import find_session, latest_session, sessions_dir
from pi_core.safety.approval import Approver
from pi_core.safety.guard import Guard
from pi_core.safety.secrets.variables import ProviderKeys
from pi_core.session.model_choice import ModelChoice
from pi_core.session.options import SessionOptions
from pi_core.session.parts import SessionParts
from pi_core.session.setup import Setup
from pi_core.session.subagent import run_subagent
from pi_core.session.tool_set import ToolSet
from pi_core.tools.toolbox import Toolbox
from pi_core.turn_hooks.limits import CostMeter


def open_parts(options: SessionOptions, approver: Approver, bus: EventBus) -> tuple[SessionParts, list[str]]:
    """The parts, and the warnings from opening. Raises `ConfigError` for bad options or files."""
    options = structs.replace(options, cwd=Path(options.cwd).resolve())
    if not options.cwd.is_dir():
        raise ConfigError(f"There is no folder {options.cwd} to work in.")
    warnings: list[str] = []
    log = _open_log(options, warnings)
    try:
        parts = _assemble(options, Conversation(log), approver, bus)
        parts.choice.choose_at_start(options, parts.setup.settings, parts.setup.registry)
        _check_options(parts)
    except ConfigError:
        log.close()
        raise
    return parts, warnings + parts.setup.warnings


def _open_log(options: SessionOptions, warnings: list[str]) -> SessionLog:
    cwd = options.cwd
    folder = sessions_dir(cwd) if options.save else None
    path = None
    if options.session is not None:
        path = find_session(str(options.session), cwd)
    elif options.resume or options.fork:
        path = latest_session(cwd, warnings)
    return continue_log(path, cwd, folder, options.fork, warnings) if path else SessionLog.create(cwd, folder)


def _assemble(
    options: SessionOptions, conversation: Conversation, approver: Approver, bus: EventBus
) -> SessionParts:
    setup = Setup(options, conversation, bus)
    keys = ProviderKeys(lambda: parts.setup.registry.secrets(), lambda: parts.setup.registry.key_variables())
    toolbox = Toolbox(lambda args, context: run_subagent(parts, args, context))
    toolbox.jobs.on_change = lambda: bus.emit(JobsChanged())
    parts: SessionParts = SessionParts(
        options=options,
        conversation=conversation,
        setup=setup,
        choice=ModelChoice(conversation),
        tools=ToolSet(toolbox, options.cwd, options.tools),
        guard=Guard(options.cwd, setup.permissions, keys, approver, bus),
        meter=CostMeter(conversation.totals),
        bus=bus,
    )
    parts.guard.state.mode = options.permissions or setup.settings.permissions.mode
    options.add_dirs = [Path(parts.guard.state.add_folder(folder)) for folder in options.add_dirs]
    parts.apply_setup()
    return parts


def _check_options(parts: SessionParts) -> None:
    parts.tools.check_chosen()
    model = parts.choice.model
    if parts.options.max_cost is not None and model and model.price is None:
        raise ConfigError(
            f"The price of {model.name} is unknown, so a cost limit cannot be kept. "
            "Give it a `cost` in models.json, or limit the turns.",
            "max_turns",
        )


def reload_parts(parts: SessionParts, keep_model: bool) -> Setup:
    """Returns the old setup, to be closed. On `ConfigError`, nothing has changed."""
    old, new = parts.setup, Setup(parts.options, parts.conversation, parts.bus)
    parts.setup = new
    parts.apply_setup()
    if (mode := new.settings.permissions.mode) != old.settings.permissions.mode:
        chosen = parts.options.permissions  # a file may tighten what the user chose, but not loosen it
        parts.guard.state.mode = stricter(mode, chosen) if chosen else mode
    for warning in new.warnings:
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
    options = structs.replace(parts.options, resume=False, session=path, fork=fork)
    if options.permissions:
        options.permissions = parts.guard.mode
    if fork or path is None:
        options.model, options.thinking = parts.choice.model, parts.choice.thinking
    else:
        options.model, options.thinking = given.model, given.thinking
    return options
