"""Every model that pi can reach: the catalogue's models, each with its provider's key."""

import asyncio
import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from pi_core.ai.errors import ProviderError
from pi_core.ai.model import APIS, Model
from pi_core.ai.options import ThinkingLevel
from pi_core.ai.providers.http import is_local
from pi_core.ai.redaction import is_placeholder
from pi_core.errors import ConfigError, UsageError
from pi_core.models import discovery
from pi_core.models.auth import KeySource, ProviderAuth
from pi_core.models.building import build_model
from pi_core.models.catalog import ModelCatalog
from pi_core.models.key_file import SavedKey, clean_key
from pi_core.models.keyring import Keyring
from pi_core.models.loose_names import split_level
from pi_core.models.models_file import ModelEntry, ProviderEntry, models_path
from pi_core.models.prices import Listing
from pi_core.models.providers import VENDORS, Provider
from pi_core.models.resolver import ModelResolver
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from pi_core.models.clouds.accounts import CloudAccounts


class ProviderStatus(Struct, frozen=True):
    id: str
    name: str
    key_variable: str | None
    has_saved_key: bool
    is_connected: bool = False  # pi may pick it; a cloud's general credentials are not enough


class Registry:
    """Reads only its two files until it is asked for a model that they do not describe."""

    def __init__(self, given_keys: Mapping[str, str] | None = None) -> None:
        """`given_keys`, by provider, win over all others and are never saved."""
        self._given_keys = dict(given_keys or {})
        self._command_outputs: dict[str, str] = {}
        self._chosen: set[str] = set()  # the providers that a model has been asked of
        self._handed_out: dict[str, tuple[ModelEntry, Listing]] = {}  # what each model in use was built from
        self._cloud_secrets: set[str] = set()
        self._catalog = ModelCatalog(self._adopt)
        self._resolver = ModelResolver(self._catalog, self._usable)

    @property
    def providers(self) -> dict[str, Provider]:
        return self._catalog.providers

    def reload(self) -> None:
        self._catalog.reload()

    def add(self, model: Model) -> None:
        """Offer a ready model, as extensions do. It outlives `reload`."""
        self._catalog.added.setdefault(model.provider, {})[model.id] = model

    def get(self, provider: str, id: str) -> Model:
        """Exactly this model. An id that pi has never heard of is left for the provider to judge."""
        if added := self._catalog.added.get(provider, {}).get(id):
            return added
        if provider not in self.providers and discovery.kind_of(provider):
            self._catalog.discover_local_servers()
        if not self._is_usable(self._catalog.known(provider).id):
            raise ConfigError(self._keys.advice(provider))
        if not id:
            raise ConfigError(f"{provider} lists no model. Name one, as in {provider}/ID.")
        model = self._build(provider, id)
        self._chosen.add(provider)
        if (known := self.providers[provider]).may_learn_more:
            entry = self._catalog.entries[provider].entry_for(id)
            self._handed_out[model.name] = self._catalog.describe(known, entry)
        return model

    async def refreshed(self, model: Model) -> Model:
        """The model as its server describes it now; the same object if that is no news. Call it before use.

        It loads a local model to learn its window, and has OpenRouter's list fetched in the background.
        It waits for that list only if the model is unknown. Once pi knows the model, this costs nothing.
        """
        provider = self.providers.get(model.provider)
        if provider is None or not provider.may_learn_more:
            return model
        if model.id in self._catalog.added.get(provider.id, ()) or model.adapter:
            return model
        entry = self._catalog.entries[provider.id].entry_for(model.id)
        before = self._handed_out.get(model.name) or self._catalog.describe(provider, entry)
        await self._catalog.learn_about(provider, entry)
        self._handed_out[model.name] = now = self._catalog.describe(provider, entry)
        if now == before:
            return model
        return structs.replace(self._build(provider.id, model.id), endpoint=model.endpoint)

    def knows(self, provider: str) -> bool:
        """A local server counts, though it may not be running."""
        is_added = provider in self._catalog.added
        return provider in self.providers or is_added or bool(discovery.kind_of(provider))

    def give_key(self, key: str, text: str, provider: str | None = None) -> str:
        """Use `key` for the provider of the model that `resolve` would choose, and return that provider."""
        named = provider or self._catalog.provider_named(text.partition("/")[0])
        try:
            chosen = named or self._resolver.resolve(split_level(text)[0], None)[0]
        except ConfigError:  # it may only have lacked this key
            chosen = Registry(dict.fromkeys(self.providers, key)).resolve(text)[0].provider
        chosen = self._catalog.provider_named(chosen) or chosen
        self._given_keys[chosen] = key
        return chosen

    def resolve(self, text: str, within: str | None = None) -> tuple[Model, ThinkingLevel | None]:
        """The model and level for `[provider/]id[:thinking]`, where the id may be a part of one."""
        name, level = split_level(text)
        return self.get(*self._resolver.resolve(name, within)), level

    def default(self, provider: str | None, id: str | None) -> Model:
        """The model in the settings; else that of the first provider with a key; else a local one."""
        if id:
            return self.get(provider, id) if provider else self.resolve(id)[0]
        if name := self._resolver.default(provider):
            return self.get(*name)
        if provider:
            raise ConfigError(self._keys.advice(self._catalog.known(provider).id))
        if subscribed := next((p.id for p in VENDORS if p.id in self._keys.file.subscriptions), None):
            raise ConfigError(self._keys.advice(subscribed))
        variables = ", ".join(p.key_variables[0] for p in VENDORS)
        raise ConfigError(
            f"No model is connected. Run `pi login`, set one of {variables}, "
            "or start Ollama, llama.cpp or LM Studio."
        )

    def available(self) -> list[Model]:
        """Every model that can be used now. Blocks while it reads the files and asks the servers."""
        self.reload()
        self._catalog.discover_local_servers()
        in_sight = [p.id for p in self.providers.values() if any(map(os.environ.get, p.account_variables))]
        models: list[Model] = []
        for provider in dict.fromkeys([*self._usable(), *in_sight]):
            self._catalog.fetch_live_list(provider)
            models += filter(None, (self._if_reachable(provider, id) for id in self._catalog.ids(provider)))
        return models

    @property
    def keyring(self) -> Keyring:
        return self._keys

    def secrets(self) -> set[str]:
        """The keys that are known without running a command, and the tokens that clouds have issued."""
        values = _values_of(self._shared_variables(), self._keys)
        return self._keys.secrets() | values | self._cloud_secrets

    def key_variables(self) -> set[str]:
        return self._keys.variables() | self._shared_variables()

    def statuses(self) -> list[ProviderStatus]:
        """A saved key whose provider is gone from `models.json` is listed too, so that it can be removed."""
        saved, usable = self._keys.file.keys, self._usable()
        gone = [Provider(name, name) for name in saved if name not in self.providers]
        return [
            ProviderStatus(p.id, p.name, next(iter(p.key_variables), None), p.id in saved, p.id in usable)
            for p in (*self.providers.values(), *gone)
        ]

    def logged_in(self) -> list[str]:
        return list(self._keys.file.keys)

    async def login(self, provider: str, key: str) -> SavedKey:
        """Check the key with its provider, and save it. Raises `UsageError` if the provider refuses it."""
        with importing("pi_core.ai.providers.exchange"):
            from pi_core.ai.providers.exchange import check_credentials

        known, key = self._catalog.known(provider), clean_key(key)
        if not known.key_check:
            await asyncio.to_thread(self._keys.file.save, provider, key)
            return SavedKey(self._keys.file.path, f"{known.name} will check it with the first request.")
        model = build_model(known, self._catalog.entries[provider].entry_for(""), Listing())
        model.endpoint.auth = ProviderAuth(model, {}, lambda: KeySource(self._keys, True, key))
        problem = None
        try:
            await check_credentials(model, known.key_check)
        except ProviderError as error:
            # A 403 is no refusal: a restricted key may work, and yet not be allowed to list models.
            if error.kind == "auth" and error.status not in (None, 403):
                raise UsageError(f"{known.name} refused that key, so it was not saved. {error}") from None
            problem = str(error)
        await asyncio.to_thread(self._keys.file.save, provider, key)
        return SavedKey(self._keys.file.path, problem)

    def add_server(self, url: str) -> list[Model]:
        """Ask a server that speaks Chat Completions for its models, and save it in `models.json`. Blocks."""
        provider, ids = self._catalog.save_server(url)
        return [self.get(provider, id) for id in ids]

    @functools.cached_property
    def _clouds(self) -> "CloudAccounts":
        with importing("pi_core.models.clouds.accounts"):
            from pi_core.models.clouds.accounts import CloudAccounts

        return CloudAccounts(self._cloud_secrets)

    def _adopt(self, providers: dict[str, Provider], entries: dict[str, ProviderEntry]) -> None:
        self._keys = Keyring(providers, entries, self._command_outputs, self._given_keys)

    def _needs_key(self, provider: str) -> bool:
        known = self.providers[provider]
        is_hosted = known.is_built_in and not known.is_cloud and not is_local(known.base_url)
        return bool(self._catalog.entries[provider].api_key) or is_hosted

    def _is_usable(self, provider: str) -> bool:
        return bool(self._keys.source(provider)) or not self._needs_key(provider)

    def _is_chosen(self, provider: str) -> bool:
        """Whether the user has named this provider, to this process or in one of the two files."""
        saved = self._keys.file
        places = (self._chosen, self._given_keys, self._catalog.written, saved.keys, saved.variables)
        return any(provider in place for place in places)

    def _usable(self) -> list[str]:
        """The providers that pi may pick by itself. A cloud's general credentials do not make it one."""

        def may_pick(provider: Provider) -> bool:
            is_wanted = (
                not provider.is_cloud or self._is_chosen(provider.id) or self._keys.source(provider.id)
            )
            return bool(is_wanted) and self._is_usable(provider.id)

        providers = [provider.id for provider in self.providers.values() if may_pick(provider)]
        return sorted(dict.fromkeys([*providers, *self._catalog.added]), key=self._resolver.rank)

    def _shared_variables(self) -> set[str]:
        """Credentials that other programs use too count as pi's own keys once their provider is chosen."""
        chosen = [p for p in self.providers.values() if p.shared_variables and self._is_chosen(p.id)]
        return {name for provider in chosen for name in provider.shared_variables}

    def _if_reachable(self, provider: str, id: str) -> Model | None:
        """A cloud that is half set up must not spoil the list. Choosing its model says what is missing."""
        if added := self._catalog.added.get(provider, {}).get(id):
            return added
        try:
            return self._build(provider, id)
        except ConfigError:
            if self.providers[provider].is_cloud:
                return None
            raise

    def _build(self, provider: str, id: str) -> Model:
        known, entry = self.providers[provider], self._catalog.entries[provider].entry_for(id)
        listed, listing = self._catalog.describe(known, entry)
        source = functools.partial(self._key_source, self._keys, known)
        if known.is_cloud:
            return self._clouds.build_model(known, entry, listing, listed, source)
        if (entry.api or known.api) not in APIS:
            raise ConfigError(f"In {models_path()}, the api of {provider} must be one of: {', '.join(APIS)}.")
        model = build_model(known, entry, listing, listed)
        written = {name.lower() for name in self._catalog.entries[provider].headers}
        usual = {name: value for name, value in known.headers.items() if name not in written}
        model.endpoint.auth = ProviderAuth(model, usual | entry.headers, source)
        return model

    def _key_source(self, keys: Keyring, provider: Provider) -> KeySource:
        """Today's key, unless a reload has moved the provider: a new address's key stays off the old one."""
        current = self.providers.get(provider.id)
        if current and current.base_url == provider.base_url:
            return KeySource(self._keys, self._needs_key(provider.id))
        return KeySource(keys, is_required=False)


def _values_of(variables: set[str], keys: Keyring) -> set[str]:
    """Less the paths of credential files, whose contents are the secret."""
    values = {env.get(name, "") for env in (os.environ, *keys.file.variables.values()) for name in variables}
    return {value for value in values if not (is_placeholder(value) or os.path.isfile(value))}
