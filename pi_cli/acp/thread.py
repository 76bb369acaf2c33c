"""One session, as an editor sees it."""

import asyncio
import contextlib
from collections.abc import Iterable
from typing import Literal

from acp import Client, RequestError, schema

from pi_cli.acp.updates import Update, diffs, output, remark, updates_for_event, updates_for_message
from pi_cli.remedies import untrusted_notice
from pi_cli.startup import without_collecting
from pi_core.ai.messages import Content
from pi_core.events import Event
from pi_core.safety.approval import Answer, Approval
from pi_core.session.session import Session

INTERNAL_ERROR = -32603
LAST_UPDATES_SECONDS = 1  # on closing; the editor may have stopped reading
_OPTION_KINDS: dict[str, Literal["allow_once", "allow_always", "reject_once"]] = {
    "once": "allow_once",
    "session": "allow_always",
    "no": "reject_once",
    "project": "allow_always",
    "everywhere": "allow_always",
}


class Thread:
    """Events come from plain callbacks and sending is async, so updates pass through a queue, in order."""

    def __init__(self, session_id: str, session: Session, client: Client) -> None:
        self._id = session_id  # the editor keeps its id even if the session continues in a copy
        self.session = session
        self._client = client
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send_forever())
        self._warnings = list(session.warnings)  # shown with the first answer
        self._warming_up = asyncio.create_task(without_collecting(session.warm_up()))
        if files := session.state.untrusted_files:
            self._warnings.append(f"{untrusted_notice(files)} Trust them in `pi chat`.")
        session.subscribe(self._relay)
        session.guard.ask = self._ask

    async def replay(self) -> None:
        for message in self.session.messages():
            self._post(updates_for_message(message, self.session.cwd, self.session.describe_call))
        await self._outbox.join()

    def offer_commands(self) -> None:
        listed = [
            schema.AvailableCommand(name=c.name, description=c.description) for c in self.session.commands()
        ]
        self._post([schema.AvailableCommandsUpdate(available_commands=listed)] if listed else [])

    async def prompt(self, text: str, attachments: list[Content]) -> schema.PromptResponse:
        if self.session.busy:
            raise RequestError(INTERNAL_ERROR, "This session is still answering. Cancel it first.")
        self._post(map(remark, self._warnings))
        self._warnings.clear()
        outcome = await self.session.prompt(text, attachments)
        await self._outbox.join()
        if outcome.status == "failed" and outcome.message and outcome.message.stop_reason == "length":
            return schema.PromptResponse(stop_reason="max_tokens")
        if outcome.error:
            raise RequestError(INTERNAL_ERROR, outcome.error)
        return schema.PromptResponse(stop_reason="cancelled" if outcome.status == "aborted" else "end_turn")

    async def close(self) -> None:
        self._warming_up.cancel()
        await self.session.close()
        with contextlib.suppress(TimeoutError):  # a prompt that was cut short answers once they are out
            await asyncio.wait_for(self._outbox.join(), LAST_UPDATES_SECONDS)
        self._sender.cancel()

    def _relay(self, event: Event) -> None:
        self._post(updates_for_event(event, self.session.cwd, self.session.describe_call))

    def _post(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    async def _send_forever(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                await self._client.session_update(session_id=self._id, update=update)
            except ConnectionError:
                self.session.abort()
            finally:
                self._outbox.task_done()

    async def _ask(self, approval: Approval) -> Answer:
        await self._outbox.join()
        options = [
            schema.PermissionOption(option_id=choice, name=label, kind=_OPTION_KINDS[choice])
            for choice, label in approval.choices(takes_reason=False).items()
        ]
        shown = "\n".join(filter(None, (approval.command, approval.note)))
        content = (diffs(approval.diff, approval.path) if approval.diff and approval.path else []) + (
            output(shown) if shown else []
        )
        call = schema.ToolCallUpdate(tool_call_id=approval.call_id, title=approval.title, content=content)
        response = await self._client.request_permission(session_id=self._id, tool_call=call, options=options)
        match response.outcome:
            case schema.AllowedOutcome(option_id=chosen):
                return Answer(next((choice for choice in approval.choices() if choice == chosen), "no"))
        return Answer("no")
