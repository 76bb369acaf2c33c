"""Putting a call to the user, one at a time."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from pi_core.agent.access import Access, Feeds, Fetches, Opaque, Runs, Writes
from pi_core.agent.description import brief
from pi_core.agent.event_bus import EventBus
from pi_core.agent.tool import ToolError
from pi_core.safety.approval import Approval, Approver
from pi_core.safety.decisions import Allow, Ask, Decision, Deny
from pi_core.safety.explanations import UNANSWERED, describe, unanswered_notice
from pi_core.safety.grants import SCOPES, Grants


class Refused(Exception):
    """The call will not run. The text tells the model why."""


class Unanswered(Refused):
    pass


class PendingCall(Struct):
    tool: str
    call_id: str
    args: object
    access: Access
    is_check: bool = False  # the user has named this command, which stands for their yes


class Asker:
    def __init__(
        self,
        approver: Approver,
        grants: Grants,
        may_read: Callable[[Path], bool],
        bus: EventBus,
    ) -> None:
        self._approver = approver
        self._grants = grants
        self._may_read = may_read
        self._bus = bus
        self._turn = asyncio.Lock()

    async def require_approval(self, call: PendingCall, decide: Callable[[], Decision]) -> None:
        """Raises `Refused`. It decides afresh when the call's turn comes: an earlier answer may settle it."""
        async with self._turn:
            decision = decide()
            if isinstance(decision, Allow):
                return
            if isinstance(decision, Deny):
                raise Refused(decision.reason)
            ask = self._approver.ask
            if ask is None:
                self._bus.warn_once(unanswered_notice(decision, self._grants.places), "permissions")
                # The question's own words are for the user. A rule tells the model which part needs the yes.
                rules = ", ".join(brief(str(rule)) for rule in decision.rules)
                raise Unanswered(UNANSWERED.format(f"for {rules}" if rules else "each time"))
            answer = await ask(await self._approval(call, decision))
        if answer.choice not in ("once", *SCOPES):
            advice = f"They say: {answer.reason}" if answer.reason.strip() else "Do not try it another way."
            raise Refused(f"The user refused this. {advice}")
        if answer.choice != "once" and answer.choice != "no":
            self._grants.add(decision.rules, answer.choice)

    async def _approval(self, call: PendingCall, question: Ask) -> Approval:
        remember = describe(question.rules, self._grants.places)
        approval = Approval(question.title, call.tool, call.call_id, note=question.note, remember=remember)
        match call.access:
            case Writes() as writes:
                approval.path, approval.diff = writes.path, await self._preview(writes)
            case Feeds() as feeds:
                approval.title = f"Send this to the job `{brief(feeds.command)}`?"
                approval.command = feeds.text
            case Runs(text) | Fetches(text):
                approval.command = text
            case Opaque():
                approval.command = msgspec.json.encode(call.args).decode()
        return approval

    async def _preview(self, writes: Writes) -> str | None:
        try:
            return await asyncio.to_thread(writes.preview)
        except ToolError:
            if self._may_read(writes.path):
                raise
            return None  # the error may quote the file, so it too waits for a yes
