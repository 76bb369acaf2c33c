"""The `details` of a call that searched or listed."""

from pi_core.ai.messages import Record


class FoundDetails(Record):
    found: int
    is_partial: bool = False  # it stopped at a limit, so there may be more
