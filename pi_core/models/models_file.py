"""`models.json`, whose entries are also the form in which lists and servers describe models."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, field, structs

from pi_core.ai.messages import Json, Record
from pi_core.ai.model import APIS
from pi_core.config.files import read_json, validate
from pi_core.config.paths import config_dir
from pi_core.errors import ConfigError
from pi_core.models.providers import VENDOR_IDS, Provider

Size = Annotated[int, Meta(gt=0)]


class ModelEntry(Record):
    """What is `None` is left to the lists and the model's family."""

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

    def over(self, base: "ModelEntry") -> "ModelEntry":
        """What this entry sets wins; objects merge."""
        fields = msgspec.to_builtins(base)
        for name, value in msgspec.to_builtins(self).items():
            fields[name] = fields.get(name, {}) | value if isinstance(value, dict) else value
        return msgspec.convert(fields, ModelEntry)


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

    def over(self, id: str, base: Provider | None) -> Provider:
        if base is None or self._replaces(base):
            base = Provider(id, id, is_built_in=False)
        url = self.base_url or os.environ.get(base.url_variable) or base.base_url
        api = base.api if base.is_cloud else self.api or base.api  # upstream names an API after each cloud
        name = self.name or base.name
        return structs.replace(base, name=name, api=api, base_url=url, compat=self.compat)

    def entry_for(self, model_id: str) -> ModelEntry:
        """The model's entry with its override laid over it; objects merge."""
        own = next((m for m in reversed(self.models) if (m.id, m.type) == (model_id, "chat")), ModelEntry())
        return structs.replace(self.model_overrides.get(model_id, ModelEntry()).over(own), id=model_id)

    def _replaces(self, base: Provider) -> bool:
        """A whole definition at another host is the user's own provider, which only shares a name."""
        if base.id in VENDOR_IDS:
            return False
        models = (self.entry_for(model.id) for model in self.models)
        places = [(model.api or self.api, model.base_url or self.base_url) for model in models]
        # A model's `api` at an Azure resource only says which of the resource's APIs serves it.
        places = [(api, url) for api, url in places if not (url and base.is_cloud and _is_at_azure(url))]
        places.append((self.api, self.base_url))
        return any(api in APIS and url and not base.serves(url) for api, url in places)


def _is_at_azure(url: str) -> bool:
    return re.match(r"(?i)https://[\w.-]+\.azure\.com(:443)?([/?]|$)", url) is not None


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
