"""Model names as people type them."""

import re

from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel
from pi_core.models.families import bare_id

# What may follow an id without making it another model's: a date, a preview's mark or a host's version.
_RELEASE = r"(-latest|-preview)?([-@]\d{8}|-\d{4}-\d\d-\d\d)?(-v\d(:\d)?)?"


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


def is_full_id(name: str) -> bool:
    """Whether it has a brand and a version, as `gpt-5.1-codex` has, and `codex` and `opus-4.5` have not."""
    last = _plain(name.rpartition("/")[2])
    if re.match(r"opus|sonnet|haiku|fable|mythos", last):
        return False
    return bool(re.match(r"o\d|(?=.*\d)[a-z]{2,}\d*[-:]", last))


def same_model(name: str, ids: list[str], favourite: str = "") -> str | None:
    """The id that is `name` in a host's spelling, or a dated release of it."""
    pattern = re.compile(rf"(.*/)?{re.escape(_plain(name))}{_RELEASE}")
    same = [id for id in ids if pattern.fullmatch(_plain(id)) or pattern.fullmatch(_plain(bare_id(id)))]
    return max(same, key=lambda id: (_shares_region(id, favourite), "-preview" not in id, id), default=None)


def loose_match(name: str, ids: list[str], favourite: str = "") -> str | None:
    """Of the ids in which a word starts with `name`: that very version, the favourite, or the newest."""
    wanted = re.escape(_plain(name))
    has_version = name[-1:].isdigit()

    def rank(model_id: str) -> tuple[bool, bool, list[int], bool, int]:
        is_that_version = has_version and bool(re.search(rf"{wanted}{_RELEASE}$", _plain(model_id)))
        version = re.search(r"(?<!\d)(\d)(?:[.-](\d))?(?![\db])", bare_id(model_id))
        numbers = [int(number) for number in version.groups("0")] if version else []
        is_near = _shares_region(model_id, favourite)
        return is_that_version, model_id == favourite, numbers, is_near, -len(model_id)

    pattern = re.compile(rf"(?<![a-z]){wanted}" + (r"(?!\d)" if has_version else ""))
    return max((model_id for model_id in ids if pattern.search(_plain(model_id))), key=rank, default=None)


def _shares_region(model_id: str, favourite: str) -> bool:
    """On Bedrock an id begins with its region, as in `us.`, and most models cannot be called without one."""
    region = re.match(r"[a-z]+\.", favourite)
    return bool(region and model_id.startswith(region[0]))
