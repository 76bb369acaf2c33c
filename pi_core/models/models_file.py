"""`models.json`, and how its entries combine with what pi knows into a `Model`."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, field, structs

from pi_core.ai.compat import Compat
from pi_core.ai.endpoint import Endpoint
from pi_core.ai.messages import Json, Record
from pi_core.ai.model import Model
from pi_core.ai.options import THINKING_LEVELS
from pi_core.ai.price import Price
from pi_core.config.files import read_json, validate
from pi_core.config.paths import config_dir
from pi_core.errors import ConfigError
from pi_core.models.families import CLAUDE_BUDGETS, Family, Levels, efforts, family_of
from pi_core.models.prices import Listing
from pi_core.models.providers import BUILT_IN, CHAT, GEMINI, MESSAGES, Provider

Size = Annotated[int, Meta(gt=0)]


class ModelEntry(Record):
    """What is `None` is left to the model's family and the price list."""

    id: str = ""
    name: str = ""
    type: str = "chat"
    api: str | None = None
    base_url: str | None = None
    context_window: Size | None = None
    max_tokens: Size | None = None
    input: list[str] | None = None
    reasoning: bool | None = None
    thinking_level_map: dict[str, str | None] = field(default_factory=dict)
    cost: Json = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    sampling_params: Json = field(default_factory=dict)
    compat: Json = field(default_factory=dict)


class ProviderEntry(Record):
    name: str | None = None
    api: str | None = None
    base_url: str | None = None
    api_key: str | None = None
    auth_header: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    compat: Json = field(default_factory=dict)
    models: list[ModelEntry] = field(default_factory=list)
    model_overrides: dict[str, ModelEntry] = field(default_factory=dict)

    def over(self, base: Provider) -> Provider:
        url = self.base_url or os.environ.get(base.url_variable) or base.base_url
        name, api = self.name or base.name, self.api or base.api
        return structs.replace(base, name=name, api=api, base_url=url, compat=self.compat)

    def entry_for(self, model_id: str) -> ModelEntry:
        """The model's entry with its override laid over it; objects merge."""
        own = next((m for m in reversed(self.models) if (m.id, m.type) == (model_id, "chat")), ModelEntry())
        fields = msgspec.to_builtins(own)
        for name, value in msgspec.to_builtins(self.model_overrides.get(model_id, ModelEntry())).items():
            fields[name] = fields.get(name, {}) | value if isinstance(value, dict) else value
        return msgspec.convert(fields | {"id": model_id}, ModelEntry)


def models_path() -> Path:
    return config_dir() / "models.json"


def read_entries() -> dict[str, ProviderEntry]:
    path = models_path()
    listed = validate(read_json(path).get("providers", {}), dict[str, Json], path)
    return {
        name: validate(data, ProviderEntry, Path(f"{path}, provider {name}")) for name, data in listed.items()
    }


def checked_url(url: str, source: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ConfigError(f"{source} is not a valid URL. Write it like http://localhost:8080/v1.")
    place, mark, query = url.strip().partition("?")
    return place.rstrip("/") + mark + query


def build_model(provider: Provider, entry: ModelEntry, listing: Listing) -> Model:
    """The user's entry wins over the price list, and that over the family's rules."""
    api = entry.api or provider.api
    url = checked_url(entry.base_url or provider.base_url, f"The base URL of {provider.id}")
    model = Model(provider.id, entry.id, api, Endpoint(url), provider_name=provider.name)
    model.sampling, model.display_name = entry.sampling_params, entry.name
    family, source = family_of(provider.id, entry.id), Path(f"{models_path()}, model {model.name}")
    model.context_window = listing.window or model.context_window
    if family:
        model.context_window = min(family.window, listing.window or family.window)
        model.max_tokens, model.takes_images = family.max_tokens, family.takes_images
    model.context_window = entry.context_window or model.context_window
    model.max_tokens = entry.max_tokens or model.max_tokens
    model.takes_images = model.takes_images if entry.input is None else "image" in entry.input
    model.compat = validate(_compat(provider, model, family) | entry.compat, Compat, source)
    model.thinking_levels = _levels(model, entry, family)
    is_long = os.environ.get("PI_CACHE_RETENTION") == "long"
    model.long_cache = is_long and model.compat.supports_long_cache_retention
    model.price = _price(entry.cost, listing.price, source) if entry.cost else listing.price
    return model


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
    """A vendor's quirks follow its id and its host. Optional features are assumed only there."""
    host = model.endpoint.host
    vendor = next((p for p in BUILT_IN if p.id == provider.id or urlsplit(p.base_url).hostname == host), None)
    flags = dict(vendor.compat) if vendor else {}
    if family and family.api == model.api and (model.api == GEMINI or (vendor and vendor.api == model.api)):
        flags |= family.compat
    if family and family.api == MESSAGES and flags.get("thinkingFormat") == "openrouter":
        flags |= {"cacheControlFormat": "anthropic", "supportsLongCacheRetention": True}
    return flags | provider.compat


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
