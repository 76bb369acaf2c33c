"""The turn hooks of a run, in the order in which they are asked."""

from functools import partial

from msgspec import structs

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.turn_hook import TurnHook
from pi_core.session.check_command import check_for
from pi_core.session.parts import SessionParts
from pi_core.turn_hooks.adaptation.hook import Adapt
from pi_core.turn_hooks.compaction.attempt import Compactor
from pi_core.turn_hooks.compaction.hook import AutoCompaction
from pi_core.turn_hooks.edit_guard import EditGuard
from pi_core.turn_hooks.environment import EnvironmentNote
from pi_core.turn_hooks.extension_review import ExtensionReview
from pi_core.turn_hooks.limits import Limits
from pi_core.turn_hooks.loops import LoopWatch
from pi_core.turn_hooks.nested_instructions import NestedInstructions
from pi_core.turn_hooks.output_schema import OutputSchema
from pi_core.turn_hooks.pruning.hook import Pruning
from pi_core.turn_hooks.pruning.plan import InstructionReads
from pi_core.turn_hooks.retry import Retry
from pi_core.turn_hooks.stream_rules.hook import StreamRules
from pi_core.turn_hooks.symptoms import Symptoms
from pi_core.turn_hooks.undo_step import UndoStep


def turn_hooks(parts: SessionParts, aborted: Interrupt) -> list[TurnHook]:
    options, setup, settings, cwd = parts.options, parts.setup, parts.setup.settings, parts.options.cwd
    conversation, guard, bus, rules = parts.conversation, parts.guard, parts.bus, parts.setup.rules
    compactor, spared = compactor_for(parts, aborted), InstructionReads(setup.resources.skills.values(), cwd)
    hooks = [
        Limits(options.max_turns, options.max_cost, parts.meter),
        None if parts.is_subagent else UndoStep(guard, conversation),  # its changes are part of its parent's
        LoopWatch(conversation, bus),
        Adapt(conversation, bus, parts.choice.adapt),
        Retry(settings.retry.backoff(), bus, aborted),
        Pruning(conversation, spared, compactor.settings.compaction) if settings.pruning else None,
        AutoCompaction(compactor, bus),
        EnvironmentNote(conversation, cwd, guard.mask),
        StreamRules(rules, settings.rules, conversation, cwd, bus) if rules else None,
        EditGuard(conversation, cwd, guard.may_read, guard.mask, bus) if settings.edit_guard else None,
        NestedInstructions(
            setup.configuration.read_instructions, setup.loaded.instructions, conversation, cwd
        ),
        Symptoms(conversation, bus),
        None if parts.is_subagent else ExtensionReview(setup.extensions.hooks, aborted),
        None if options.output_schema is None else OutputSchema(options.output_schema),
        check_for(parts, aborted),
    ]
    return [hook for hook in hooks if hook]


def compactor_for(parts: SessionParts, aborted: Interrupt) -> Compactor:
    settings, model = parts.setup.settings, parts.choice.model
    settings = structs.replace(
        settings, compaction=settings.compaction.for_model(model.name if model else "")
    )
    write_summary = partial(parts.setup.extensions.hooks.before_compact, interrupt=aborted)
    return Compactor(
        parts.conversation,
        settings,
        parts.complete_request,
        write_summary,
        parts.tools.describe,
        parts.bus.emit,
        aborted,
    )
