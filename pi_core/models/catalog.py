"""Which providers and models exist: the built-in ones, `models.json`, extensions and local servers."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from urllib.parse import urlsplit

import msgspec
from msgspec import structs

from pi_core.ai.messages import Json
from pi_core.ai.model import APIS, Model
from pi_core.ai.providers.http import is_local
from pi_core.config.files import update_json
from pi_core.errors import ConfigError
from pi_core.models import discovery
from pi_core.models.key_file import KeyFile
from pi_core.models.listings import Listings
from pi_core.models.live_list import DAY, FETCH_SECONDS, HOUR
from pi_core.models.models_file import ModelEntry, ProviderEntry, models_path, read_entries
from pi_core.models.prices import Listing
from pi_core.models.providers import BUILT_IN, CHAT, Provider

_NO_ENTRY = ProviderEntry()


class ModelCatalog:
    """`on_change` is given each new table of providers and entries before it takes effect."""

    def __init__(self, on_change: Callable[[dict[str, Provider], dict[str, ProviderEntry]], None]) -> None:
        self.added: dict[str, dict[str, Model]] = {}
        self.listings = Listings()
        self._on_change = on_change
        self._measured: dict[tuple[str, str], ModelEntry] = {}  # loaded local models, by URL and id
        self.reload()

    def reload(self) -> None:
        self.written = read_entries()
        self._found: dict[str, discovery.LocalServer] = {}
        self._adopt(self.written)
        self._has_discovered = False

    def known(self, provider: str) -> Provider:
        if provider not in self.providers:
            raise ConfigError(self.no_provider(provider))
        return self.providers[provider]

    def no_provider(self, provider: str) -> str:
        if kind := discovery.kind_of(provider):
            return f"{discovery.NAMES[kind]} does not answer. Start it, or choose another model."
        choices = ", ".join(self.providers)
        return f"There is no provider {provider!r}. Add it to {models_path()}, or use one of: {choices}."

    def provider_named(self, name: str) -> str | None:
        if name not in self.providers and discovery.kind_of(name):
            self.discover_local_servers()
        return next((each for each in (*self.providers, *self.added) if each.lower() == name.lower()), None)

    def written_ids(self, provider: str) -> list[str]:
        """The models of `models.json`, local servers and extensions, less those that pi cannot call."""
        known = self.providers.get(provider, Provider(provider, provider, is_built_in=False))
        models = [m for m in self.entries.get(provider, _NO_ENTRY).models if m.id and m.type == "chat"]
        if not known.is_cloud:
            models = [m for m in models if (m.api or known.api) in APIS and (m.base_url or known.base_url)]
        return [*(model.id for model in models), *self.added.get(provider, ())]

    def ids(self, provider: str) -> list[str]:
        known = self.providers.get(provider)
        listed = self.listings.ids(known) if known and known.api in APIS else []
        return list(dict.fromkeys([*self.written_ids(provider), *listed]))

    def favourite(self, provider: str) -> str:
        return self.providers[provider].default_model if provider in self.providers else ""

    def describe(self, provider: Provider, written: ModelEntry) -> tuple[ModelEntry, Listing]:
        """What its server or the lists say about a model."""
        measured = self._measured.get((written.base_url or provider.base_url, written.id))
        server = None if written.base_url else self._found.get(provider.id)
        if (found := server and server.model(written.id)) and not (measured and found.load):
            return found.entry, Listing()
        if measured:
            return measured, Listing()
        listed, listing = self.listings.entry(provider, written.id) or ModelEntry(), Listing()
        if not (written.context_window and {"input", "output"} <= written.cost.keys()):
            listed, listing = self.listings.describe(provider, written.id)
        is_same_api = (written.api or self.entries[provider.id].api) in (
            None,
            listed.api or _api(provider.id),
        )
        if is_same_api or provider.is_cloud:
            return listed, listing
        return structs.replace(listed, api=None, thinking_level_map={}, compat={}), listing

    async def learn_about(self, provider: Provider, written: ModelEntry) -> None:
        """Ask whoever knows best about this model, so that `describe` has it from there."""
        id, url = written.id, written.base_url or provider.base_url
        if provider.has_live_list:
            is_known = written.context_window or self.listings.entry(provider, id)
            fetch = self.listings.live_list(provider).refresh(DAY if is_known else HOUR)
            if fetch and not is_known:
                await asyncio.wait([asyncio.wrap_future(fetch)], timeout=FETCH_SECONDS)
        elif self._may_measure(provider, written, url) and (measured := await discovery.measure(url, id)):
            self._measured[url, id] = measured

    def fetch_live_list(self, provider: str) -> None:
        """Bring the provider's list up to date, if it has one. Blocks."""
        known = self.providers.get(provider)
        if known and known.has_live_list and (fetch := self.listings.live_list(known).refresh(DAY)):
            with contextlib.suppress(TimeoutError):
                fetch.result(FETCH_SECONDS)

    def discover_local_servers(self) -> None:
        """Add the local servers' models. What the user wrote about one stands."""
        if self._has_discovered:
            return
        for server in filter(None, map(discovery.probe, discovery.local_urls())):
            name = self._name_for(server)
            known = self.entries.get(name) or structs.replace(server.entry(), models=[])
            written = {model.id for model in known.models}
            found = [ModelEntry(model.entry.id) for model in server.models if model.entry.id not in written]
            self._found[name] = server
            self._adopt(self.entries | {name: structs.replace(known, models=known.models + found)})
        self._has_discovered = True

    def save_server(self, url: str) -> tuple[str, list[str]]:
        """Save the server at `url` in `models.json`. Returns its provider's id and its models'. Blocks."""
        url = discovery.server_url(url)
        if not (server := discovery.probe(url)):
            raise ConfigError(f"No model server answers at {url}. Start it, or check the address.")
        name, entry = self._name_for(server), server.entry()

        def save(data: Json) -> None:
            new = msgspec.to_builtins(entry)
            saved = data.setdefault("providers", {}).setdefault(name, new)
            known = {model.get("id") for model in saved.get("models", ())}
            saved["models"] = [*saved.get("models", ()), *(m for m in new["models"] if m["id"] not in known)]

        update_json(models_path(), save)
        self.reload()
        self._found[name] = server
        return name, [model.id for model in entry.models]

    def _may_measure(self, provider: Provider, written: ModelEntry, url: str) -> bool:
        if provider.is_built_in or written.context_window or (url, written.id) in self._measured:
            return False
        return (written.api or provider.api) == CHAT and (
            is_local(url) or bool(discovery.kind_of(provider.id))
        )

    def _adopt(self, written: dict[str, ProviderEntry]) -> None:
        """Builds new tables and swaps them in, since `Registry.available` runs beside the event loop."""
        built_in = {provider.id: provider for provider in BUILT_IN}
        entries = dict.fromkeys(built_in, _NO_ENTRY) | written
        providers = {name: entry.over(name, built_in.get(name)) for name, entry in entries.items()}
        self._on_change(providers, entries)
        self.entries: dict[str, ProviderEntry] = entries
        self.providers: dict[str, Provider] = providers

    def _name_for(self, server: discovery.LocalServer) -> str:
        """The kind's own name, unless that would hand this server the key of a namesake elsewhere."""
        kind, address, namesake = server.kind, _address(server.base_url), self.providers.get(server.kind)
        is_taken = _address(namesake.base_url) != address if namesake else kind in KeyFile().keys
        return f"{kind}-{re.sub(r'[^A-Za-z0-9]+', '-', address)}" if is_taken else kind


def _api(provider: str) -> str | None:
    """The API that a built-in provider's list is written for."""
    return next((each.api for each in BUILT_IN if each.id == provider), None)


def _address(url: str) -> str:
    return urlsplit(url).netloc.replace("localhost", "127.0.0.1")
