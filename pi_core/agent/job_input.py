"""The access of a call that sends input to a running command."""

from pi_core.agent.access import Runs


class Feeds(Runs, kw_only=True):
    """The other fields are the job's own. It may be a shell, so `text` is judged as a command too."""

    text: str
