"""Every model that pi can reach: the built-in providers, `models.json` and local servers."""

import asyncio
import functools
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, structs

from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json
from pi_core.ai.model import APIS, Model
from pi_core.ai.options import ThinkingLevel
from pi_core.ai.providers.http import is_local
from pi_core.config.files import update_json
from pi_core.errors import ConfigError, UsageError
from pi_core.models import discovery
from pi_core.models.auth import KeySource, ProviderAuth
from pi_core.models.families import family_of
from pi_core.models.key_file import SavedKey, clean_key
from pi_core.models.keyring import Keyring
from pi_core.models.loose_names import exact_match, loose_match, split_level
from pi_core.models.models_file import ProviderEntry, build_model, models_path, read_entries
from pi_core.models.prices import Listing, PriceList
from pi_core.models.providers import BUILT_IN, Provider
from pi_core.system.imports import importing

_NOT_FOR_CODING = (
    r"tts|embed|image|audio|realtime|transcribe|whisper|voice|live|guard|moderation|search|ocr|robotics"
    r"|healthcare|-law|cyber|rosalind|orpheus|extended|\.ft-|:batch"
)


class ProviderStatus(Struct, frozen=True):
    id: str
    name: str
    key_variable: str | None
    has_saved_key: bool


class Registry:
    """Reads only its two files until it is asked for a model that they do not describe."""

    def __init__(self, given_keys: Mapping[str, str] | None = None) -> None:
        """`given_keys`, by provider, win over all others and are never saved."""
        self._given_keys = dict(given_keys or {})
        self._added: dict[str, dict[str, Model]] = {}
        self._command_outputs: dict[str, str] = {}
        self._prices = functools.cache(PriceList)
        self.reload()

    def reload(self) -> None:
        self._adopt(read_entries())
        self._has_discovered = False

    def add(self, model: Model) -> None:
        """Offer a ready model, as extensions do. It outlives `reload`."""
        self._added.setdefault(model.provider, {})[model.id] = model

    def get(self, provider: str, id: str) -> Model:
        """Exactly this model. An id that pi has never heard of is left for the provider to judge."""
        if added := self._added.get(provider, {}).get(id):
            return added
        if provider not in self.providers and discovery.kind_of(provider):
            self._discover_local_servers()
        if not self._is_usable(self._known(provider).id):
            raise ConfigError(self._keys.advice(provider))
        return self._build(provider, id)

    def knows(self, provider: str) -> bool:
        """A local server counts, though it may not be running."""
        return provider in self.providers or provider in self._added or bool(discovery.kind_of(provider))

    def give_key(self, key: str, text: str, provider: str | None = None) -> str:
        """Use `key` for the provider of the model that `resolve` would choose, and return that provider."""
        try:
            chosen = (
                provider or self._provider_named(text.partition("/")[0]) or self.resolve(text)[0].provider
            )
        except ConfigError:  # it may only have lacked this key
            chosen = Registry(dict.fromkeys(self.providers, key)).resolve(text)[0].provider
        chosen = self._provider_named(chosen) or chosen
        self._given_keys[chosen] = key
        return chosen

    def resolve(self, text: str, within: str | None = None) -> tuple[Model, ThinkingLevel | None]:
        """The model and level for `[provider/]id[:thinking]`, where the id may be a part of one."""
        name, level = split_level(text)
        if within:
            within = self._provider_named(within) or self._known(within).id
            if name not in self._ids(within):
                name = re.sub(f"(?i)^{re.escape(within)}/", "", name)
            return self._resolve_within(within, name), level
        if not name.strip("/"):
            raise ConfigError("The model's name is empty. `pi models` lists the choices.")
        prefix, slash, rest = name.partition("/")
        provider = self._provider_named(prefix) if slash else None
        if slash and provider in self._usable():
            return self._resolve_within(provider, rest), level
        if slash and provider:  # OpenRouter's and Groq's ids begin with a vendor's name too
            return self._search(name, self._usable(), loosely=False) or self.get(provider, rest), level
        if slash and discovery.kind_of(prefix):
            raise ConfigError(self._no_provider(prefix))
        return self._resolve_bare(name), level

    def default(self, provider: str | None, id: str | None) -> Model:
        """The model in the settings; else that of the first provider with a key; else a local one."""
        if id:
            return self.get(provider, id) if provider else self.resolve(id)[0]
        if model := self._first([provider] if provider else self._usable()):
            return model
        self._discover_local_servers()
        if model := self._first([provider] if provider else self._usable()):
            return model
        if provider:
            raise ConfigError(self._keys.advice(self._known(provider).id))
        if subscribed := next((p.id for p in BUILT_IN if p.id in self._keys.file.subscriptions), None):
            raise ConfigError(self._keys.advice(subscribed))
        variables = ", ".join(p.key_variables[0] for p in BUILT_IN)
        raise ConfigError(
            f"No model is connected. Run `pi login`, set one of {variables}, "
            "or start Ollama, llama.cpp or LM Studio."
        )

    def available(self) -> list[Model]:
        """Every model that can be used now. Blocks while it reads the files and asks local servers."""
        self.reload()
        self._discover_local_servers()
        return [self.get(provider, id) for provider in self._usable() for id in self._ids(provider)]

    def secrets(self) -> set[str]:
        """The keys that are known without running a command."""
        return self._keys.secrets()

    def key_variables(self) -> set[str]:
        return self._keys.variables()

    def statuses(self) -> list[ProviderStatus]:
        """A saved key whose provider is gone from `models.json` is listed too, so that it can be removed."""
        saved = self._keys.file.keys
        gone = [Provider(name, name) for name in saved if name not in self.providers]
        return [
            ProviderStatus(p.id, p.name, next(iter(p.key_variables), None), p.id in saved)
            for p in (*self.providers.values(), *gone)
        ]

    def logged_in(self) -> list[str]:
        return list(self._keys.file.keys)

    async def login(self, provider: str, key: str) -> SavedKey:
        """Check the key with its provider, and save it. Raises `UsageError` if the provider refuses it."""
        with importing("pi_core.ai.providers.exchange"):
            from pi_core.ai.providers.exchange import check_credentials

        known, key = self._known(provider), clean_key(key)
        model = build_model(known, self._entries[provider].entry_for(""), Listing())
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

    def logout(self, provider: str) -> bool:
        return self._keys.file.remove(provider)

    def add_server(self, url: str) -> list[Model]:
        """Ask a server that speaks Chat Completions for its models, and save it in `models.json`. Blocks."""
        url = discovery.server_url(url)
        if not (found := discovery.probe(url)):
            raise ConfigError(f"No model server answers at {url}. Start it, or check the address.")
        name, entry = self._name_for(*found), found[1]

        def save(data: Json) -> None:
            new = msgspec.to_builtins(entry)
            saved = data.setdefault("providers", {}).setdefault(name, new)
            known = {model.get("id") for model in saved.get("models", ())}
            saved["models"] = [*saved.get("models", ()), *(m for m in new["models"] if m["id"] not in known)]

        update_json(models_path(), save)
        self.reload()
        return [self.get(name, model.id) for model in entry.models]

    def _adopt(self, written: dict[str, ProviderEntry]) -> None:
        """Builds new tables and swaps them in, since `available` runs beside the event loop."""
        built_in = {provider.id: provider for provider in BUILT_IN}
        entries = dict.fromkeys(built_in, ProviderEntry()) | written
        providers = {name: e.over(built_in.get(name) or Provider(name, name)) for name, e in entries.items()}
        self._keys = Keyring(providers, entries, self._command_outputs, self._given_keys)
        self._entries = entries
        self.providers: dict[str, Provider] = providers

    def _discover_local_servers(self) -> None:
        """Add the local servers' models. What the user wrote about one stands."""
        if self._has_discovered:
            return
        for kind, found in filter(None, map(discovery.probe, discovery.local_urls())):
            name = self._name_for(kind, found)
            known = self._entries.get(name, found)
            written = {model.id for model in known.models}
            models = known.models + [model for model in found.models if model.id not in written]
            self._adopt(self._entries | {name: structs.replace(known, models=models)})
        self._has_discovered = True

    def _name_for(self, kind: str, entry: ProviderEntry) -> str:
        """The kind's own name, unless that would hand this server the key of a namesake elsewhere."""
        address, namesake = _address(entry.base_url or ""), self.providers.get(kind)
        is_taken = _address(namesake.base_url) != address if namesake else kind in self._keys.file.keys
        return f"{kind}-{re.sub(r'[^A-Za-z0-9]+', '-', address)}" if is_taken else kind

    def _needs_key(self, provider: str) -> bool:
        known = self.providers[provider]
        return bool(self._entries[provider].api_key or (known.catalog and not is_local(known.base_url)))

    def _is_usable(self, provider: str) -> bool:
        return bool(self._keys.source(provider)) or not self._needs_key(provider)

    def _usable(self) -> list[str]:
        return list(dict.fromkeys([*filter(self._is_usable, list(self.providers)), *self._added]))

    def _provider_named(self, name: str) -> str | None:
        if name not in self.providers and discovery.kind_of(name):
            self._discover_local_servers()
        return next((each for each in (*self.providers, *self._added) if each.lower() == name.lower()), None)

    def _known(self, provider: str) -> Provider:
        if provider not in self.providers:
            raise ConfigError(self._no_provider(provider))
        return self.providers[provider]

    def _no_provider(self, provider: str) -> str:
        if kind := discovery.kind_of(provider):
            return f"{discovery.NAMES[kind]} does not answer. Start it, or choose another model."
        choices = ", ".join(self.providers)
        return f"There is no provider {provider!r}. Add it to {models_path()}, or use one of: {choices}."

    def _written_ids(self, provider: str) -> list[str]:
        """The models of `models.json`, extensions and local servers, less those that pi cannot call."""
        known, entry = self.providers.get(provider, Provider(provider, provider)), self._entries.get(provider)
        models = [m for m in (entry.models if entry else ()) if m.id and m.type == "chat"]
        usable = [m.id for m in models if (m.api or known.api) in APIS and (m.base_url or known.base_url)]
        return [*usable, *self._added.get(provider, ())]

    def _ids(self, provider: str) -> list[str]:
        ids, known = self._written_ids(provider), self.providers.get(provider)
        if known and known.catalog and known.api in APIS:
            prices = self._prices(known.catalog)
            own = [id for id in prices.ids if re.match(known.own_ids, id)]
            # The list keeps retired models, which mostly have no window.
            served = [id for id in own if prices.find(id).window or family_of(provider, id)]
            ids += [known.default_model, *(id for id in served if not re.search(_NOT_FOR_CODING, id))]
        return list(dict.fromkeys(ids))

    def _favourite(self, provider: str) -> str:
        return self.providers[provider].default_model if provider in self.providers else ""

    def _first(self, providers: list[str]) -> Model | None:
        for provider in providers:
            if id := next(iter(self._written_ids(provider)), self._favourite(provider)):
                return self.get(provider, id)
        return None

    def _search(self, name: str, providers: list[str], loosely: bool = True) -> Model | None:
        for ids_of in (self._written_ids, self._ids):
            for provider in providers:
                if id := exact_match(name, ids_of(provider)):
                    return self.get(provider, id)
        for provider in providers:
            if id := self._id_of_display_name(provider, name):
                return self.get(provider, id)
        for provider in providers if loosely else ():
            if id := loose_match(name, self._ids(provider), self._favourite(provider)):
                return self.get(provider, id)
        return None

    def _id_of_display_name(self, provider: str, name: str) -> str | None:
        models = self._entries[provider].models if provider in self._entries else ()
        ids = {model.name: model.id for model in models if model.name}
        return ids.get(exact_match(name, list(ids)) or "")

    def _resolve_within(self, provider: str, name: str) -> Model:
        if not name:
            return self.default(provider, None)
        catalog = provider in self.providers and self.providers[provider].catalog
        is_real = catalog and name in self._prices(catalog).ids  # even if `pi models` leaves it out
        return (not is_real and self._search(name, [provider])) or self.get(provider, name)

    def _resolve_bare(self, name: str) -> Model:
        if model := self._search(name, self._usable(), loosely=False):
            return model
        self._discover_local_servers()  # a local model of this very name beats a hosted one of a similar name
        if model := self._search(name, self._usable()):
            return model
        homes = [p.id for p in BUILT_IN if p.own_ids]
        if home := next((p for p in homes if re.match(self.providers[p].own_ids, name)), None):
            return self.get(home, name)
        if model := self._search(name, homes):  # raises for the key that it lacks
            return model
        raise ConfigError(
            f"No model matches {name!r}. `pi models` lists the choices; write any other as provider/id."
        )

    def _build(self, provider: str, id: str) -> Model:
        known, entry = self.providers[provider], self._entries[provider].entry_for(id)
        if (entry.api or known.api) not in APIS:
            raise ConfigError(f"In {models_path()}, the api of {provider} must be one of: {', '.join(APIS)}.")
        is_described = entry.context_window and {"input", "output"} <= entry.cost.keys()
        listing = self._prices(known.catalog).find(id) if known.catalog and not is_described else Listing()
        model = build_model(known, entry, listing)
        source = functools.partial(self._key_source, self._keys, known)
        model.endpoint.auth = ProviderAuth(model, entry.headers, source)
        return model

    def _key_source(self, keys: Keyring, provider: Provider) -> KeySource:
        """Today's key, unless a reload has moved the provider: a new address's key stays off the old one."""
        current = self.providers.get(provider.id)
        if current and current.base_url == provider.base_url:
            return KeySource(self._keys, self._needs_key(provider.id))
        return KeySource(keys, is_required=False)


def _address(url: str) -> str:
    return urlsplit(url).netloc.replace("localhost", "127.0.0.1")
