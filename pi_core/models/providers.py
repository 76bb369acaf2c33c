"""The built-in providers, as data. Their models are in `lists/`."""

from msgspec import Struct, field, structs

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
    own_ids: str = ""  # a pattern for the ids that it is the home of
    url_variable: str = ""
    header_variables: dict[str, str] = field(default_factory=dict)
    key_check: str = "/models"  # a path that needs a valid key and costs nothing; "" if there is none
    compat: Json = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    has_live_list: bool = False  # its /models page describes every model, as OpenRouter's does
    # Credentials that other programs use too. They count as pi's keys only once this provider is chosen.
    shared_variables: tuple[str, ...] = ()
    account_variables: tuple[str, ...] = ()  # any of these shows an account at this cloud, so it is listed
    is_built_in: bool = True

    @property
    def is_cloud(self) -> bool:
        return self.is_built_in and self.id in CLOUD_IDS

    @property
    def may_learn_more(self) -> bool:
        """Whether its server may know more about a model than pi does at the start."""
        return self.has_live_list or not self.is_built_in

    def serves(self, url: str) -> bool:
        """Whether `url` is at this provider's own host."""
        return bool(self.base_url) and _host(url) == _host(self.base_url)


def _host(url: str) -> str:
    """Takes any text, since a URL is checked only when its model is used."""
    return url.partition("//")[2].partition("/")[0].lower().removesuffix(":443")


# The first of these that has a key gives the default model.
VENDORS = (
    Provider(
        "anthropic", "Anthropic", MESSAGES, "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "claude-opus-5-5", "anthropic", r"claude-[a-z]{4}",
        url_variable="ANTHROPIC_BASE_URL",
        header_variables={"anthropic-workspace-id": "ANTHROPIC_WORKSPACE_ID"},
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
        key_check="/key", has_live_list=True,
        compat={
            "thinkingFormat": "openrouter",
            "sendSessionAffinityHeaders": True,
            "sessionAffinityFormat": "openrouter",
        },
    ),
)  # fmt: skip

_EFFORTLESS = {"supportsReasoningEffort": False}
_AS_DEEPSEEK = _EFFORTLESS | {"thinkingFormat": "deepseek"}
_REPLAYS = {"requiresReasoningContentOnAssistantMessages": True}
_FIRST_VERSION = {"anthropic-version": "2023-06-01"}  # the one that other hosts of Messages implement
_MINIMAX = Provider(
    "minimax", "MiniMax", MESSAGES, "https://api.minimax.io/anthropic",
    ("MINIMAX_API_KEY",), "MiniMax-M3", headers=_FIRST_VERSION,
)  # fmt: skip
_MOONSHOT = Provider(
    "moonshotai", "Moonshot AI", CHAT, "https://api.moonshot.ai/v1",
    ("MOONSHOT_API_KEY",), "kimi-k2.7-code", compat=_REPLAYS,
)  # fmt: skip
_QWEN = Provider(
    "qwen-token-plan", "Qwen Token Plan", CHAT, "https://token-plan.maas.qwencloudapi.com/compatible-mode/v1",
    ("QWEN_TOKEN_PLAN_TEAM_API_KEY", "QWEN_TOKEN_PLAN_API_KEY"), "qwen3.8-max",
    compat={"thinkingFormat": "qwen"},
)  # fmt: skip
_QWEN_INDIVIDUAL = structs.replace(
    _QWEN, id="qwen-token-plan-individual", name="Qwen Token Plan Individual",
    key_variables=("QWEN_TOKEN_PLAN_INDIVIDUAL_API_KEY", "QWEN_TOKEN_PLAN_API_KEY"),
)  # fmt: skip
_QWEN_CHINA = "https://token-plan.maas.qianwenaiapi.com/compatible-mode/v1"
_XIAOMI = Provider(
    "xiaomi", "Xiaomi", CHAT, "https://api.xiaomimimo.com/v1",
    ("XIAOMI_API_KEY",), "mimo-v2.6-pro", compat=_AS_DEEPSEEK | _REPLAYS,
)  # fmt: skip
_ZAI = Provider(
    "zai", "Z.AI", CHAT, "https://api.z.ai/api/coding/paas/v4",
    ("ZAI_API_KEY",), "glm-5.3", compat={"thinkingFormat": "zai"},
)  # fmt: skip


def _twin(original: Provider, id: str, region: str, url: str, *key_variables: str) -> Provider:
    """The same service in another region."""
    name = f"{original.name} ({region})"
    return structs.replace(original, id=id, name=name, base_url=url, key_variables=key_variables)


