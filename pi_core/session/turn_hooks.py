"""The turn hooks of a run, in the order in which they are asked."""

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.turn_hook import TurnHook
from pi_core.session.parts import SessionParts
from pi_core.turn_hooks.compaction.attempt import Compactor
from pi_core.turn_hooks.compaction.hook import AutoCompaction
from pi_core.turn_hooks.edit_guard import EditGuard
from pi_core.turn_hooks.limits import Limits
from pi_core.turn_hooks.retry import Retry
from pi_core.turn_hooks.stream_rules.hook import StreamRules
from pi_core.turn_hooks.symptoms import Symptoms
from pi_core.turn_hooks.undo_step import UndoStep


def turn_hooks(parts: SessionParts, aborted: Interrupt) -> list[TurnHook]:
    options, settings, cwd = parts.options, parts.setup.settings, parts.options.cwd
    conversation, guard, bus, rules = parts.conversation, parts.guard, parts.bus, parts.setup.rules
    hooks = [
        Limits(options.max_turns, options.max_cost, parts.meter),
        None if parts.is_subagent else UndoStep(guard, conversation),  # its changes are part of its parent's
        Retry(settings.retry.backoff(), bus, aborted),
        AutoCompaction(compactor_for(parts, aborted), bus),
        StreamRules(rules, settings.rules, conversation, cwd, bus) if rules else None,
        EditGuard(conversation, cwd, guard.may_read, guard.mask, bus) if settings.edit_guard else None,
        Symptoms(conversation, bus),
    ]
    return [hook for hook in hooks if hook]


def compactor_for(parts: SessionParts, aborted: Interrupt) -> Compactor:
    settings, hooks = parts.setup.settings, parts.setup.extensions.hooks
    return Compactor(
        parts.conversation, settings, hooks.add_to, parts.tools.describe, parts.bus.emit, aborted
    )
