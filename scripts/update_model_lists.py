"""Write pi_core/models/lists/ from the catalogue of the TypeScript pi, which is under the MIT licence.

npm install @earendil-works/pi-ai
python scripts/update_model_lists.py node_modules/@earendil-works/pi-ai
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from genai_prices.data import providers as price_lists

from pi_core.ai.compat import Compat
from pi_core.ai.messages import Json
from pi_core.ai.model import APIS
from pi_core.models.families import family_of
from pi_core.models.listings import LISTS, makes_its_models
from pi_core.models.providers import BUILT_IN, CHAT, MESSAGES, VENDOR_IDS, Provider

GPT_WINDOW = 272_000  # more input is refused by some GPT models, and costs double on the others
VERTEX_OUTPUT = 65_535  # its limit for Gemini 2.5 excludes the 65,536 that it publishes
USUAL_FLAGS = {field.encode_name: field.default for field in msgspec.structs.fields(Compat)}


def chat_models(node: Any) -> Iterator[Json]:
    if isinstance(node, dict) and {"id", "api"} <= node.keys():
        if node.get("type", "chat") == "chat":
            yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from chat_models(child)


def models_of(provider: Provider, package: Path) -> list[Json]:
    def read(name: str) -> list[Json]:
        return list(chat_models(json.loads((package / f"dist/providers/data/{name}.json").read_text())))

    # Upstream has no Claude on Vertex or Foundry, so those take Anthropic's own models.
    claude = [model for model in read("anthropic") if not re.search(r"-\d{8}$", model["id"])]
    match provider.id:
        case "amazon-bedrock":
            return [model for model in read(provider.id) if "anthropic.claude" in model["id"]]
        case "google-vertex":
            dated = {model["id"][:-9]: model["id"][-8:] for model in read("anthropic") if model not in claude}
            ids = {name: f"{name}@{date}" for name, date in dated.items()}
            return read(provider.id) + [model | {"id": ids.get(model["id"], model["id"])} for model in claude]
        case "azure-foundry":
            return claude
    return read(provider.id)


def entry_of(provider: Provider, model: Json) -> Json:
    is_vendor, family = provider.id in VENDOR_IDS, family_of(provider.id, model["id"])
    api = model["api"] if model["api"] in APIS and not is_vendor else provider.api
    entry = {name: model[name] for name in ("contextWindow", "maxTokens", "input")}
    if provider.id in ("openai", "azure") and re.match(r"gpt-(?!4)|chat-", model["id"]):
        entry["contextWindow"] = min(entry["contextWindow"], GPT_WINDOW)
    if provider.id == "google-vertex" and model["id"].startswith("gemini-2.5"):
        entry["maxTokens"] = min(entry["maxTokens"], VERTEX_OUTPUT)
    if api != provider.api:
        entry["api"] = api
    flags = compat_of(provider, model, api)
    knows_levels = family and family.levels and (family.api == api or (is_vendor and family.api == MESSAGES))
    if not knows_levels:
        entry["reasoning"] = model["reasoning"]
        entry["thinkingLevelMap"] = levels_of(model, api, flags)
    entry |= {"cost": cost_of(model), "compat": flags}
    return {name: value for name, value in entry.items() if value != {}}


def compat_of(provider: Provider, model: Json, api: str) -> Json:
    """The flags that pi has, where they differ from the provider's. Vendors' follow from the family."""
    flags = model.get("compat", {})
    if provider.id in VENDOR_IDS or (provider.is_cloud and api != CHAT):
        needed = "requiresReasoningContentOnAssistantMessages"
        flags = {needed: flags[needed]} if needed in flags else {}
    if flags.get("thinkingFormat") == "baseten":  # pi lacks it; these models also take an effort, or think
        flags = flags | {"thinkingFormat": "openai"}
    usual = USUAL_FLAGS | provider.compat
    return {name: value for name, value in flags.items() if name in usual and value != usual[name]}


def levels_of(model: Json, api: str, flags: Json) -> Json:
    levels = model.get("thinkingLevelMap", {}) if model["reasoning"] else {}
    if api != MESSAGES:
        return levels
    # Messages has its own word for "off", and takes budgets unless the model is adaptive.
    takes_words = flags.get("forceAdaptiveThinking")
    return {level: word for level, word in levels.items() if word is None or (takes_words and level != "off")}


def cost_of(model: Json) -> Json:
    """Upstream writes 0 for a rate that is unknown, or that a plan covers."""

    def known(rates: Json) -> Json:
        return {name: rate for name, rate in rates.items() if rate and name != "tiers"}

    if model["id"].endswith(":free"):
        return {"input": 0, "output": 0}
    tiers = [known(tier) for tier in model["cost"].get("tiers", ())]
    return known(model["cost"]) | ({"tiers": tiers} if tiers else {})


def retired_ids(provider: Provider, served: Json) -> list[str]:
    if not makes_its_models(provider):
        return []
    prices = next(each for each in price_lists if each.id == provider.catalog)
    return [m.id for m in prices.models if m.id not in served and re.match(provider.own_ids, m.id)]


def main(package: Path) -> None:
    for provider in BUILT_IN:
        models = {model["id"]: entry_of(provider, model) for model in models_of(provider, package)}
        rows = [
            f"{json.dumps(id)}:{json.dumps(entry, separators=(',', ':'))}" for id, entry in models.items()
        ]
        lines = ",\n".join(rows)  # one model a line, for the diff
        retired = json.dumps(retired_ids(provider, models))
        (LISTS / f"{provider.id}.json").write_text(f'{{"models":{{\n{lines}\n}},\n"retired":{retired}}}\n')


if __name__ == "__main__":
    main(Path(sys.argv[1]))
