"""One session, as an editor sees it."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any, Literal

from acp import Client, schema

import pi_core.events as events
from pi_cli.acp.calls import question
from pi_cli.acp.choices import config_options, mode_state, usable_models
from pi_cli.acp.commands import available_commands, run_built_in
from pi_cli.acp.content import Block, to_prompt
from pi_cli.acp.dialogs import show_inquiry
from pi_cli.acp.errors import bad_request, failure
from pi_cli.acp.records import ThreadRecord, as_title, save_record
from pi_cli.acp.updates import Narrator, Update, said
from pi_cli.remedies import opening_warnings, with_flag
from pi_cli.render.plain import without_json
from pi_cli.startup import without_collecting
from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import UserMessage
from pi_core.ai.model import Model
from pi_core.safety.approval import Answer, Approval
from pi_core.session.session import Session

LAST_UPDATES_SECONDS = 1  # on closing; the editor may have stopped reading
GREETING_SECONDS = 0.05  # an editor drops the updates that come before it has the thread's id
REPLAY_BATCH = 100
_OPTION_KINDS: dict[str, Literal["allow_once", "allow_always", "reject_once"]] = {
    "once": "allow_once",
    "session": "allow_always",
    "no": "reject_once",
    "project": "allow_always",
    "everywhere": "allow_always",
}


class Thread:
    """Events come from plain callbacks and sending is async, so updates pass through a queue, in order."""

    def __init__(
        self,
        thread_id: str,
        session: Session,
        models: list[Model],
        client: Client,
        editor: schema.ClientCapabilities,
    ) -> None:
        self.id = thread_id  # the editor keeps it even if the session continues in a copy
        self.session = session
        self._models = models
        self._client = client
        self._narrator = Narrator(session.cwd, session.describe_call, editor)
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send_forever())
        self._turn = asyncio.Lock()
        self._cancellations = 0
        self._has_failed = self._is_closing = False
        self._has_title = bool(session.state.name) or any(
            isinstance(m, UserMessage) for m in session.messages()
        )
        # They are shown with the first answer.
        self._warnings = opening_warnings(session.warnings, session.state, "Trust them in `pi chat`.")
        self._warming_up = asyncio.create_task(without_collecting(session.warm_up()))
        session.subscribe(self._relay)
        session.guard.ask = self._ask
        session.dialogs.show = partial(show_inquiry, client, thread_id, editor, self._outbox.join)
        self._remember()

    def options(self) -> list[Any]:
        return config_options(self.session.state, self._models)

    def opened(self) -> dict[str, Any]:
        """The fields of the answer that opens the thread. Its commands and usage follow that answer."""
        asyncio.get_running_loop().call_later(GREETING_SECONDS, self._greet)
        return {"modes": mode_state(self.session.state), "config_options": self.options()}

    async def replay(self) -> None:
        """In batches, so that a long thread neither holds up the others nor sits in memory twice."""
        async with self._turn:
            updates = self._narrator.replay(self.session.history())
            while not self._is_closing and (batch := list(islice(updates, REPLAY_BATCH))):
                self._post(batch)
                await self._outbox.join()

    async def prompt(self, blocks: Sequence[Block]) -> schema.PromptResponse:
        """One that comes while another is answered waits for its turn."""
        cancellations = self._cancellations
        async with self._turn:
            text, attachments = await asyncio.to_thread(to_prompt, blocks)
            if not (text.strip() or attachments):
                raise bad_request("The prompt is empty.")
            if self._has_failed:
                await self._renew_model()
            if self._cancellations != cancellations:
                return schema.PromptResponse(stop_reason="cancelled")
            self._post(map(self._narrator.notice, self._warnings))
            self._warnings.clear()
            outcome = await run_built_in(self.session, text)
            if outcome is None:
                self._give_title(text)
                outcome = await self.session.prompt(text, attachments)
                if self.session.busy:  # an extension has started more
                    outcome = await self.session.wait()
            elif isinstance(outcome, str):
                self._post([said(outcome)])
                outcome = Outcome("done")
            self._has_failed = outcome.status == "failed"
            await self._outbox.join()
        return _response(outcome)

    def cancel(self) -> None:
        self._cancellations += 1
        self.session.abort()

    async def close(self) -> None:
        self._is_closing = True
        self.cancel()
        self._warming_up.cancel()
        await self.session.close()
        with contextlib.suppress(TimeoutError):  # a prompt that was cut short answers once they are out
            await asyncio.wait_for(self._outbox.join(), LAST_UPDATES_SECONDS)
        self._sender.cancel()

    async def _renew_model(self) -> None:
        """The user may have answered the failure with `pi login`, which is another process."""
        self._models = await usable_models(self.session)
        current = self.session.state.model
        if renewed := next((m for m in self._models if current and m.name == current.name), None):
            self.session.set_model(renewed)
        self._post([schema.ConfigOptionUpdate(config_options=self.options())])

    def _give_title(self, prompt: str) -> None:
        if not self._has_title and (title := as_title(prompt)):
            self._has_title = True
            self._post([schema.SessionInfoUpdate(title=title)])

    def _greet(self) -> None:
        if not self._sender.done():
            self._post([available_commands(self.session)])
            self._report_usage()

    def _relay(self, event: events.Event) -> None:
        self._post(self._narrator.live(event))
        match event:
            case events.MessageEnd(message=UserMessage()):  # the session has a file from here on
                self._remember()
            case events.TurnEnd() | events.CompactionEnd():
                self._report_usage()
            case events.ModelChanged() | events.ThinkingChanged() | events.ModeChanged():
                if isinstance(event, events.ModeChanged):
                    self._post([schema.CurrentModeUpdate(current_mode_id=event.mode)])
                self._post([schema.ConfigOptionUpdate(config_options=self.options())])
                self._remember()
            case events.NameChanged():
                self._has_title = True
                self._post([schema.SessionInfoUpdate(title=event.name)])
                self._remember()
            case events.StatusChanged(text=text) if text:
                self._post([self._narrator.notice(text)])
            case events.Reloaded() | events.McpChanged():
                self._post([available_commands(self.session)])

    def _report_usage(self) -> None:
        totals, used = self.session.totals, self.session.context_tokens
        if used and (model := self.session.state.model):
            cost = schema.Cost(amount=totals.cost, currency="USD") if totals.cost_known else None
            self._post([schema.UsageUpdate(used=used, size=model.context_window, cost=cost)])

    def _remember(self) -> None:
        log, state = self.session.log, self.session.state
        is_unsaved_copy = log.header.parent_session and not log.saved  # the original is still the thread
        if log.path is None or is_unsaved_copy:
            return
        record = ThreadRecord(id=self.id, cwd=str(self.session.cwd), session=self.session.id, mode=state.mode)
        if not log.saved:
            record.session, record.name = None, state.name
            record.model, record.thinking = state.model.name if state.model else None, state.thinking
        try:
            save_record(record)
        except OSError as error:
            self._warnings.append(f"This thread may not load after a restart: {error}.")

    def _post(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    async def _send_forever(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                await self._client.session_update(session_id=self.id, update=update)
            except ConnectionError:
                self.session.abort()
            except ValueError:  # what JSON cannot hold costs this update, not all later ones
                continue
            finally:
                self._outbox.task_done()

    async def _ask(self, approval: Approval) -> Answer:
        running = self._narrator.calls.asking(approval)
        call = running or self._narrator.calls.stand_in(approval)
        self._post([] if running else [call])
        answer = Answer("no")
        try:
            answer = await self._request_permission(approval, call.tool_call_id)
        finally:
            update = schema.ToolCallProgress(tool_call_id=call.tool_call_id, title=call.title)
            if answer.choice != "no":
                update.status = "in_progress" if running else "completed"
                self._post([update])
            elif not running:
                update.status = "failed"
                self._post([update])
        return answer

    async def _request_permission(self, approval: Approval, tool_call_id: str) -> Answer:
        await self._outbox.join()
        options = [
            schema.PermissionOption(option_id=choice, name=label, kind=_OPTION_KINDS[choice])
            for choice, label in approval.choices(takes_reason=False).items()
        ]
        response = await self._client.request_permission(
            session_id=self.id, tool_call=question(approval, tool_call_id), options=options
        )
        match response.outcome:
            case schema.AllowedOutcome(option_id=chosen):
                return Answer(next((choice for choice in approval.choices() if choice == chosen), "no"))
        return Answer("no")


def _response(outcome: Outcome) -> schema.PromptResponse:
    if outcome.status == "aborted":
        return schema.PromptResponse(stop_reason="cancelled")
    if outcome.remedy == "max_turns":
        return schema.PromptResponse(stop_reason="max_turn_requests")
    if outcome.status == "failed" and outcome.message and outcome.message.stop_reason == "length":
        return schema.PromptResponse(stop_reason="max_tokens")
    if outcome.error:
        raise failure(with_flag(without_json(outcome.error), outcome.remedy))
    return schema.PromptResponse(stop_reason="end_turn")
