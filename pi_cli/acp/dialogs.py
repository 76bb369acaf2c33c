"""Dialogs in an editor: as a form where it has those, and else a choice as a permission request."""

import uuid
from collections.abc import Awaitable, Callable

from acp import Client, RequestError, schema

from pi_cli.acp.calls import output
from pi_core.ai.messages import Json
from pi_core.dialogs import Inquiry


async def show_inquiry(
    client: Client,
    thread_id: str,
    editor: schema.ClientCapabilities,
    flush: Callable[[], Awaitable[None]],
    inquiry: Inquiry,
) -> str | None:
    await flush()
    try:
        if editor.elicitation and editor.elicitation.form:
            return await _as_form(client, thread_id, inquiry)
        return await _as_permission(client, thread_id, inquiry) if inquiry.options else None
    except RequestError:  # as for a thread that the editor does not know yet
        return None


async def _as_form(client: Client, thread_id: str, inquiry: Inquiry) -> str | None:
    field: Json = {"type": "string"}
    if inquiry.options:
        field["enum"] = list(inquiry.options)
    if inquiry.text:
        field["default" if inquiry.kind == "editor" else "description"] = inquiry.text
    form = schema.ElicitationSchema.model_validate(
        {"type": "object", "properties": {"answer": field}, "required": ["answer"]}
    )
    mode = schema.ElicitationFormSessionMode(session_id=thread_id, requested_schema=form)
    response = await client.create_elicitation(message=inquiry.title, mode=mode)
    answer = (
        (response.content or {}).get("answer")
        if isinstance(response, schema.AcceptElicitationResponse)
        else None
    )
    return answer if isinstance(answer, str) else None


async def _as_permission(client: Client, thread_id: str, inquiry: Inquiry) -> str | None:
    choices = {str(number): option for number, option in enumerate(inquiry.options)}
    options = [
        schema.PermissionOption(option_id=id, name=name, kind="allow_once") for id, name in choices.items()
    ]
    call_id, content = str(uuid.uuid4()), output(inquiry.text) if inquiry.text else None
    call = schema.ToolCallStart(tool_call_id=call_id, title=inquiry.title, kind="other", content=content)
    await client.session_update(session_id=thread_id, update=call)
    question = schema.ToolCallUpdate(tool_call_id=call_id, title=inquiry.title, content=content)
    try:
        outcome = (
            await client.request_permission(session_id=thread_id, tool_call=question, options=options)
        ).outcome
    finally:
        await client.session_update(
            session_id=thread_id, update=schema.ToolCallProgress(tool_call_id=call_id, status="completed")
        )
    return choices.get(outcome.option_id) if isinstance(outcome, schema.AllowedOutcome) else None
