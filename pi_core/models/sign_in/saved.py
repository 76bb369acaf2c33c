"""A sign-in as `auth.json` holds it, in upstream's form."""

import time

from msgspec import field

from pi_core.ai.messages import Json, Record, read_as
from pi_core.models.sign_in.offers import SIGN_INS, saved_account
from pi_core.oauth.prompt import APP_NAME

MARGIN_SECONDS = 180


class PlanTokens(Record):
    access: str
    refresh: str
    expires: float  # in milliseconds since the epoch, and early by the margin
    client_id: str
    scopes: list[str] = field(default_factory=list)
    earliest_refresh: float = 0  # in seconds since the epoch; an earlier try would end the sign-in
    issued_to: str = ""  # the app, so that the entry is known for pi's own without the registration

    @property
    def seconds_left(self) -> float:
        return self.expires / 1000 + MARGIN_SECONDS - time.time()

    def is_due(self, needed_seconds: float = 0) -> bool:
        may_refresh = time.time() >= self.earliest_refresh or self.seconds_left <= 0
        return may_refresh and self.seconds_left < max(needed_seconds, MARGIN_SECONDS)


def usable_tokens(provider: str, entry: Json) -> PlanTokens | None:
    """Only those of pi's own client. To use another program's would be to pose as that program."""
    tokens = read_as(entry, PlanTokens) if provider in SIGN_INS else None
    if tokens and tokens.issued_to == APP_NAME:
        return tokens
    account = saved_account(provider) if tokens else None
    return tokens if tokens and account and account.client_id == tokens.client_id else None
