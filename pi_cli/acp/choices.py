"""The mode, the model and the thinking level, as the protocol's config options."""

from contextlib import suppress
from itertools import groupby
from typing import Any

from acp import schema

from pi_cli.acp.errors import bad_request
from pi_core.ai.model import Model
from pi_core.ai.options import THINKING_LEVELS
from pi_core.config.modes import MODES
from pi_core.errors import PiError
from pi_core.session.session import Session
from pi_core.session.state import SessionState

MODE, MODEL, THINKING = "mode", "model", "thinking"
NO_MODEL = "none"


async def usable_models(session: Session) -> list[Model]:
    """A list that cannot be made must not keep the model in use from working."""
    with suppress(PiError):
        return await session.models()
    return []


async def choose(session: Session, option: str, value: str | bool) -> None:
    """Raises `RequestError` for what is not on offer."""
    if option == MODE:
        if value not in MODES:
            raise bad_request(f"Choose one of these modes: {', '.join(MODES)}.")
        session.set_mode(value)
    elif option == THINKING:
        if value not in THINKING_LEVELS:
            raise bad_request(f"Choose one of these thinking levels: {', '.join(THINKING_LEVELS)}.")
        session.set_thinking(value)
    elif option == MODEL:
        try:
            model, level = await session.find_model(str(value))
        except PiError as error:
            raise bad_request(str(error)) from None
        session.set_model(model)
        if level:
            session.set_thinking(level)
    else:
        raise bad_request(f"There is no option {option!r}. There are: {MODE}, {MODEL}, {THINKING}.")


def mode_state(state: SessionState) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(id=mode, name=mode.title(), description=text.capitalize())
        for mode, text in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=state.mode, available_modes=modes)


def config_options(state: SessionState, models: list[Model]) -> list[Any]:
    """The mode is among them, since an editor that knows options ignores the older list of modes."""
    modes = [
        schema.SessionConfigSelectOption(value=mode.id, name=mode.name, description=mode.description)
        for mode in mode_state(state).available_modes
    ]
    options = [
        _select(MODE, "mode", state.mode, modes),
        _select(
            MODEL, "model", state.model.name if state.model else NO_MODEL, _model_groups(state.model, models)
        ),
    ]
    offered = [level for level in THINKING_LEVELS if state.model and level in state.model.thinking_levels]
    if len(offered) > 1:
        levels = [schema.SessionConfigSelectOption(value=level, name=level.title()) for level in offered]
        options.append(_select(THINKING, "thought_level", state.thinking, levels))
    return options


def _select(option: str, category: str, current: str, values: list[Any]) -> schema.SessionConfigOptionSelect:
    return schema.SessionConfigOptionSelect(
        id=option, name=option.title(), category=category, current_value=current, options=values
    )


def _model_groups(current: Model | None, models: list[Model]) -> list[schema.SessionConfigSelectGroup]:
    """By provider. The current value must be among them, even if no list has it."""
    by_name = {model.name: model for model in (*models, current) if model}
    groups = []
    for provider, run in groupby(sorted(by_name.values(), key=lambda m: m.provider), lambda m: m.provider):
        members = list(run)
        values = [
            schema.SessionConfigSelectOption(value=m.name, name=m.display_name or m.id) for m in members
        ]
        name = members[0].provider_name or provider
        groups.append(schema.SessionConfigSelectGroup(group=provider, name=name, options=values))
    if current is None:
        nothing = schema.SessionConfigSelectOption(value=NO_MODEL, name="Choose a model")
        groups.insert(0, schema.SessionConfigSelectGroup(group=NO_MODEL, name="No model", options=[nothing]))
    return groups
