"""The table of clouds, and how one of their models is built."""

import os
from collections import ChainMap
from collections.abc import Callable

from msgspec import structs

from pi_core.ai.model import APIS, Model
from pi_core.ai.redaction import is_placeholder
from pi_core.models.auth import KeySource
from pi_core.models.building import build_model, family_for
from pi_core.models.clouds.auth import CloudAuth, SharedCredentials
from pi_core.models.clouds.azure import AZURE, FOUNDRY
from pi_core.models.clouds.bedrock import BEDROCK
from pi_core.models.clouds.cloud import CloudRoute, Deployment
from pi_core.models.clouds.vertex import VERTEX
from pi_core.models.keyring import Keyring
from pi_core.models.models_file import ModelEntry, checked_url
from pi_core.models.prices import Listing
from pi_core.models.providers import Provider

_CLOUDS = {"amazon-bedrock": BEDROCK, "google-vertex": VERTEX, "azure": AZURE, "azure-foundry": FOUNDRY}


class CloudAccounts:
    """Nothing here looks for credentials: that waits for a request."""

    def __init__(self, secrets: set[str]) -> None:
        self._secrets = secrets  # it is given each credential that is found or issued
        self._credentials: dict[str, SharedCredentials] = {}

    def build_model(
        self,
        provider: Provider,
        written: ModelEntry,
        listing: Listing,
        listed: ModelEntry,
        source: Callable[[], KeySource],
    ) -> Model:
        keys = source().keyring
        route = _route(provider, written.over(listed), keys)
        placed = structs.replace(written, api=route.api, base_url=route.endpoint.url)
        listed = structs.replace(listed, compat=route.compat | listed.compat)
        model = build_model(provider, placed, listing, listed)
        auth = CloudAuth(provider.id, route, written.headers, source, self._credentials_of(provider, keys))
        model.endpoint = structs.replace(route.endpoint, url=model.endpoint.url, auth=auth)
        return model

    def _credentials_of(self, provider: Provider, keys: Keyring) -> SharedCredentials:
        saved, known = keys.file.variables.get(provider.id, {}), self._credentials.get(provider.id)
        if known is None or known.chain.saved != saved:
            chain = _CLOUDS[provider.id].credentials(saved, self._note_secret)
            known = self._credentials[provider.id] = SharedCredentials(chain)
        return known

    def _note_secret(self, value: str | None) -> None:
        if value and not is_placeholder(value):
            self._secrets.add(value)


def _route(provider: Provider, entry: ModelEntry, keys: Keyring) -> CloudRoute:
    url = entry.base_url or provider.base_url
    deployment = Deployment(
        entry.id,
        family_for(provider, entry),
        entry.api if entry.api in APIS else None,  # upstream names an API after each cloud
        url and checked_url(url, f"The base URL of {provider.id}"),
        ChainMap(keys.file.variables.get(provider.id, {}), os.environ),
        has_key=bool(keys.source(provider.id)),
    )
    return _CLOUDS[provider.id].route(deployment)
