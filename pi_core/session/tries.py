"""Answers a prompt afresh, from the same files and the same point of the tree, while its check fails."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile

from msgspec.structs import replace

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.job_end import JobEnd
from pi_core.agent.messages import AgentMessage, CustomMessage, ShellMessage
from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import UserMessage
from pi_core.errors import UndoError
from pi_core.events import BranchChanged, FilesRestored, Notice
from pi_core.log.conversation import prompt_ids
from pi_core.log.entries import Entry, message_of
from pi_core.session.parts import SessionParts
from pi_core.turn_hooks.limits import cost_stop
from pi_core.undo.checkpoints import Checkpoints
from pi_core.undo.plan import RestorePlan
from pi_core.undo.states import show

NAMED_FILES = 3
Attempt = Callable[[Sequence[AgentMessage]], Awaitable[Outcome]]


async def answer_in_tries(
    parts: SessionParts, messages: Sequence[AgentMessage], attempt: Attempt, aborted: Interrupt
) -> Outcome:
    """The last attempt's files stay. Each earlier one keeps its branch, and its files in the checkpoints."""
    conversation, jobs = parts.conversation, parts.tools.built_in.jobs
    tries = parts.options.tries if messages and not parts.is_subagent else 1
    start, earlier_jobs = conversation.log.leaf_id, jobs.all() if tries > 1 else []
    outcome = await attempt(messages)
    for number in range(2, tries + 1):
        if outcome.reason != "check_failed" or aborted.is_set():
            break
        if limit := cost_stop(parts.options.max_cost, parts.meter):  # a try that cannot begin undoes nothing
            return _given_up(outcome, limit.reason)
        entries = list(takewhile(lambda entry: entry.id != start, reversed(conversation.log.branch())))[::-1]
        await jobs.discard_since(earlier_jobs)
        try:
            plan = await asyncio.to_thread(_take_back, parts, prompt_ids(entries))
        except UndoError as error:
            return _given_up(outcome, str(error))
        messages = _with_later_words(messages, entries, {job.id for job in jobs.all()})
        conversation.move_to(start)
        parts.bus.emit(BranchChanged())
        _announce(parts, plan, number)
        parts.guard.ledger.begin_attempt(number)
        outcome = await attempt(messages)
    return outcome


def _given_up(outcome: Outcome, reason: str) -> Outcome:
    return replace(outcome, error=f"There was no further try. {reason} {outcome.error}")


def _take_back(parts: SessionParts, prompts: set[str]) -> RestorePlan | None:
    """All that is the attempt's own, or else none of it. It blocks."""
    parts.guard.flush_changes()
    checkpoints = Checkpoints(parts.options.cwd)
    plan = checkpoints.plan_branch((), prompts, prompts)
    ledger = parts.guard.ledger
    if shared := sorted({*(plan.conflicts if plan else ()), *ledger.mixed_files} - ledger.unclaimed_files):
        names = ", ".join(shared[:NAMED_FILES])
        raise UndoError(f"Taking the files back would lose what someone else has changed in {names}.")
    if plan and ledger.unclaimed_files:
        plan = checkpoints.choose(plan, set(map(show, plan.moves)) - ledger.unclaimed_files, git=True)
    if plan:
        checkpoints.apply(plan)
    return plan


def _with_later_words(
    messages: Sequence[AgentMessage], entries: list[Entry], job_ids: set[int]
) -> list[AgentMessage]:
    """What the user said during an attempt holds for the next one too, as does an earlier job's end."""
    kept, untold = list(messages), job_ids - set(map(_ended_job, messages))
    for each in filter(None, map(message_of, entries)):
        if (isinstance(each, UserMessage | ShellMessage) and each not in messages) or _ended_job(
            each
        ) in untold:
            kept.append(each)
    return kept


def _ended_job(message: AgentMessage) -> int | None:
    end = JobEnd.recorded_in(message.details) if isinstance(message, CustomMessage) else None
    return end.id if end else None


def _announce(parts: SessionParts, plan: RestorePlan | None, number: int) -> None:
    if plan:
        parts.bus.emit(FilesRestored([change.path for change in plan.files]))
    text = f"Try {number} of {parts.options.tries} starts afresh. The failed one stays in the session's tree."
    parts.bus.emit(Notice(text, level="info"))
    for note in plan.notes if plan else ():
        parts.bus.notify(note)
    if left := sorted(parts.guard.ledger.unclaimed_files):
        names = ", ".join(left[:NAMED_FILES]) + (" and more" if len(left) > NAMED_FILES else "")
        parts.bus.notify(f"What changed only during the check stays, as it may be your own work: {names}.")
    if parts.guard.ledger.attempt_has_gaps:
        parts.bus.notify("Undo did not see all that the last try did, so some of its changes may remain.")
