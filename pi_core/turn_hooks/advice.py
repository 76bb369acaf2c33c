"""What the user is told of a failed request that no hook could mend."""

from pi_core.ai.errors import ProviderError
from pi_core.ai.model import Model


def explain(error: ProviderError, model: Model) -> str:
    match error.kind:
        case "auth":
            fix = f"Check the key for {model.provider}, or set one with `pi login {model.provider}`."
        case "quota":
            fix = f"Add credit or raise the limit at {model.provider}, or choose another model."
        case "overflow":
            fix = "It does not fit the window. Send less, start a new session, or choose a larger model."
        case "transient" if error.retry_after:
            fix = f"The server asks for a wait of {error.retry_after:,.0f} s. Wait, or choose another model."
        case "transient":
            fix = "Check the connection and the server, then try again."
        case "invalid" if error.status is None:  # no server refused it, so the text has its own advice
            return str(error)
        case "invalid":
            fix = f"Check the id and settings of {model.name}; `pi models` lists what can be used."
    return f"{error}\n{fix}"
