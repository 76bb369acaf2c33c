"""Keeps known secrets out of what goes to the web."""

from urllib.parse import unquote, unquote_plus

from pi_core.agent.tool import ToolContext, ToolError


def refuse_secrets(text: str, context: ToolContext) -> None:
    for form in {text, unquote(text), unquote_plus(text), unquote(unquote(text))}:
        if "[masked:" in context.mask(form):
            raise ToolError("Not sent: this would carry a secret to another host. Leave the secret out.")
