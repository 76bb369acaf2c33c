"""Prices and windows from genai-prices. Importing it is slow, so an extract of it is kept on disk."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, field

from pi_core.ai.price import Price, Tier
from pi_core.config.paths import data_dir
from pi_core.system.files import write_private
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from genai_prices import types


class Listing(Struct):
    price: Price | None = None
    window: int | None = None


class _Extract(Struct):
    source: str
    expires: float  # when the next announced price takes effect
    models: dict[str, Listing]
    others: dict[str, Listing] = field(default_factory=dict)  # dated ids and aliases that were asked for


class PriceList:
    """One provider's part of genai-prices."""

    def __init__(self, catalog: str) -> None:
        self._catalog = catalog
        self._path = data_dir() / "cache" / f"prices-{catalog}.json"
        self._extract = self._load() or self._build()

    @property
    def ids(self) -> list[str]:
        return list(self._extract.models)

    def find(self, model_id: str) -> Listing:
        extract = self._extract
        if known := extract.models.get(model_id) or extract.others.get(model_id):
            return known
        info = self._provider().find_model(model_id, all_providers=_providers())
        extract.others[model_id] = _listing(info) if info else Listing()
        self._save(extract)
        return extract.others[model_id]

    def _load(self) -> _Extract | None:
        try:
            extract = msgspec.json.decode(self._path.read_bytes(), type=_Extract)
        except (OSError, msgspec.DecodeError):
            return None
        return extract if extract.source == _installed_source() and time.time() < extract.expires else None

    def _build(self) -> _Extract:
        infos = [info for info in self._provider().models if not info.deprecated]
        options = [option for info in infos if isinstance(info.prices, list) for option in info.prices]
        dates = [getattr(option.constraint, "start_date", None) for option in options]
        changes = [
            datetime(date.year, date.month, date.day, tzinfo=UTC).timestamp() for date in dates if date
        ]
        expires = min((change for change in changes if change > time.time()), default=2.0**40)
        extract = _Extract(_installed_source(), expires, {info.id: _listing(info) for info in infos})
        self._save(extract)
        return extract

    def _save(self, extract: _Extract) -> None:
        with contextlib.suppress(OSError):  # without the extract, a start is only slower
            write_private(self._path, msgspec.json.encode(extract))

    def _provider(self) -> types.Provider:
        return next(provider for provider in _providers() if provider.id == self._catalog)


def _providers() -> list[types.Provider]:
    with importing("genai_prices.data"):
        from genai_prices.data import providers

    return providers


def _installed_source() -> str:
    """Tells one installation of genai-prices from another, without importing it."""
    spec = importlib.util.find_spec("genai_prices")
    assert spec and spec.origin
    stat = os.stat(Path(spec.origin).with_name("data.py"))
    return f"{stat.st_size}-{stat.st_mtime_ns}"


def _listing(info: types.ModelInfo) -> Listing:
    with importing("genai_prices.types"):
        from genai_prices.types import TimeOfDateConstraint

    options = info.prices if isinstance(info.prices, list) else []
    prices = info.prices[0].prices if isinstance(info.prices, list) else info.prices
    tiers = []
    for option in options:
        when = option.constraint
        if isinstance(when, TimeOfDateConstraint):
            start, end = (moment.hour + moment.minute / 60 for moment in (when.start_time, when.end_time))
            tiers.append(Tier(*_rates(option.prices), utc_hours=(start, end)))
        elif when is None or when.active(datetime.now(UTC)):
            prices = option.prices
    if getattr(prices, "input_mtok", None) is None:
        return Listing(Price() if info.id.endswith(":free") else None, info.context_window)
    sizes = {tier.start for rate in _listed_rates(prices) for tier in getattr(rate, "tiers", ())}
    tiers += [Tier(*_rates(prices, size), input_tokens_above=size) for size in sorted(sizes)]
    return Listing(Price(*_rates(prices), tiers=tiers), info.context_window)


def _listed_rates(prices: types.ModelPrice) -> list[Any]:
    """Cached tokens that have no rate of their own cost what other input does."""
    names = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
    rates = [getattr(prices, name, None) for name in names]
    return [rates[0], rates[1] or 0, *(rates[0] if rate is None else rate for rate in rates[2:])]


def _rates(prices: types.ModelPrice, above: int = -1) -> tuple[float, float, float, float]:
    def at_size(rate: Any) -> float:
        reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= above]
        return float(reached[-1] if reached else getattr(rate, "base", rate))

    read, written, cache_read, cache_write = map(at_size, _listed_rates(prices))
    return read, written, cache_read, cache_write
