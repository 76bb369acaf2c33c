"""How Ollama, llama.cpp and LM Studio describe their models."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from pi_core.ai.messages import Json
from pi_core.models.models_file import ModelEntry

FREE = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)  # upstream requires all four
UNLOADED_WINDOW = 4096  # the least that these servers give a model unless they are told otherwise
Fetch = Callable[..., Json]  # takes a path, and a body to post; gives {} on any failure


class LocalModel(Struct):
    entry: ModelEntry
    calls_tools: bool = True
    # The path and body of a request that loads it. Until that is made, its window is a guess.
    load: tuple[str, Json | None] | None = None


def identify(ask: Fetch) -> tuple[str, list[LocalModel]]:
    """The kind of server, and its models."""
    listed = [model for model in ask("/v1/models").get("data") or () if "embed" not in model["id"]]
    if not listed:
        return "local", []
    if any(model.get("owned_by") == "llamacpp" for model in listed):
        return "llama.cpp", [_llama_cpp(ask, model) for model in listed]
    if "models" in (running := ask("/api/ps")):
        windows = {model["name"]: model.get("context_length") for model in running["models"] or ()}
        models = (_ollama(ask, model["id"], windows) for model in listed)
        return "ollama", [model for model in models if model]
    if described := ask("/api/v1/models").get("models"):
        return "lmstudio", [each for row in described if row["type"] == "llm" for each in _lm_studio(row)]
    if described := ask("/api/v0/models").get("data"):
        return "lmstudio", [_old_lm_studio(row) for row in described if row.get("type") != "embeddings"]
    # It may be a proxy to a paid service, so its cost stays unknown.
    windows = {model["id"]: model.get("max_model_len") or model.get("context_length") for model in listed}
    return "local", [LocalModel(_entry(id, window, cost={})) for id, window in windows.items()]


def _entry(model_id: str, window: Any, sees: bool = False, **more: Any) -> ModelEntry:
    fields = {"id": model_id, "contextWindow": window or None, "input": ["text", "image"] if sees else None}
    return msgspec.convert(fields | {"cost": FREE} | more, ModelEntry)


def _llama_cpp(ask: Fetch, model: Json) -> LocalModel:
    """A router gives each model a status, and loads one when it is asked for that model's properties."""
    status, path = model.get("status"), f"/props?model={quote(model['id'], safe='')}"
    if status and status.get("value") not in ("loaded", "sleeping"):
        asked = re.search(r"(?m)^ctx-size = ([1-9]\d*)", status.get("preset") or "")
        sees = "image" in model.get("architecture", {}).get("input_modalities", ())
        entry = _entry(model["id"], int(asked[1]) if asked else UNLOADED_WINDOW, sees)
        return LocalModel(entry, load=(path, None))
    props = ask(f"{path}&autoload=false" if status else "/props")
    slot_window = props.get("default_generation_settings", {}).get("n_ctx")  # the context is shared by slots
    sees = bool(props.get("modalities", {}).get("vision"))
    thinking: Json = {}
    if "enable_thinking" in props.get("chat_template", ""):
        thinking = {"reasoning": True, "compat": {"thinkingFormat": "chat-template"}}
    entry = _entry(model["id"], slot_window or (model.get("meta") or {}).get("n_ctx"), sees, **thinking)
    return LocalModel(entry, props.get("chat_template_caps", {}).get("supports_tool_calls", True))


def _ollama(ask: Fetch, model_id: str, loaded: dict[str, int | None]) -> LocalModel | None:
    shown = ask("/api/show", {"model": model_id})
    can = shown.get("capabilities") or ["completion", "tools"]
    if "completion" not in can:
        return None
    more: Json = {"reasoning": True, "thinkingLevelMap": {"off": "none"}} if "thinking" in can else {}
    trained = [size for key, size in shown.get("model_info", {}).items() if key.endswith(".context_length")]
    if shown.get("remote_host") or model_id.endswith((":cloud", "-cloud")):  # neither loaded here nor free
        entry = _entry(model_id, min(trained, default=None), "vision" in can, cost={}, **more)
        return LocalModel(entry, "tools" in can)
    own = re.search(r"num_ctx\s+(\d+)", shown.get("parameters") or "")
    asked = own[1] if own else os.environ.get("OLLAMA_CONTEXT_LENGTH", "")
    window = loaded.get(model_id) or min([int(asked) if asked.isdecimal() else UNLOADED_WINDOW, *trained])
    load = None if model_id in loaded else ("/api/generate", {"model": model_id})
    return LocalModel(_entry(model_id, window, "vision" in can, **more), "tools" in can, load)


def _lm_studio(model: Json) -> list[LocalModel]:
    """Each loaded instance has an id and a window of its own."""
    can = model.get("capabilities") or {}
    windows = {each["id"]: each["config"].get("context_length") for each in model.get("loaded_instances", ())}
    sees, calls_tools = bool(can.get("vision")), can.get("trained_for_tool_use", True)
    instances = windows or {model["key"]: None}
    return [_lm_studio_model(id, window, sees, calls_tools) for id, window in instances.items()]


def _old_lm_studio(model: Json) -> LocalModel:
    calls_tools = "tool_use" in model.get("capabilities", ())
    window, sees = model.get("loaded_context_length"), model.get("type") == "vlm"
    return _lm_studio_model(model["id"], window, sees, calls_tools)


def _lm_studio_model(id: str, loaded_window: int | None, sees: bool, calls_tools: bool) -> LocalModel:
    # Its own route for loading would keep the model in memory for good, and past the user's limits.
    one_token = {"model": id, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    load = None if loaded_window else ("/v1/chat/completions", one_token)
    return LocalModel(_entry(id, loaded_window or UNLOADED_WINDOW, sees), calls_tools, load)
