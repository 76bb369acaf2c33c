"""Which model a name stands for, and which one runs when none is named."""

import re
from collections.abc import Callable

from msgspec import Struct

from pi_core.errors import ConfigError
from pi_core.models import discovery
from pi_core.models.catalog import ModelCatalog
from pi_core.models.listings import makes_its_models
from pi_core.models.loose_names import exact_match, is_full_id, loose_match, same_model
from pi_core.models.providers import BUILT_IN, VENDOR_IDS

ModelName = tuple[str, str]  # a provider and an id


class ModelResolver(Struct):
    catalog: ModelCatalog
    usable: Callable[[], list[str]]  # the providers that may be used without being named, the best first

    def resolve(self, name: str, within: str | None) -> ModelName:
        """The answer may be a provider that lacks its key."""
        catalog = self.catalog
        if within:
            within = catalog.provider_named(within) or catalog.known(within).id
            if name not in catalog.ids(within):
                name = re.sub(f"(?i)^{re.escape(within)}/", "", name)
            return self._within(within, name)
        if not name.strip("/"):
            raise ConfigError("The model's name is empty. `pi models` lists the choices.")
        prefix, slash, rest = name.partition("/")
        provider = catalog.provider_named(prefix) if slash else None
        if provider and provider in self.usable():
            return self._within(provider, rest)
        if provider:  # the ids of OpenRouter and other hosts begin with a vendor's name too
            return self._exact(name, self.usable()) or self._within(provider, rest)
        if slash and discovery.kind_of(prefix):
            raise ConfigError(catalog.no_provider(prefix))
        return self._bare(name)

    def default(self, provider: str | None) -> ModelName | None:
        """A vendor's or a written model; else a local one; else that of any other provider with a key."""
        if provider:
            if not self._first([provider]):
                self.catalog.discover_local_servers()
            return self._first([provider])
        if name := self._first([each for each in self.usable() if not self._is_last_resort(each)]):
            return name
        self.catalog.discover_local_servers()
        return self._first(self.usable())

    def rank(self, provider: str) -> tuple[bool, bool]:
        """Sorts the vendors first, then the user's own providers, then the other hosts."""
        return self._is_last_resort(provider), provider not in VENDOR_IDS

    def _is_last_resort(self, provider: str) -> bool:
        """A host's key in the environment may be meant for another program, unlike a model in the file."""
        known = self.catalog.providers.get(provider)
        is_host = known is not None and known.is_built_in and provider not in VENDOR_IDS
        return is_host and not self.catalog.written_ids(provider)

    def _first(self, providers: list[str]) -> ModelName | None:
        for provider in providers:
            if id := next(iter(self.catalog.written_ids(provider)), self.catalog.favourite(provider)):
                return provider, id
        return None

    def _within(self, provider: str, name: str) -> ModelName:
        if not name:
            return self.default(provider) or (provider, name)
        if self._has_heard_of(provider, name):
            return provider, name
        found = self._exact(name, [provider]) or self._similar(name, [provider], is_full_id(name))
        return found or (provider, name)

    def _bare(self, name: str) -> ModelName:
        if found := self._exact(name, self.usable()):
            return found
        self.catalog.discover_local_servers()  # a local model of this name beats a hosted one that is similar
        usable = self.usable()
        if found := self._exact(name, usable):
            return found
        if host := next((provider for provider in usable if self._has_heard_of(provider, name)), None):
            return host, name
        home = next((p.id for p in BUILT_IN if p.own_ids and re.match(p.own_ids, name)), None)
        makers = [provider.id for provider in BUILT_IN if makes_its_models(provider)]
        is_full = is_full_id(name) or any(self._has_heard_of(maker, name) for maker in makers)
        if home and home in usable and is_full_id(name):
            return self._within(home, name)
        if found := self._similar(name, usable, is_full):
            return found
        if home:
            return home, name
        if found := self._exact(name, makers) or self._similar(name, makers, is_full):
            return found
        near = self._similar(name, usable, is_full=False)
        hint = f" Did you mean {'/'.join(near)}?" if near else ""
        raise ConfigError(
            f"No model matches {name!r}.{hint} `pi models` lists the choices; write any other as provider/id."
        )

    def _has_heard_of(self, provider: str, id: str) -> bool:
        known = self.catalog.providers.get(provider)
        return known is not None and self.catalog.listings.has_heard_of(known, id)

    def _exact(self, name: str, providers: list[str]) -> ModelName | None:
        for ids_of in (self.catalog.written_ids, self.catalog.ids):
            for provider in providers:
                if id := exact_match(name, ids_of(provider)):
                    return provider, id
        for provider in providers:
            entry = self.catalog.entries.get(provider)
            ids = {model.name: model.id for model in (entry.models if entry else ()) if model.name}
            if display_name := exact_match(name, list(ids)):
                return provider, ids[display_name]
        return None

    def _similar(self, name: str, providers: list[str], is_full: bool) -> ModelName | None:
        """A full id may be spelled another way, but never stands for another model."""
        match = same_model if is_full else loose_match
        for provider in providers:
            if id := match(name, self.catalog.ids(provider), self.catalog.favourite(provider)):
                return provider, id
        return None
