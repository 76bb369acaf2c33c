"""Changes to the prompt and tools in the middle of a conversation, and which can leave its start as it is."""

from pi_core.ai.messages import SystemMessage, text_of
from pi_core.ai.model import Model

CHANGED_SECTION = 'The instructions in section "{name}" now read:\n{text}'
REMOVED_SECTION = 'The instructions in section "{name}" no longer apply.'


def takes_tool_changes(model: Model) -> bool:
    compat = model.compat
    flags = {
        "anthropic-messages": compat.supports_mid_convo_tool_changes,
        "openai-responses": compat.supports_additional_tools,
    }
    is_limited = compat.max_tools is not None or bool(compat.omitted_tools)
    return flags.get(model.api, False) and _takes_system_items(model) and not is_limited


def takes_effort_changes(model: Model) -> bool:
    has_a_way = model.api in ("anthropic-messages", "openai-responses")
    return has_a_way and model.compat.supports_mid_convo_effort and _takes_system_items(model)


def _takes_system_items(model: Model) -> bool:
    return model.compat.supports_mid_convo_system_messages and model.adapter is None


def must_merge(patch: SystemMessage, leading: SystemMessage, model: Model) -> bool:
    """Whether the patch has to join the `leading` prompt, at the cost of the cache."""
    if patch.tools_added or patch.tools_removed:
        if not (leading.tools_added and takes_tool_changes(model)):
            return True
        at_start = {spec.name: spec for spec in leading.tools_added}
        redefines = any(at_start.get(spec.name, spec) != spec for spec in patch.tools_added)
        return redefines and model.api == "openai-responses"
    # A whole new prompt is no accident, and a note in the user's turn would not outweigh the old one.
    replaces_prompt = next(iter(leading.sections), None) in patch.sections
    return replaces_prompt and not model.compat.supports_mid_convo_system_messages


def describe_patch(patch: SystemMessage) -> str:
    changes = [
        (REMOVED_SECTION if text is None else CHANGED_SECTION).format(name=name, text=text)
        for name, text in patch.sections.items()
    ]
    return "\n\n".join([text_of(patch.content), *changes]).strip()
