"""One session, as an editor sees it."""

import asyncio
import contextlib
from collections.abc import Iterable

from acp import Client, RequestError, schema

from pi_cli.acp.updates import Update, diffs, output, remark, updates_for_event, updates_for_message
from pi_core.agent.events import Event, ToolStart
from pi_core.ai.messages import Content, Json
from pi_core.safety.approval import Answer, Approval
from pi_core.session.session import Session

INTERNAL_ERROR = -32603
LAST_UPDATES_SECONDS = 1  # on closing; the editor may have stopped reading


class Thread:
    """Events come from plain callbacks and sending is async, so updates pass through a queue, in order."""

    def __init__(self, session_id: str, session: Session, client: Client) -> None:
        self._id = session_id  # the editor keeps its id even if the session continues in a copy
        self.session = session
        self._client = client
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send_forever())
        self._running: dict[str, Json] = {}  # each call's arguments, for this prompt
        self._warming_up = asyncio.create_task(session.warm_up())
        if session.setup.untrusted:
            session.warnings.append("This project's .pi/ folder is not loaded. Trust it in `pi chat`.")
        session.subscribe(self._relay)
        session.guard.ask = self._ask

    async def replay(self) -> None:
        for message in self.session.messages():
            self._post(updates_for_message(message, self.session.cwd))
        await self._outbox.join()

    def offer_commands(self) -> None:
        commands = self.session.resources.commands() | self.session.extensions.commands()
        listed = [schema.AvailableCommand(name=name, description=text) for name, text in commands.items()]
        self._post([schema.AvailableCommandsUpdate(available_commands=listed)] if listed else [])

    async def prompt(self, text: str, attachments: list[Content]) -> schema.PromptResponse:
        if self.session.busy:
            raise RequestError(INTERNAL_ERROR, "This session is still answering. Cancel it first.")
        self._post(map(remark, self.session.warnings))
        self.session.warnings.clear()
        outcome = await self.session.prompt(text, attachments)
        self._running.clear()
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
        if isinstance(event, ToolStart):
            self._running[event.tool_call_id] = event.args
        self._post(updates_for_event(event, self.session.cwd))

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
        options = [schema.PermissionOption(option_id="once", name="Yes, once", kind="allow_once")]
        if approval.remember:
            name = f"Yes, and allow {approval.remember} for this session"
            options.append(schema.PermissionOption(option_id="session", name=name, kind="allow_always"))
        options.append(schema.PermissionOption(option_id="no", name="No", kind="reject_once"))
        path = self.session.cwd / str(self._running.get(approval.call_id, {}).get("path", ""))
        shown = "\n".join(filter(None, (approval.command, approval.note)))
        content = diffs(approval.diff or "", path) + (output(shown) if shown else [])
        call = schema.ToolCallUpdate(tool_call_id=approval.call_id, title=approval.title, content=content)
        response = await self._client.request_permission(session_id=self._id, tool_call=call, options=options)
        match response.outcome:
            case schema.AllowedOutcome(option_id="once" | "session" as choice):
                return Answer("once" if choice == "once" else "session")
        return Answer("no")
