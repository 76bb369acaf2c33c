"""How the user's entry, the lists and the family's rules combine into a `Model`."""

import os
from pathlib import Path

import msgspec

from pi_core.ai.compat import Compat
from pi_core.ai.endpoint import Endpoint
from pi_core.ai.messages import Json
from pi_core.ai.model import Model
from pi_core.ai.options import THINKING_LEVELS
from pi_core.ai.price import Price
from pi_core.config.files import validate
from pi_core.models.families import CLAUDE_BUDGETS, Family, Levels, efforts, family_of
from pi_core.models.models_file import ModelEntry, checked_url, models_path
from pi_core.models.prices import Listing
from pi_core.models.providers import BUILT_IN, CHAT, GEMINI, MESSAGES, VENDOR_IDS, Provider


def build_model(
    provider: Provider, written: ModelEntry, listing: Listing, listed: ModelEntry | None = None
) -> Model:
    """The user's entry wins over the `listed` one, that over the price list, and that over the family."""
    listed = listed or ModelEntry()
    entry = written.over(listed)
    url = checked_url(entry.base_url or provider.base_url, f"The base URL of {provider.id}")
    model = Model(
        provider.id, entry.id, entry.api or provider.api, Endpoint(url), provider_name=provider.name
    )
    model.sampling, model.display_name = entry.sampling_params, entry.name
    family, source = family_for(provider, entry), Path(f"{models_path()}, model {model.name}")
    model.context_window = listing.window or model.context_window
    if family:
        model.context_window = min(family.window, listing.window or family.window)
        model.max_tokens, model.takes_images = family.max_tokens, family.takes_images
    model.context_window = entry.context_window or model.context_window
    model.max_tokens = entry.max_tokens or model.max_tokens
    model.takes_images = model.takes_images if entry.input is None else "image" in entry.input
    flags = _compat(provider, model, family) | listed.compat | provider.compat | written.compat
    model.compat = validate(flags, Compat, source)
    model.thinking_levels = _levels(model, entry, family)
    is_long = os.environ.get("PI_CACHE_RETENTION") == "long"
    model.long_cache = is_long and model.compat.supports_long_cache_retention
    model.price = _price(listed.cost, None, source) if listed.cost else listing.price
    if written.cost:
        model.price = _price(written.cost, model.price, source)
    return model


def family_for(provider: Provider, entry: ModelEntry) -> Family | None:
    """A cloud's deployment or inference profile may have any id. Its `name` then says what it serves."""
    family = family_of(provider.id, entry.id)
    if family is None and provider.is_cloud:
        return family_of(provider.id, entry.name.replace(" ", "-"))
    return family


def _price(written: Json, listed: Price | None, source: Path) -> Price | None:
    """A cache rate that is left out is not free: it is the listed one, else that of other input."""
    if any(isinstance(rate, int | float) and rate < 0 for rate in written.values()):
        return None  # as routers list a price that depends on the model that answers
    rates: Json = msgspec.to_builtins(listed) if listed else {}
    rates |= {"tiers": []} | written  # the listed tiers would overrule the written rates
    rates |= {name: rates.get("input", 0) for name in ("cacheRead", "cacheWrite") if name not in rates}
    tiers = validate(rates.pop("tiers"), list[Json], source)
    return validate(rates | {"tiers": [rates | tier for tier in tiers]}, Price, source)


def _compat(provider: Provider, model: Model, family: Family | None) -> Json:
    """A host's quirks follow its id and its address. A family's extras are assumed only at its maker."""
    is_named = (p for p in BUILT_IN if provider.is_built_in and p.id == provider.id)
    host = next(is_named, None) or next((p for p in BUILT_IN if p.serves(model.endpoint.url)), None)
    flags = dict(host.compat) if host else {}
    is_at_home = host and host.id in VENDOR_IDS and host.api == model.api
    if family and family.api == model.api and (model.api == GEMINI or is_at_home):
        flags |= family.compat
    if family and family.api == MESSAGES and flags.get("thinkingFormat") == "openrouter":
        flags |= {"cacheControlFormat": "anthropic", "supportsLongCacheRetention": True}
    return flags


def _levels(model: Model, entry: ModelEntry, family: Family | None) -> Levels:
    known = family.levels if family else {}
    if not (bool(known) if entry.reasoning is None else entry.reasoning):
        return {}
    if family and known and family.api == model.api:
        levels = known
    elif model.api == MESSAGES:
        is_adaptive = model.compat.force_adaptive_thinking
        levels = efforts("low", "high", "disabled") if is_adaptive else CLAUDE_BUDGETS
    elif model.api == CHAT and model.compat.thinking_format == "openrouter":  # it takes every level's name
        levels = _efforts_elsewhere(known, "none") | {level: level for level in known if level != "off"}
    else:
        levels = _efforts_elsewhere(known, "")
    words: dict[str, str | None] = dict(levels.items()) | entry.thinking_level_map
    return {level: word for level in THINKING_LEVELS if (word := words.get(level)) is not None}


def _efforts_elsewhere(known: Levels, off: str) -> Levels:
    """For a model behind another API than its own: those of its levels that all hosts have."""
    common = {level: word for level, word in efforts("low", "high", off).items() if level in known}
    if known.get("off") == "between_tools":  # only its own API can say that
        del common["off"]
    return common if "high" in common else efforts("low", "high", off)
