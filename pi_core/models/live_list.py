"""OpenRouter's own list of its models, kept on disk and fetched on a thread that nothing has to wait for."""

import contextlib
import os
import threading
import time
from concurrent.futures import Future

import msgspec
from msgspec import Struct

from pi_core.ai.endpoint import Endpoint
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json
from pi_core.ai.options import THINKING_LEVELS
from pi_core.ai.price import Price
from pi_core.ai.providers.http import open_blocking_client
from pi_core.config.paths import data_dir
from pi_core.models.models_file import ModelEntry
from pi_core.models.providers import Provider
from pi_core.system.files import write_private
from pi_core.system.imports import importing

FETCH_SECONDS = 5
HOUR = 3600
DAY = 24 * HOUR
_RATES = {
    "prompt": "input",
    "completion": "output",
    "input_cache_read": "cacheRead",
    "input_cache_write": "cacheWrite",
}


class _FetchedList(Struct):
    url: str
    time: float
    models: dict[str, ModelEntry]


def is_offline() -> bool:
    return os.environ.get("PI_OFFLINE", "").lower() not in ("", "0", "false", "no")


class LiveList:
    def __init__(self, provider: Provider) -> None:
        endpoint = Endpoint(provider.base_url)
        self._url = endpoint.address_for(f"{endpoint.base_url}/models")
        self._path = data_dir() / "cache" / f"models-{provider.id}.json"
        self._fetched = self._load()
        self._attempt: Future[None] | None = None
        self._attempt_time = 0.0

    @property
    def models(self) -> dict[str, ModelEntry]:
        """Empty until the list has been fetched once."""
        return self._fetched.models

    def refresh(self, max_age: float) -> Future[None] | None:
        """Begin a fetch if the list is older than that. Returns the one under way, which never fails."""
        now = time.time()
        if is_offline() or 0 <= now - self._fetched.time < max_age:
            return None
        if self._attempt is None or now - self._attempt_time > HOUR:
            self._attempt, self._attempt_time = Future(), now
            self._attempt.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
            # A daemon, so that a short run never waits for it at its exit.
            threading.Thread(target=self._fetch, args=(self._attempt,), daemon=True).start()
        return None if self._attempt.done() or now - self._attempt_time > FETCH_SECONDS else self._attempt

    def _load(self) -> _FetchedList:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            fetched = msgspec.json.decode(self._path.read_bytes(), type=_FetchedList)
            if fetched.url == self._url:
                return fetched
        return _FetchedList(self._url, 0, {})

    def _fetch(self, attempt: Future[None]) -> None:
        """After any failure, the list that pi already has still serves."""
        with importing("httpx2"):
            import httpx2

        failures = (
            httpx2.HTTPError,
            httpx2.InvalidURL,
            ProviderError,
            OSError,
            ValueError,
            LookupError,
            TypeError,
        )
        try:
            with contextlib.suppress(*failures), open_blocking_client(self._url, FETCH_SECONDS) as client:
                rows = client.get(self._url).raise_for_status().json()["data"]
                if models := {entry.id: entry for entry in map(_entry, rows) if entry}:
                    self._fetched = _FetchedList(self._url, time.time(), models)
                    write_private(self._path, msgspec.json.encode(self._fetched))
        finally:
            attempt.set_result(None)


def _entry(row: Json) -> ModelEntry | None:
    """`None` for a model that cannot call tools, and for a row that pi cannot read."""
    try:
        parameters, host = row["supported_parameters"], row.get("top_provider") or {}
        thinks = "reasoning" in parameters
        fields = {
            "id": row["id"],
            "contextWindow": host.get("context_length") or row.get("context_length") or None,
            "maxTokens": host.get("max_completion_tokens") or None,
            "input": (row.get("architecture") or {}).get("input_modalities"),
            "reasoning": thinks,
            "thinkingLevelMap": _levels(row.get("reasoning") or {}) if thinks else {},
            "cost": _cost(row.get("pricing") or {}),
        }
        return msgspec.convert(fields, ModelEntry) if "tools" in parameters else None
    except (LookupError, TypeError, ValueError, AttributeError, msgspec.ValidationError):
        return None


def _levels(reasoning: Json) -> dict[str, str | None]:
    levels: dict[str, str | None] = {}
    if efforts := reasoning.get("supported_efforts"):
        levels = {level: level if level in efforts else None for level in THINKING_LEVELS if level != "off"}
    return levels | ({"off": None} if reasoning.get("mandatory") else {})


def _cost(pricing: Json) -> Json:
    def per_million(rates: Json) -> Json:
        return {ours: round(float(rates[name]) * 1e6, 9) for name, ours in _RATES.items() if name in rates}

    cost = per_million(pricing)
    if any(rate < 0 for rate in cost.values()):  # a router, whose price is that of the model that answers
        return {"input": -1, "output": -1}
    bands = [band for band in pricing.get("overrides") or () if "min_prompt_tokens" in band]
    if tiers := [per_million(band) | {"inputTokensAbove": band["min_prompt_tokens"]} for band in bands]:
        cost["tiers"] = tiers
    msgspec.convert(cost, Price)  # raises now, so that one bad rate cannot fail a later start
    return cost
