"""What a tool call would touch. The permission policy judges this, and the sandbox holds the call to it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct


class Reads(Struct):
    path: Path  # a folder when searching or listing


class Writes(Struct):
    path: Path
    # The change as a unified diff, for an approval. It raises `ToolError` if the change cannot be made.
    preview: Callable[[], str] = lambda: ""


class Runs(Struct):
    command: str  # a shell line
    unsandboxed: bool = False
    needs: Sequence[str] = ()  # beyond the sandbox, as permission rules such as `fetch(example.com)`
    background: bool = False  # it goes on after the call, so it cannot wait for an answer


class Feeds(Runs, kw_only=True):
    """Input for a job, whose fields the others are. It may be a shell, so `text` is judged as a command."""

    text: str


class Fetches(Struct):
    url: str

    @property
    def host(self) -> str:
        """Empty if the URL names none."""
        try:
            return (urlsplit(self.url).hostname or "").rstrip(".")
        except ValueError:
            return ""


class Opaque(Struct):
    """Code that pi cannot see into, such as an extension's or an MCP server's."""

    read_only: bool = False


class Searches(Opaque):
    """A web search that the model's provider carries out, on hosts that pi never sees."""


Access = Reads | Writes | Runs | Fetches | Opaque
