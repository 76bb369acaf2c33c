"""One method for each command. Its parameters are the command's fields, and it returns the `data`."""

import asyncio
import codecs
import inspect
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_type_hints

import msgspec

from pi_cli.rpc import shapes
from pi_cli.rpc.relay import EventRelay
from pi_cli.rpc.shapes import without_nulls
from pi_core.ai.messages import AssistantMessage, Content, Image, Json, UserMessage, text_of
from pi_core.ai.options import ThinkingLevel
from pi_core.config.settings import QueueMode
from pi_core.errors import UsageError
from pi_core.log.entries import MessageEntry
from pi_core.session.session import Session
from pi_core.system.imports import importing
from pi_core.tools.images import decode_image

Handler = Callable[..., Awaitable[object]]
H = TypeVar("H", bound=Handler)

NULL = msgspec.Raw(b"null")  # `None` stands for no data at all
NOT_CANCELLED = {"cancelled": False}
_HANDLERS: dict[str, Handler] = {}
_HOLD_OTHERS: set[str] = set()


def command(handler: H) -> H:
    _HANDLERS[handler.__name__] = handler
    return handler


def changing_command(handler: H) -> H:
    """Later commands wait for it, so that a client need not."""
    _HOLD_OTHERS.add(handler.__name__)
    return command(handler)


@cache
def _fields_of(handler: Handler) -> type[msgspec.Struct]:
    _, *parameters = inspect.signature(handler).parameters.values()
    types = get_type_hints(handler)
    fields = [
        (each.name, types[each.name], msgspec.NODEFAULT if each.default is each.empty else each.default)
        for each in parameters
    ]
    return msgspec.defstruct(handler.__name__, fields, rename="camel")


