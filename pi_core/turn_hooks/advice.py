"""What the user is told of a failed request that no hook could mend."""

import re

from pi_core.ai.errors import BLOCKED, SPENT_CREDIT, USAGE_LIMIT, ProviderError, wording
from pi_core.ai.model import Model
from pi_core.ai.reply import ENDED_EARLY
from pi_core.system.imports import importing

# What no change to the request can cure: a pattern in the error's wording, and the fix. The first wins.
_OBSTACLES = (
    (r"data policy|zero data retention", "Your privacy settings at {provider} allow no host of this model."),
    (
        BLOCKED,
        "The provider's content filter stopped this. Rephrase it, go back to before the text that it "
        "objects to, or choose another model.",
    ),
    (SPENT_CREDIT, "The credit at {provider} is spent. Add credit, or choose another model."),
    (
        USAGE_LIMIT,
        "A usage limit at {provider} is reached. Wait until it resets, raise it, or choose another model.",
    ),
    (
        r"unsupported_country|(country|region|location|territory).{0,30}not (supported|available)"
        r"|not (supported|available) in your (country|region|location)",
        "{provider} does not serve this model where you are. Choose another model.",
    ),
    (
        r"(not|n't) have access to (the |this )?model|must be verified|model access|not been granted",
        "Your account at {provider} has no access to {model}. Ask for it there, or choose another model.",
    ),
    (
        r"(requires more|not enough|insufficient|out of) (\w+ )?memory|failed to load (the )?model",
        "The server cannot load {model}. Lower its context size, free memory, or choose a smaller model.",
    ),
)
_MISSING_MODEL = r"model.{0,80}(not.found|not exist|decommissioned|retired)|(unknown|invalid|no such) model"


def explain(error: ProviderError, model: Model) -> str:
    fix = _known_fix(error, wording(str(error)), model) or _usual_fix(error, model)
    return f"{error}\n{fix}".rstrip()


def is_unexplained(error: ProviderError, model: Model) -> bool:
    """Whether a server refused the request for no reason that pi can tell."""
    text = wording(str(error))
    is_refusal = error.kind == "invalid" and error.status in (400, 422)
    return is_refusal and not re.search(_MISSING_MODEL, text) and not _known_fix(error, text, model)


def _known_fix(error: ProviderError, text: str, model: Model) -> str:
    with importing("pi_core.turn_hooks.adaptation.table"):
        from pi_core.turn_hooks.adaptation.table import symptoms_of

    if error.kind == "overflow" or re.search(_MISSING_MODEL, text):
        return ""
    of_symptoms = [symptom.fix for symptom in symptoms_of(error, text) if symptom.fix]
    of_obstacles = [fix for pattern, fix in _OBSTACLES if re.search(pattern, text)]
    if error.status == 429 and error.kind == "transient":  # such texts talk of limits and credit as well
        of_obstacles = []
    fixes = of_symptoms + of_obstacles if error.kind == "quota" else of_obstacles + of_symptoms
    return fixes[0].format(provider=model.provider, model=model.name) if fixes else ""


def _usual_fix(error: ProviderError, model: Model) -> str:
    match error.kind:
        case "auth":
            for_key = f"Check the key for {model.provider}, or set one with `pi login {model.provider}`."
            return model.endpoint.auth.advice() or for_key
        case "quota":
            return f"Add credit or raise the limit at {model.provider}, or choose another model."
        case "overflow":
            return (
                "It does not fit the window. Send less, start a new session, or choose a larger model. "
                "On a server of your own, raise the context size and the model's contextWindow."
            )
        case "transient" if error.retry_after:
            return f"The server asks for a wait of {error.retry_after:,.0f} s. Wait, or choose another model."
        case "transient" if error.status == 429:
            return f"{model.provider} is limiting the rate of requests. Wait, or choose another model."
        case "transient" if str(error) == ENDED_EARLY:
            return (
                "Check the connection and the server, then try again. If its replies always end like this, "
                f'set "supportsFinishReason": false in the compat of {model.name} in models.json.'
            )
        case "transient":
            return "Check the connection and the server, then try again."
        case "invalid" if error.status is None:  # no server refused it, so the text has its own advice
            return ""
        case "invalid":
            return f"Check the id and settings of {model.name}; `pi models` lists what can be used."
