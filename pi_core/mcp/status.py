"""What a front end can know about a server."""

from typing import Literal

from msgspec import Struct, field

from pi_core.mcp.settings import McpServerSettings
from pi_core.system.imports import importing

# A server that is "disconnected" keeps its tools, and the next call connects again.
ServerState = Literal["disabled", "connecting", "connected", "disconnected", "needs-auth", "failed"]


class McpServerStatus(Struct, frozen=True):
    name: str
    state: ServerState
    tool_count: int  # of those that the model is offered
    error: str | None
    settings: McpServerSettings  # as they are written, with their variables
    tools: list[str] = field(default_factory=list)  # by the server's own names, hidden ones too
    commands: list[str] = field(default_factory=list)  # its prompts
    has_resources: bool = False
    signed_in: bool = False

    @property
    def target(self) -> str:
        """Its address or command line, fit to be shown."""
        with importing("pi_core.mcp.secrets"):
            from pi_core.mcp.secrets import shown_target

        return shown_target(self.settings)