class Commands:
    def __init__(self, session: Session, relay: EventRelay, send: Callable[[object], None]) -> None:
        self._session = session
        self._relay = relay
        self._send = send
        self._order = asyncio.Lock()

    async def run(self, record: Json) -> object:
        name = str(record.get("type"))
        if name not in _HANDLERS:
            raise UsageError(f"Unknown command: {name}")
        try:
            fields = msgspec.structs.asdict(
                msgspec.convert(without_nulls(record), _fields_of(_HANDLERS[name]))
            )
        except msgspec.ValidationError as error:
            raise UsageError(f"Bad fields for {name}: {error}") from None
        async with self._order:
            if name in _HOLD_OTHERS:
                return await _HANDLERS[name](self, **fields)
            if fields.get("images"):
                fields["images"] = [
                    await asyncio.to_thread(decode_image, each.data) for each in fields["images"]
                ]
        return await _HANDLERS[name](self, **fields)

    # Prompting

    @command
    async def prompt(
        self,
        message: str,
        images: Sequence[Image] = (),
        streaming_behavior: Literal["steer", "followUp"] | None = None,
    ) -> Json:
        session, relay = self._session, self._relay
        if (text := await session.intercept(message)) is None:
            return {"disposition": "handled"}
        if session.state.model is None:
            raise UsageError(session.state.model_problem)
        if relay.is_streaming and not streaming_behavior:
            raise UsageError(
                "Agent is already processing. Set streamingBehavior to steer or followUp to queue this."
            )
        session.send(text, images, steer=streaming_behavior == "steer")
        was_streaming, relay.is_streaming = relay.is_streaming, True
        return {"disposition": "queued" if was_streaming else "started"}

    @command
    async def steer(self, message: str, images: Sequence[Image] = ()) -> Json:
        return await self._queue(self._session.steer, message, images)

    @command
    async def follow_up(self, message: str, images: Sequence[Image] = ()) -> Json:
        return await self._queue(self._session.follow_up, message, images)

    async def _queue(
        self, add: Callable[[str, Sequence[Content]], None], message: str, images: Sequence[Image]
    ) -> Json:
        if (text := await self._session.intercept(message)) is not None:
            add(text, images)
        return {"disposition": "handled" if text is None else "queued"}

    @command
    async def abort(self) -> None:
        self._session.abort(keep_queue=True)
        await self._session.wait()

    @command
    async def abort_retry(self) -> None:
        if self._relay.is_waiting_to_retry:
            await self.abort()

    @command
    async def clear_queue(self) -> Json:
        queue = self._relay.queue
        self._session.take_queue()
        return {"steering": queue.steering, "followUp": queue.follow_up}

    @command
    async def compact(self, custom_instructions: str = "") -> object:
        await self.abort()
        outcome = await self._session.compact(custom_instructions)
        if outcome.status != "done":
            raise UsageError(outcome.error or "Compaction cancelled")
        return self._relay.compaction

    @command
    async def bash(self, command: str, exclude_from_context: bool = False, id: Any = None) -> Json:
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        ending = ""

        def tee(chunk: bytes) -> None:
            nonlocal ending
            ending = "\n" if chunk.endswith(b"\n") else ""
            self._send(without_nulls({"type": "bash_execution_update", "id": id, "delta": decode(chunk)}))

        done = await self._session.shell_apart(command, exclude_from_context, tee)
        fields = {"output": done.output + ending, "exitCode": done.exit_code, "cancelled": done.cancelled}
        return without_nulls(fields | {"truncated": done.truncated, "fullOutputPath": done.full_output_path})

    @command
    async def abort_bash(self) -> None:
        self._session.stop_shell()

    # State

    @command
    async def get_state(self) -> Json:
        session, relay, state = self._session, self._relay, self._session.state
        fields = {
            "model": state.model and shapes.model_form(state.model),
            "thinkingLevel": state.thinking,
            "isStreaming": relay.is_streaming,
            "isCompacting": relay.is_compacting,
            "steeringMode": state.settings.steering_mode,
            "followUpMode": state.settings.follow_up_mode,
            "sessionFile": session.log.path and str(session.log.path),
            "sessionId": session.id,
            "sessionName": state.name,
            "autoCompactionEnabled": state.settings.compaction.enabled,
            "messageCount": len(shapes.current_messages(session.log)),
            "pendingMessageCount": len(relay.queue.steering) + len(relay.queue.follow_up),
        }
        return without_nulls(fields)

    @command
    async def get_messages(self) -> Json:
        return {"messages": shapes.current_messages(self._session.log)}

    @command
    async def get_session_stats(self) -> Json:
        return shapes.statistics(self._session)

    @command
    async def get_last_assistant_text(self) -> Json:
        texts = (
            each.text for each in reversed(self._session.messages()) if isinstance(each, AssistantMessage)
        )
        return {"text": next(filter(None, texts), None)}

    @command
    async def get_commands(self) -> Json:
        return {"commands": list(map(shapes.command_form, self._session.commands()))}

    @command
    async def get_entries(self, since: str | None = None) -> Json:
        log = self._session.log
        if since is not None and since not in log.entries:
            raise UsageError(f"Entry not found: {since}")
        start = 0 if since is None else list(log.entries).index(since) + 1
        return {
            "entries": list(map(shapes.entry_form, list(log.entries.values())[start:])),
            "leafId": log.leaf_id,
        }

    @command
    async def get_tree(self) -> Json:
        return {
            "tree": shapes.tree_form(self._session.log.entries.values()),
            "leafId": self._session.log.leaf_id,
        }

    # Models and settings

    @command
    async def get_available_models(self) -> Json:
        return {"models": list(map(shapes.model_form, await self._session.models()))}

    @changing_command
    async def set_model(self, provider: str, model_id: str) -> Json:
        models = await self._session.models()
        if not (
            model := next((each for each in models if (each.provider, each.id) == (provider, model_id)), None)
        ):
            raise UsageError(f"Model not found: {provider}/{model_id}")
        self._session.set_model(model)
        return shapes.model_form(model)

    @changing_command
    async def cycle_model(self) -> object:
        if (model := await self._session.cycle_model()) is None:
            return NULL
        state = self._session.state
        return {
            "model": shapes.model_form(model),
            "thinkingLevel": state.thinking,
            "isScoped": bool(state.settings.enabled_models),
        }

    @command
    async def get_available_thinking_levels(self) -> Json:
        return {"levels": self._session.state.thinking_levels or ["off"]}

    @command
    async def set_thinking_level(self, level: ThinkingLevel) -> None:
        self._session.set_thinking(level)

    @command
    async def cycle_thinking_level(self) -> object:
        return {"level": level} if (level := self._session.cycle_thinking()) else NULL

    @command
    async def set_steering_mode(self, mode: QueueMode) -> None:
        self._session.configure({"steeringMode": mode})

    @command
    async def set_follow_up_mode(self, mode: QueueMode) -> None:
        self._session.configure({"followUpMode": mode})

    @command
    async def set_auto_compaction(self, enabled: bool) -> None:
        self._session.configure({"compaction": {"enabled": enabled}})

    @command
    async def set_auto_retry(self, enabled: bool) -> None:
        self._session.configure({"retry": {"enabled": enabled}})

    # Sessions

    @command
    async def set_session_name(self, name: str) -> None:
        if not name.strip():
            raise UsageError("Session name cannot be empty")
        self._session.set_name(name.strip())

    @changing_command
    async def new_session(self, parent_session: str | None = None) -> Json:
        await self.abort()
        await self._session.reopen(parent=Path(parent_session) if parent_session else None)
        return NOT_CANCELLED

    @changing_command
    async def switch_session(self, session_path: str) -> Json:
        await self.abort()
        await self._session.reopen(session_path)
        return NOT_CANCELLED

    @changing_command
    async def clone(self) -> Json:
        await self.abort()
        await self._session.fork()
        return NOT_CANCELLED

    @changing_command
    async def fork(self, entry_id: str) -> Json:
        entry = self._session.log.entries.get(entry_id)
        if not (isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage)):
            raise UsageError(f"{entry_id} is no message of the user's. get_fork_messages lists them.")
        await self.abort()
        await self._session.fork(before=entry_id)
        return {"text": text_of(entry.message.content), **NOT_CANCELLED}

    @command
    async def get_fork_messages(self) -> Json:
        said = (
            (entry.id, entry.message)
            for entry in self._session.log.branch()
            if isinstance(entry, MessageEntry)
        )
        prompts = [
            {"entryId": id, "text": text_of(each.content)}
            for id, each in said
            if isinstance(each, UserMessage)
        ]
        return {"messages": prompts}

    @command
    async def export_html(self, output_path: str | None = None) -> Json:
        with importing("pi_cli.export.writer"):
            from pi_cli.export.writer import export

        session = self._session
        if not (messages := session.messages()):
            raise UsageError("There is nothing to export yet. Send a prompt first.")
        path = session.cwd / os.path.expanduser(output_path or f"pi-session-{session.id}.html")
        await asyncio.to_thread(
            export,
            messages,
            session.state.name or f"pi session {session.id[:8]}",
            session.describe_call,
            path,
        )
        return {"path": str(path)}
