"""Passes a session's events on to the client, and keeps what they say of its state."""

from collections.abc import Callable

import pi_core.events as events
from pi_cli.rpc.dialogs import RpcDialogs
from pi_cli.run.json_events import json_form
from pi_core.agent.messages import ShellMessage
from pi_core.session.session import Session


class EventRelay:
    def __init__(self, session: Session, send: Callable[[object], None], dialogs: RpcDialogs) -> None:
        self.is_streaming = False  # a prompt is being answered; the user's own commands do not count
        self.is_compacting = False
        self.is_waiting_to_retry = False
        self.queue = events.QueueUpdate([], [])
        self.compaction: events.CompactionResult | None = None  # the latest
        self._session = session
        self._send = send
        self._dialogs = dialogs
        self._users_calls: set[str] = set()
        self._widgets: set[str] = set()
        session.subscribe(self._handle)

    def _handle(self, event: events.Event) -> None:
        if not (self._is_withheld(event) or self._shows(event)):
            self._follow(event)
            self._send(json_form(event))

    def _is_withheld(self, event: events.Event) -> bool:
        """The `bash` command has records of its own, and only a prompt settles."""
        match event:
            case events.ToolStart(by_user=True):
                self._users_calls.add(event.tool_call_id)
                return True
            case events.ToolUpdate() | events.ToolEnd():
                return event.tool_call_id in self._users_calls
            case events.MessageStart(ShellMessage()) | events.MessageEnd(ShellMessage()):
                return True
        return isinstance(event, events.AgentSettled) and not self.is_streaming

    def _shows(self, event: events.Event) -> bool:
        """Whether it is one that the protocol has another record for."""
        tell = self._dialogs.tell
        match event:
            case events.ExtensionFailed():
                failure = {"extensionPath": event.extension_path, "event": event.event, "error": event.text}
                self._send({"type": "extension_error", **failure})
            case events.Notice():
                tell("notify", {"message": event.text, "notifyType": event.level})
            case events.DraftProposed():
                tell("set_editor_text", {"text": event.text})
            case events.StatusChanged(key, text) if "\n" in text or key in self._widgets:
                self._widgets.add(key)
                tell("setWidget", {"widgetKey": key} | ({"widgetLines": text.split("\n")} if text else {}))
            case events.StatusChanged(key, text):
                tell("setStatus", {"statusKey": key} | ({"statusText": text} if text else {}))
            case _:
                return False
        return True

    def _follow(self, event: events.Event) -> None:
        match event:
            case events.AgentStart():
                self.is_streaming = True
            case events.AgentSettled():
                self.is_streaming = self.is_waiting_to_retry = False
            case events.RetryStart() | events.TurnStart():
                self.is_waiting_to_retry = isinstance(event, events.RetryStart)
            case events.CompactionStart():
                self.is_compacting = True
            case events.CompactionEnd():
                self.is_compacting, self.compaction = False, event.result
            case events.QueueUpdate():
                self.queue = event
            case events.SessionChanged():
                self.queue = events.QueueUpdate([], [])
                for warning in self._session.warnings:
                    self._shows(events.Notice(warning))
