import random
from datetime import UTC, datetime

import genai_prices
import pytest

from pi_core.ai.messages import Usage
from pi_core.models.prices import PriceList
from pi_core.models.providers import VENDORS


@pytest.mark.parametrize("provider", VENDORS, ids=lambda provider: provider.id)
def test_the_extract_charges_what_the_library_does(provider):
    PriceList(provider.catalog)
    prices, rng = PriceList(provider.catalog), random.Random(1)  # the second one is read from disk
    for _ in range(30):
        usage = Usage(*(rng.choice([0, 900, 99_000, 250_000]) for _ in range(4)))
        when = datetime.now(UTC).replace(hour=rng.randrange(24))
        counted = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        theirs = genai_prices.calc_price(
            counted, provider.default_model, provider_id=provider.catalog, genai_request_timestamp=when
        )
        ours = prices.find(provider.default_model).price.of(usage, int(when.timestamp() * 1000))
        assert ours.total == pytest.approx(float(theirs.total_price))


@pytest.mark.parametrize("damage", [b"{torn", b'{"source": "older", "expires": 1e12, "models": {}}'])
def test_a_damaged_or_outdated_extract_is_made_again(config, damage):
    ids = PriceList("anthropic").ids
    (config / "cache/prices-anthropic.json").write_bytes(damage)
    assert PriceList("anthropic").ids == ids != []
