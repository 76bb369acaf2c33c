"""Finds local model servers, and asks them for their models and real context sizes."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import msgspec

from pi_core.ai.endpoint import Endpoint
from pi_core.ai.messages import Json
from pi_core.ai.providers.http import proxy_for
from pi_core.errors import ConfigError
from pi_core.models.models_file import ModelEntry, ProviderEntry, checked_url
from pi_core.models.providers import CHAT
from pi_core.system.imports import importing

NAMES = {"ollama": "Ollama", "llama.cpp": "llama.cpp", "lmstudio": "LM Studio", "local": "Local server"}
FREE = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)  # upstream requires all four
PROBE_SECONDS = 2
UNLOADED_WINDOW = 4096  # what Ollama and LM Studio give a model unless they are told otherwise
Fetch = Callable[..., Json]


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


def probe(url: str) -> tuple[str, ProviderEntry] | None:
    """The kind of server at `url` and its entry for `models.json`; `None` if it serves no model."""
    with importing("httpx2"):
        import httpx2

    endpoint = Endpoint(url)
    root = endpoint.base_url.removesuffix("/v1")
    try:
        transport = httpx2.HTTPTransport(verify=urlsplit(url).scheme == "https", proxy=proxy_for(url))
    except (OSError, ImportError, ValueError, httpx2.InvalidURL):
        raise ConfigError(f"Cannot reach {url}. Check the proxy variables and SSL_CERT_FILE.") from None
    with httpx2.Client(transport=transport, timeout=PROBE_SECONDS) as client:

        def ask(path: str, body: Json | None = None) -> Json:
            try:
                response = client.request(
                    "POST" if body else "GET", endpoint.address_for(root + path), json=body
                )
                return msgspec.json.decode(response.raise_for_status().content, type=Json)
            except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, msgspec.DecodeError):
                return {}

        try:
            kind, models = _identify(ask)
            if kind != "local":  # an unknown kind may be a proxy to a paid service
                models = [model | {"cost": FREE} for model in models]
            base_url = endpoint.address_for(f"{root}/v1")
            entry = {"name": NAMES[kind], "api": CHAT, "baseUrl": base_url, "models": models}
            return (kind, msgspec.convert(entry, ProviderEntry)) if models else None
        except (msgspec.ValidationError, LookupError, TypeError, AttributeError):  # some other program
            return None


def _identify(ask: Fetch) -> tuple[str, list[Json]]:
    listed = [model for model in ask("/v1/models").get("data") or () if "embed" not in model["id"]]
    owners = {model.get("owned_by") for model in listed}
    if not listed:
        return "local", []
    if "llamacpp" in owners:
        return "llama.cpp", _llama_cpp(listed, ask("/props"))
    if "models" in (running := ask("/api/ps")):
        windows = {model["name"]: model.get("context_length") for model in running["models"] or ()}
        listed.sort(key=lambda model: model["id"] not in windows)
        shown = {model["id"]: ask("/api/show", {"model": model["id"]}) for model in listed}
        models = (_ollama(id, details, windows.get(id)) for id, details in shown.items())
        return "ollama", [model for model in models if model]
    if described := ask("/api/v0/models").get("data"):
        described.sort(key=lambda model: model.get("state") != "loaded")
        return "lmstudio", [_lm_studio(model) for model in described if model.get("type") != "embeddings"]
    return "local", [_entry(m["id"], m.get("max_model_len") or m.get("context_length")) for m in listed]


def _entry(model_id: str, window: Any, sees: bool = False, **more: Any) -> Json:
    kinds = ["text", "image"] if sees else None
    fields: Json = msgspec.to_builtins(
        ModelEntry(model_id, context_window=window or None, input=kinds, **more)
    )
    return fields


def _llama_cpp(listed: list[Json], props: Json) -> list[Json]:
    slot_window = props.get("default_generation_settings", {}).get("n_ctx")  # the context is shared by slots
    sees = bool(props.get("modalities", {}).get("vision"))
    thinking: Json = {}
    if "enable_thinking" in props.get("chat_template", ""):
        thinking = {"reasoning": True, "compat": {"thinkingFormat": "chat-template"}}
    return [
        _entry(m["id"], slot_window or (m.get("meta") or {}).get("n_ctx"), sees, **thinking) for m in listed
    ]


def _ollama(model_id: str, shown: Json, loaded_window: int | None) -> Json | None:
    can = shown.get("capabilities") or ["completion"]
    if "completion" not in can:
        return None
    own = re.search(r"num_ctx\s+(\d+)", shown.get("parameters") or "")
    asked = own[1] if own else os.environ.get("OLLAMA_CONTEXT_LENGTH", "")
    trained = [size for key, size in shown.get("model_info", {}).items() if key.endswith(".context_length")]
    window = loaded_window or min([int(asked) if asked.isdecimal() else UNLOADED_WINDOW, *trained])
    thinking: Json = {"reasoning": True, "thinking_level_map": {"off": "none"}} if "thinking" in can else {}
    return _entry(model_id, window, "vision" in can, **thinking)


def _lm_studio(model: Json) -> Json:
    window = model.get("loaded_context_length") or UNLOADED_WINDOW
    return _entry(model["id"], window, model.get("type") == "vlm")
