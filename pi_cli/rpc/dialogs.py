"""Dialogs, approvals and notices, as the protocol's `extension_ui_request` records."""

import asyncio
import uuid
from collections.abc import Callable

from pi_cli.render.plain import abridged, reveal
from pi_core.ai.messages import Json
from pi_core.dialogs import NO, YES, Inquiry
from pi_core.safety.approval import Answer, Approval

_TEXT_FIELDS = {"confirm": "message", "input": "placeholder", "editor": "prefill"}


class RpcDialogs:
    def __init__(self, send: Callable[[object], None]) -> None:
        self._send = send
        self._waiting: dict[str, asyncio.Future[Json]] = {}
        self._is_closed = False

    def tell(self, method: str, fields: Json) -> str:
        """Returns the request's id."""
        request_id = str(uuid.uuid4())
        self._send({"type": "extension_ui_request", "id": request_id, "method": method, **fields})
        return request_id

    async def show(self, inquiry: Inquiry) -> str | None:
        if self._is_closed:
            return None
        fields: Json = {"title": inquiry.title}
        if inquiry.kind == "select":  # it has no field for more text
            fields = {
                "title": "\n\n".join(filter(None, (inquiry.title, inquiry.text))),
                "options": inquiry.options,
            }
        else:
            fields[_TEXT_FIELDS[inquiry.kind]] = inquiry.text
        if inquiry.timeout:
            fields["timeout"] = round(inquiry.timeout * 1000)
        request_id = self.tell(inquiry.kind, fields)
        self._waiting[request_id] = asyncio.get_running_loop().create_future()
        try:
            response = await self._waiting[request_id]
        finally:
            del self._waiting[request_id]
        if response.get("cancelled"):
            return None
        if inquiry.kind == "confirm":
            return YES if response.get("confirmed") is True else NO
        return value if isinstance(value := response.get("value"), str) else None

    async def approve(self, approval: Approval) -> Answer:
        """Anything but one of the choices is a no."""
        choices = {reveal(label): choice for choice, label in approval.choices().items()}
        diff = "\n".join(abridged((approval.diff or "").splitlines()))
        text = reveal("\n\n".join(filter(None, (approval.command, diff, approval.note))))
        choice = choices.get(
            await self.show(Inquiry("select", reveal(approval.title), text, list(choices))) or ""
        )
        if choice == "no":
            return Answer("no", await self.show(Inquiry("input", "What should pi do instead?")) or "")
        return Answer(choice or "no")

    def receive(self, response: Json) -> None:
        """One for a dialog that has ended, as by its timeout, is dropped."""
        if (waiting := self._waiting.get(str(response.get("id")))) and not waiting.done():
            waiting.set_result(response)

    def close(self) -> None:
        self._is_closed = True
        for request_id in self._waiting:
            self.receive({"id": request_id, "cancelled": True})
