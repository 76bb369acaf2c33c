"""The work of `pi auth check`, `print-api-key` and `print-bearer-token`."""

import asyncio
import json
import re

from pi_cli.stderr import say
from pi_core.ai.errors import ProviderError
from pi_core.errors import ConfigError, PiError, UsageError
from pi_core.models.registry import Registry

USUAL_MIN_EXPIRY = "30m"
_EXIT_STATUSES = {"ready": 0, "not_ready": 1, "invalid": 2}
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_NAME_ONE = "Give --provider or --model."


def check(provider: str, model: str, as_json: bool, shows_credential: bool, refresh: bool) -> int:
    if not (provider or model):
        say(_NAME_ONE)
        return _EXIT_STATUSES["invalid"]
    try:
        registry = Registry()
        provider = _provider_of(registry, provider, model)
        status, details = _readiness(registry, provider, shows_credential, refresh)
    except (PiError, ProviderError) as error:
        say(str(error))
        status, details = "invalid", {"reason": "invalid_state"}
    result = {"status": status, "provider": provider or model, **details}
    print(json.dumps(result, separators=(",", ":")) if as_json else details.get("credentials", status))
    return _EXIT_STATUSES[status]


def api_key(provider: str, model: str) -> str:
    registry, provider = _known_provider(provider, model)
    if registry.keyring.plan(provider):
        raise UsageError(f"{provider} has a sign-in, not an API key. Use `pi auth print-bearer-token`.")
    try:
        return asyncio.run(registry.keyring.key(provider, required=True))
    except ProviderError as error:
        raise UsageError(str(error)) from None


def bearer_token(provider: str, model: str, min_expiry: str) -> str:
    if not (duration := re.fullmatch(r"(\d{1,12})(ms|s|m|h)", (min_expiry or USUAL_MIN_EXPIRY).lower())):
        raise UsageError("--min-expiry takes a time such as 30m or 1h.")
    seconds = int(duration[1]) * _UNIT_SECONDS[duration[2]]
    registry, provider = _known_provider(provider, model)
    if not registry.keyring.plan(provider):
        raise UsageError(
            f"{provider} has no sign-in with a bearer token. For a key, use `pi auth print-api-key`."
        )
    try:
        tokens = asyncio.run(registry.keyring.fresh_plan(provider, seconds))
    except ProviderError as error:
        raise UsageError(str(error)) from None
    if min_expiry and tokens.seconds_left < seconds:
        raise UsageError(f"The newest token lasts {tokens.seconds_left // 60:g} more minutes. Ask for less.")
    return tokens.access


def _readiness(
    registry: Registry, provider: str, shows_credential: bool, refresh: bool
) -> tuple[str, dict[str, str]]:
    if provider not in registry.providers:
        return "not_ready", {"reason": "provider_not_found"}
    keyring = registry.keyring
    if not keyring.source(provider):
        try:  # a local server needs no key
            registry.get(provider, registry.providers[provider].default_model)
        except ConfigError:
            return "not_ready", {"reason": "credentials_not_configured"}
    plan, credential = keyring.plan(provider), ""
    if plan and not refresh:
        credential = plan.access
    elif refresh or shows_credential:
        credential = asyncio.run(keyring.key(provider, required=False))
    if shows_credential and not credential:
        return "not_ready", {"reason": "credential_not_available"}
    shown = {"credentials": credential} if shows_credential else {}
    return "ready", {"authType": "oauth" if plan else "api_key", **shown}


def _known_provider(provider: str, model: str) -> tuple[Registry, str]:
    if not (provider or model):
        raise UsageError(_NAME_ONE)
    registry = Registry()
    if (provider := _provider_of(registry, provider, model)) not in registry.providers:
        raise UsageError(f"There is no such provider. Choose one of: {', '.join(registry.providers)}.")
    return registry, provider


def _provider_of(registry: Registry, provider: str, model: str) -> str:
    if provider:
        return next((known for known in registry.providers if known.lower() == provider.lower()), provider)
    try:
        return registry.resolve(model)[0].provider
    except ConfigError:  # its provider may only lack a key
        return Registry(dict.fromkeys(registry.providers, "stand-in")).resolve(model)[0].provider
