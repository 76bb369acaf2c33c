"""Model names as people type them."""

import re

from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel


def split_level(text: str) -> tuple[str, ThinkingLevel | None]:
    """Only a level's name counts after a colon, since ids such as `qwen3:8b` have one too."""
    name, _, last = text.strip().rpartition(":")
    level = next((level for level in THINKING_LEVELS if level == last.lower()), None)
    return (name, level) if name and level else (text.strip(), None)


def _plain(name: str) -> str:
    return re.sub(r"[.\s_]", "-", name.lower()).removesuffix(":latest")


def exact_match(name: str, ids: list[str]) -> str | None:
    wanted = _plain(name)
    return name if name in ids else next((model_id for model_id in ids if _plain(model_id) == wanted), None)


def loose_match(name: str, ids: list[str], favourite: str = "") -> str | None:
    """Of the ids in which a word starts with `name`: the favourite, else the newest and then shortest."""

    def rank(model_id: str) -> tuple[bool, list[int], int]:
        version = re.search(r"(?<!\d)(\d)(?:[.-](\d))?(?![\db])", model_id)
        return model_id == favourite, [int(n) for n in version.groups("0")] if version else [], -len(model_id)

    pattern = re.compile(rf"(?<![a-z]){re.escape(_plain(name))}")
    return max((model_id for model_id in ids if pattern.search(_plain(model_id))), key=rank, default=None)
