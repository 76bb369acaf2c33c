"""Finds local model servers, and loads a model to learn its real context size."""

import asyncio
import os
import re

import msgspec
from msgspec import Struct, structs

from pi_core.ai.endpoint import Endpoint
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json
from pi_core.ai.providers.http import open_blocking_client, open_plain_client
from pi_core.errors import ConfigError
from pi_core.models.local_servers import LocalModel, identify
from pi_core.models.models_file import ModelEntry, ProviderEntry, checked_url
from pi_core.models.providers import CHAT
from pi_core.system.imports import importing

NAMES = {"ollama": "Ollama", "llama.cpp": "llama.cpp", "lmstudio": "LM Studio", "local": "Local server"}
PROBE_SECONDS = 2


class LocalServer(Struct):
    kind: str
    base_url: str
    models: list[LocalModel]  # the best default first

    def entry(self) -> ProviderEntry:
        """For `models.json`. A window that is only a guess is left out, as it would overrule the truth."""
        models = [structs.replace(m.entry, context_window=None) if m.load else m.entry for m in self.models]
        return ProviderEntry(NAMES[self.kind], CHAT, self.base_url, models=models)

    def model(self, id: str) -> LocalModel | None:
        return next((model for model in self.models if model.entry.id in (id, f"{id}:latest")), None)


def local_urls() -> list[str]:
    """Where Ollama, llama.cpp and LM Studio listen, unless `PI_LOCAL_SERVERS` lists other places."""
    if (listed := os.environ.get("PI_LOCAL_SERVERS")) is not None:
        return [server_url(url) for url in listed.split(",") if url.strip()]
    ollama = os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    if "://" not in ollama and not re.search(r":\d+/?$", ollama):
        ollama += ":11434"
    return [server_url(re.sub(r"^:", "127.0.0.1:", ollama)), "http://127.0.0.1:8080", "http://127.0.0.1:1234"]


def kind_of(provider: str) -> str | None:
    """The kind of server that a provider id such as `ollama` or `ollama-127-0-0-1-9000` stands for."""
    kind = provider.lower().partition("-")[0]
    return kind if kind in NAMES else None


def server_url(text: str) -> str:
    return checked_url(text if "://" in text else f"http://{text.strip()}", f"The server address {text!r}")


def probe(url: str) -> LocalServer | None:
    """The server at `url`; `None` if it serves no model. Blocks, and loads nothing."""
    with importing("httpx2"):
        import httpx2

    try:
        client = open_blocking_client(url, PROBE_SECONDS)
    except ProviderError as error:
        raise ConfigError(f"Cannot reach {url}. {error}") from None

    def ask(path: str, body: Json | None = None) -> Json:
        try:
            response = client.request("POST" if body else "GET", _address(url, path), json=body)
            return msgspec.json.decode(response.raise_for_status().content, type=Json)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, msgspec.DecodeError):
            return {}

    with client:
        try:
            kind, models = identify(ask)
        except (msgspec.ValidationError, LookupError, TypeError, AttributeError):  # some other program
            return None
    models.sort(key=lambda model: (not model.calls_tools, model.load is not None))
    return LocalServer(kind, _address(url, "/v1"), models) if models else None


async def measure(url: str, id: str) -> ModelEntry | None:
    """The model as the server runs it, which loads it if need be. `None` if that cannot be learned."""
    with importing("httpx2"):
        import httpx2

    async def look() -> LocalModel | None:
        server = await asyncio.to_thread(probe, url)
        return server.model(id) if server else None

    try:
        if (model := await look()) and model.load:
            path, body = model.load
            async with open_plain_client(url) as client:
                await client.request("POST" if body else "GET", _address(url, path), json=body)
            model = await look()
    except (httpx2.HTTPError, ConfigError):  # the request that follows meets the same fault, and reports it
        return None
    return model.entry if model and not model.load else None


def _address(url: str, path: str) -> str:
    endpoint = Endpoint(url)
    return endpoint.address_for(endpoint.base_url.removesuffix("/v1") + path)
