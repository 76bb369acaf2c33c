"""The providers that need only a key. They are data: no other code names one."""

from msgspec import Struct, field

from pi_core.ai.messages import Json

MESSAGES, RESPONSES = "anthropic-messages", "openai-responses"
CHAT, GEMINI = "openai-completions", "google-generative-ai"


class Provider(Struct):
    id: str
    name: str
    api: str = ""
    base_url: str = ""
    key_variables: tuple[str, ...] = ()
    default_model: str = ""
    catalog: str = ""  # its id in genai-prices
    own_ids: str = ""  # a pattern for the ids that it is the home of; "" lists its whole catalogue
    url_variable: str = ""
    header_variables: dict[str, str] = field(default_factory=dict)
    key_check: str = "/models"  # a path that needs a valid key and costs nothing
    compat: Json = field(default_factory=dict)


BUILT_IN = (
    Provider(
        "anthropic", "Anthropic", MESSAGES, "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "claude-opus-5-5", "anthropic", r"claude-[a-z]{4}",
        url_variable="ANTHROPIC_BASE_URL",
        compat={"supportsLongCacheRetention": True},
    ),
    Provider(
        "openai", "OpenAI", RESPONSES, "https://api.openai.com/v1",
        ("OPENAI_API_KEY",), "gpt-6.2-sol", "openai", r"gpt-(4\.1|4o|[5-9])|o[34]",
        url_variable="OPENAI_BASE_URL",
        header_variables={"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
        compat={
            "supportsDeveloperRole": True,
            "supportsMidConvoSystemMessages": True,
            "supportsLongCacheRetention": True,
            "sendSessionAffinityHeaders": True,
            "promptCacheKeyMode": "enabled",
            "maxTokensField": "max_completion_tokens",
        },
    ),
    Provider(
        "google", "Google", GEMINI, "https://generativelanguage.googleapis.com/v1beta",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "gemini-4-argon", "google", r"gemini-([2-9]|.*latest)",
        url_variable="GOOGLE_GEMINI_BASE_URL",
    ),
    Provider(
        "deepseek", "DeepSeek", CHAT, "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",), "deepseek-v4-pro", "deepseek", r"deepseek-(v[4-9]|flash)",
        compat={"thinkingFormat": "deepseek", "requiresReasoningContentOnAssistantMessages": True},
    ),
    Provider(
        "xai", "xAI", RESPONSES, "https://api.x.ai/v1",
        ("XAI_API_KEY",), "grok-4.7", "x-ai", r"grok-([4-9]|code|build)",
    ),
    Provider(
        "mistral", "Mistral", CHAT, "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",), "mistral-medium-latest", "mistral", r"(mi|magi|dev|code|mini)stral-[^:]*$",
        compat={
            "requiresShortCallIds": True,
            "requiresAssistantAfterToolResult": True,
            "supportsReasoningReplay": False,
            "supportsUsageInStreaming": False,  # it reports usage unasked
            "promptCacheKeyMode": "enabled",
            "sendSessionAffinityHeaders": True,
            "sessionAffinityFormat": "mistral",
        },
    ),
    Provider(
        "groq", "Groq", CHAT, "https://api.groq.com/openai/v1",
        ("GROQ_API_KEY",), "openai/gpt-oss-120b", "groq",
        compat={"supportsReasoningReplay": False},
    ),
    Provider(
        "openrouter", "OpenRouter", CHAT, "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",), "anthropic/claude-opus-5.5", "openrouter",
        key_check="/key",
        compat={
            "thinkingFormat": "openrouter",
            "sendSessionAffinityHeaders": True,
            "sessionAffinityFormat": "openrouter",
        },
    ),
)  # fmt: skip
