"""How a family of models thinks, and the limits of those of its members that no list describes."""

import re

from msgspec import Struct, field

from pi_core.ai.messages import Json
from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel
from pi_core.models.providers import CHAT, GEMINI, MESSAGES, RESPONSES

Levels = dict[ThinkingLevel, str]


class Family(Struct):
    # For the start of a `bare_id`, with dots as dashes. All that it matches has its first letter.
    pattern: str
    api: str  # the one that `levels` and `compat` are for
    window: int  # also a cap on the listed window, where more costs extra or needs a special plan
    max_tokens: int
    levels: Levels = field(default_factory=dict)
    compat: Json = field(default_factory=dict)  # applies at the vendor's own service
    takes_images: bool = True
    host: str = ""  # for open weights, which every host serves differently: the provider that this is for


def efforts(lowest: ThinkingLevel, highest: ThinkingLevel, off: str | None = None) -> Levels:
    span = THINKING_LEVELS[THINKING_LEVELS.index(lowest) : THINKING_LEVELS.index(highest) + 1]
    first: Levels = {} if off is None else {"off": off}
    return first | {level: level for level in span}


_BUDGETS: Levels = {"minimal": "1024", "low": "2048", "medium": "8192", "high": "16384"}
CLAUDE_BUDGETS: Levels = {"off": "disabled", **_BUDGETS}
_CLAUDE_4_6: Levels = {**efforts("low", "high", "disabled"), "max": "max"}
_CLAUDE_5 = efforts("low", "max", "disabled")
_GPT_6 = efforts("low", "max", "none")
_DEEPSEEK: Levels = {"off": "", "high": "high", "max": "max"}
_MISTRAL = efforts("high", "high", "none")
_PATCHES = {"supportsMidConvoSystemMessages": True, "supportsMidConvoToolChanges": True}
_EFFORT = {"supportsMidConvoEffort": True}
_BINDS = _PATCHES | _EFFORT | {"supportsThinkingBinding": True}
_GEMINI_2 = {"requiresToolCallId": False}
_GPT_CACHE = {"supportsExplicitPromptCacheMode": True}
_GPT_5_6 = _GPT_CACHE | {"supportsAdditionalTools": True}
_GPT_NEW = _GPT_5_6 | _EFFORT
_MILLION, _MEBI = 1_000_000, 1_048_576

