"""A failed request, in terms that policy can act on."""

from typing import Literal

ErrorKind = Literal["transient", "overflow", "auth", "quota", "invalid"]


class ProviderError(Exception):
    """`str()` is the display text; `retry_after` is the wait that the server asked for, in seconds."""

    def __init__(
        self, text: str, kind: ErrorKind, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(text)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after
