"""What is published about the built-in providers' models: bundled lists, live lists and the price list."""

import contextlib
import functools
import re
from pathlib import Path

import msgspec
from msgspec import Struct, field, structs

from pi_core.models.families import family_of
from pi_core.models.live_list import LiveList
from pi_core.models.models_file import ModelEntry
from pi_core.models.prices import Listing, PriceList
from pi_core.models.providers import VENDOR_IDS, Provider

LISTS = Path(__file__).with_name("lists")
_NOT_FOR_CODING = (
    r"tts|embed|image|audio|realtime|transcribe|whisper|voice|voxtral|live|guard|moderation|search|ocr"
    r"|robotics|healthcare|-law|cyber|rosalind|orpheus|extended|daybreak|\.ft-|[:-]batch"
)


class BundledList(Struct):
    """A file in `lists/`, which scripts/update_model_lists.py writes."""

    models: dict[str, ModelEntry] = field(default_factory=dict)
    retired: list[str] = field(default_factory=list)  # in the price list, but no longer served


@functools.cache
def bundled_list(provider: str) -> BundledList:
    with contextlib.suppress(FileNotFoundError):
        return msgspec.json.decode((LISTS / f"{provider}.json").read_bytes(), type=BundledList)
    return BundledList()


def makes_its_models(provider: Provider) -> bool:
    """The price list follows these providers closely: its rates and its new models count."""
    return provider.id in VENDOR_IDS and bool(provider.own_ids)


class Listings:
    """Reads a provider's lists when it is first asked about that provider."""

    def __init__(self) -> None:
        self._prices = functools.cache(PriceList)
        self._live: dict[tuple[str, str], LiveList] = {}

    def live_list(self, provider: Provider) -> LiveList:
        if (key := (provider.id, provider.base_url)) not in self._live:
            self._live[key] = LiveList(provider)
        return self._live[key]

    def ids(self, provider: Provider) -> list[str]:
        """The models that are served today and fit for coding."""
        ids = list(self._models(provider))
        if makes_its_models(provider):
            prices, retired = self._prices(provider.catalog), _bundled(provider).retired
            newer = [id for id in prices.ids if re.match(provider.own_ids, id) and id not in retired]
            ids += [id for id in newer if prices.find(id).window or family_of(provider.id, id)]
        fit = [id for id in ids if not re.search(_NOT_FOR_CODING, id)]
        return sorted(fit, key=lambda id: id != provider.default_model)

    def has_heard_of(self, provider: Provider, id: str) -> bool:
        """Whether this is or was a model's exact id, even one that `ids` leaves out."""
        if id in self._models(provider) or id in _bundled(provider).retired:
            return True
        return provider.id in VENDOR_IDS and id in self._prices(provider.catalog).ids

    def entry(self, provider: Provider, id: str) -> ModelEntry | None:
        live = self.live_list(provider).models if provider.has_live_list else {}
        bundled = _bundled(provider).models
        if entry := live.get(id):
            return structs.replace(entry, compat=bundled.get(id, entry).compat)
        if provider.has_live_list and ":" in id and id not in bundled:  # such as `:nitro`, at another price
            original = self.entry(provider, id.partition(":")[0])
            return original and structs.replace(original, cost={})
        return bundled.get(id)

    def describe(self, provider: Provider, id: str) -> tuple[ModelEntry, Listing]:
        entry = self.entry(provider, id) or ModelEntry()
        if not provider.catalog or (entry.cost and not makes_its_models(provider)):
            return entry, Listing()
        prices = self._prices(provider.catalog)
        if entry.cost and id not in prices.ids:  # the price list would guess, and is often wrong on aliases
            return entry, Listing()
        listing = prices.find(id)
        return structs.replace(entry, cost={}) if listing.price else entry, listing

    def _models(self, provider: Provider) -> dict[str, ModelEntry]:
        return (self.live_list(provider).models if provider.has_live_list else {}) or _bundled(
            provider
        ).models


def _bundled(provider: Provider) -> BundledList:
    return bundled_list(provider.id) if provider.is_built_in else BundledList()