# The first match counts. Each vendor's last row is its newest, and so covers ids yet to come.
FAMILIES = (
    Family(r"claude-[23]", MESSAGES, 200_000, 4096),
    Family(r"claude-opus-4(-[01])?(-\d{8})?$", MESSAGES, 200_000, 32_000, CLAUDE_BUDGETS),
    Family(r"claude-\w+-4(-[05])?(-\d{8})?$", MESSAGES, 200_000, 64_000, CLAUDE_BUDGETS),
    Family(r"claude-(sonnet|opus)-4-6", MESSAGES, _MILLION, 128_000, _CLAUDE_4_6),
    Family(r"claude-(opus-4-7|sonnet-5(?!-\d\b))", MESSAGES, _MILLION, 128_000, _CLAUDE_5),
    Family(r"claude-opus-4-8", MESSAGES, _MILLION, 128_000, _CLAUDE_5, _PATCHES),
    Family(r"claude-opus-5(?!-\d\b)", MESSAGES, _MILLION, 128_000, _CLAUDE_5, _PATCHES | _EFFORT),
    Family(r"claude-haiku-5", MESSAGES, _MILLION, 128_000, _CLAUDE_5, _BINDS),
    Family(r"claude-sonnet-5-5", MESSAGES, _MILLION, 128_000, efforts("low", "max", "between_tools"), _BINDS),
    Family(r"claude-fable-5(?!-\d\b)", MESSAGES, _MILLION, 128_000, efforts("low", "max"), _PATCHES),
    Family(r"claude-", MESSAGES, _MILLION, 128_000, efforts("low", "max"), _BINDS),
    Family(r"gpt-4-1", RESPONSES, _MILLION, 32_768),
    Family(r"gpt-4o-2024-05", RESPONSES, 128_000, 4096),
    Family(r"gpt-4o|gpt-.*chat", RESPONSES, 128_000, 16_384),
    Family(r"gpt-[34]", RESPONSES, 128_000, 4096, takes_images=False),
    Family(r"o[13]-mini", RESPONSES, 200_000, 100_000, efforts("low", "high"), takes_images=False),
    Family(r"o[134]\b", RESPONSES, 200_000, 100_000, efforts("low", "high")),
    Family(r"gpt-5-pro", RESPONSES, 272_000, 128_000, efforts("high", "high")),
    Family(r"gpt-5-[2-5]-pro", RESPONSES, 272_000, 128_000, efforts("medium", "xhigh")),
    Family(r"gpt-5(-1)?-codex", RESPONSES, 272_000, 128_000, efforts("low", "high")),
    Family(r"gpt-5.*-codex", RESPONSES, 272_000, 128_000, efforts("low", "xhigh")),
    Family(r"gpt-5(?!-\d\b)", RESPONSES, 272_000, 128_000, efforts("minimal", "high")),
    Family(r"gpt-5-1", RESPONSES, 272_000, 128_000, efforts("low", "high", "none")),
    Family(r"gpt-5-[2-5]", RESPONSES, 272_000, 128_000, efforts("low", "xhigh", "none")),
    Family(r"gpt-5.*-cyber", RESPONSES, 272_000, 128_000, _GPT_6, _GPT_CACHE),
    Family(r"gpt-5", RESPONSES, 272_000, 128_000, _GPT_6, _GPT_5_6),
    Family(r"gpt-6-sol|gpt-\d.*-(terra|luna)(?!-pro)", RESPONSES, 272_000, 128_000, _GPT_6, _GPT_NEW),
    Family(r"gpt-\d", RESPONSES, 272_000, 128_000, efforts("low", "max"), _GPT_NEW),
    Family(r"gemini-2-5-pro", GEMINI, _MEBI, 65_536, _BUDGETS, _GEMINI_2),
    Family(r"gemini-2-5", GEMINI, _MEBI, 65_535, {"off": "0", **_BUDGETS}, _GEMINI_2),
    Family(r"gemini-[12]", GEMINI, _MEBI, 8192, {}, _GEMINI_2),
    Family(r"gemini-3(-[1-6])?-flash", GEMINI, _MEBI, 65_536, efforts("minimal", "high")),
    Family(r"gemini-(3|.*latest)", GEMINI, _MEBI, 65_536, efforts("low", "high")),
    Family(r"gemini-(4-)?(neon|hydrogen|helium)", GEMINI, _MEBI, 65_536, efforts("low", "xhigh")),
    Family(r"gemini-", GEMINI, _MEBI, 32_768, efforts("low", "high")),
    Family(r"grok-(4-[7-9]|[5-9])\b", RESPONSES, 500_000, 128_000, efforts("low", "xhigh")),
    Family(r"grok-4-3\b", RESPONSES, _MILLION, 30_000, efforts("low", "xhigh", "none")),
    Family(r"grok-4-[4-6]\b", RESPONSES, 500_000, 30_000, efforts("low", "xhigh")),
    Family(r"grok-(code|[23])", RESPONSES, 256_000, 10_000, takes_images=False),
    Family(r"grok-(?!.*non-reasoning)", RESPONSES, 256_000, 30_000, {"off": ""}),
    Family(r"deepseek-flash", CHAT, _MILLION, 384_000, _DEEPSEEK | {"low": "low"}, host="deepseek"),
    Family(r"deepseek-", CHAT, _MILLION, 384_000, _DEEPSEEK, takes_images=False, host="deepseek"),
    Family(r"mistral-(medium|small)-(latest|26|3-5)", CHAT, 262_144, 65_536, _MISTRAL, host="mistral"),
    Family(r"mistral-large-(latest|4)", CHAT, _MEBI, 65_536, efforts("low", "high"), host="mistral"),
    Family(r"mistral-5", CHAT, _MEBI, 65_536, {"low": "low", "high": "high", "max": "max"}, host="mistral"),
    Family(r"ministral-3b-(latest|2512)", CHAT, 131_072, 16_384, host="mistral"),
    Family(r"ministral-.*(latest|2512)|mistral-large-2512", CHAT, 262_144, 16_384, host="mistral"),
    Family(r"codestral", CHAT, 256_000, 4096, takes_images=False, host="mistral"),
    Family(r"gpt-oss", CHAT, 131_072, 65_536, efforts("low", "high"), takes_images=False, host="groq"),
)


def bare_id(model_id: str) -> str:
    """The maker's own id, without what hosts add: `vendor/`, `us.anthropic.`, `-v1:0` or `@20251001`."""
    name = model_id.lower().rpartition("/")[2].partition("@")[0]
    if on_bedrock := re.fullmatch(r"(?:[a-z-]+\.)?(?:anthropic|openai)\.(.+?)(?:-v\d+(?::\w+)*)?", name):
        return on_bedrock[1]
    return name


def family_of(provider: str, model_id: str) -> Family | None:
    name = bare_id(model_id).partition(":")[0].replace(".", "-")  # OpenRouter's variants follow a colon
    # Compiling every pattern would cost each start a few milliseconds.
    likely = (f for f in FAMILIES if f.host in ("", provider) and f.pattern[0] == name[:1])
    return next((family for family in likely if re.match(family.pattern, name)), None)