HOSTS = (
    Provider(
        "ant-ling", "Ant Ling", CHAT, "https://api.ant-ling.com/v1",
        ("ANT_LING_API_KEY",), "Ling-3.1-flash", compat=_AS_DEEPSEEK,
    ),
    Provider(
        "baseten", "Baseten", CHAT, "https://inference.baseten.co/v1",
        ("BASETEN_API_KEY",), "zai-org/GLM-5.3", compat={"sendSessionAffinityHeaders": True},
    ),
    Provider(
        "cerebras", "Cerebras", CHAT, "https://api.cerebras.ai/v1",
        ("CEREBRAS_API_KEY",), "gpt-oss-120b", compat={"maxTokensField": "max_completion_tokens"},
    ),
    Provider(
        "fireworks", "Fireworks", CHAT, "https://api.fireworks.ai/inference/v1",
        ("FIREWORKS_API_KEY",), "accounts/fireworks/models/kimi-k3", headers=_FIRST_VERSION,
        compat={"sendSessionAffinityHeaders": True, "supportsEagerToolInputStreaming": False},
    ),
    Provider(
        "kimi-coding", "Kimi for Coding", CHAT, "https://api.kimi.com/coding/v1",
        ("KIMI_API_KEY",), "kimi-for-coding", compat=_REPLAYS,
    ),
    Provider("meta", "Meta", RESPONSES, "https://api.meta.ai/v1", ("META_API_KEY",), "muse-spark-1.3"),
    _MINIMAX,
    _twin(_MINIMAX, "minimax-cn", "China", "https://api.minimaxi.com/anthropic", "MINIMAX_CN_API_KEY"),
    _MOONSHOT,
    _twin(_MOONSHOT, "moonshotai-cn", "China", "https://api.moonshot.cn/v1", "MOONSHOT_API_KEY"),
    Provider(
        "nvidia", "NVIDIA", CHAT, "https://integrate.api.nvidia.com/v1",
        ("NVIDIA_API_KEY",), "nvidia/nemotron-3.5-super-vl-120b-a12b",
        compat=_EFFORTLESS, headers={"nvcf-poll-seconds": "3600"},
    ),
    _QWEN,
    _twin(
        _QWEN, "qwen-token-plan-cn", "China", _QWEN_CHINA,
        "QWEN_TOKEN_PLAN_TEAM_CN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY",
    ),
    _QWEN_INDIVIDUAL,
    _twin(
        _QWEN_INDIVIDUAL, "qwen-token-plan-individual-cn", "China", _QWEN_CHINA,
        "QWEN_TOKEN_PLAN_INDIVIDUAL_CN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY",
    ),
    Provider(
        "together", "Together", CHAT, "https://api.together.ai/v1",
        ("TOGETHER_API_KEY",), "moonshotai/Kimi-K3", compat=_EFFORTLESS | {"thinkingFormat": "together"},
    ),
    Provider(
        "vercel-ai-gateway", "Vercel AI Gateway", MESSAGES, "https://ai-gateway.vercel.sh",
        ("AI_GATEWAY_API_KEY",), "zai/glm-5.3", headers=_FIRST_VERSION,
    ),
    _XIAOMI,
    *(
        _twin(
            _XIAOMI, f"xiaomi-token-plan-{code}", f"Token Plan, {region}",
            f"https://token-plan-{code}.xiaomimimo.com/v1", f"XIAOMI_TOKEN_PLAN_{code.upper()}_API_KEY",
        )
        for code, region in (("ams", "Amsterdam"), ("cn", "China"), ("sgp", "Singapore"))
    ),
    _ZAI,
    _twin(
        _ZAI, "zai-coding-cn", "China", "https://open.bigmodel.cn/api/coding/paas/v4", "ZAI_CODING_CN_API_KEY"
    ),
    Provider(
        "huggingface", "Hugging Face", CHAT, "https://router.huggingface.co/v1",
        ("HF_TOKEN",), "moonshotai/Kimi-K2.7-Code", shared_variables=("HF_TOKEN",),
    ),
)  # fmt: skip

GOOGLE_PROJECTS = ("GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
_ENTRA = ("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD")

# Their addresses depend on the account and the model: see `clouds/`.
CLOUDS = (
    Provider(
        "amazon-bedrock", "Amazon Bedrock", MESSAGES, "",
        ("AWS_BEARER_TOKEN_BEDROCK",), "us.anthropic.claude-opus-5-5", "aws",
        r"([a-z-]+\.)?anthropic\.claude-", key_check="",
        shared_variables=(
            "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN",
        ),
        account_variables=(
            "AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ),
    ),
    Provider(
        "google-vertex", "Google Vertex AI", GEMINI, "",
        ("GOOGLE_CLOUD_API_KEY",), "gemini-4-argon", "google", key_check="",
        shared_variables=("GOOGLE_APPLICATION_CREDENTIALS",), account_variables=GOOGLE_PROJECTS,
    ),
    Provider(
        "azure", "Azure OpenAI", RESPONSES, "",
        ("AZURE_OPENAI_API_KEY",), "gpt-6.2-sol", "azure", key_check="",
        shared_variables=_ENTRA, account_variables=("AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_RESOURCE_NAME"),
    ),
    Provider(
        "azure-foundry", "Microsoft Foundry", MESSAGES, "",
        ("ANTHROPIC_FOUNDRY_API_KEY",), "claude-opus-5-5", "anthropic", key_check="",
        shared_variables=_ENTRA,
        account_variables=("ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"),
    ),
)  # fmt: skip

BUILT_IN = (*VENDORS, *CLOUDS, *HOSTS)
VENDOR_IDS = frozenset(provider.id for provider in VENDORS)
CLOUD_IDS = frozenset(provider.id for provider in CLOUDS)
