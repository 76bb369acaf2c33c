"""The table of symptoms and remedies. Every row that matches is tried, from the top."""

import re
from collections.abc import Iterator

from msgspec import Struct

from pi_core.ai.errors import BLOCKED, NO_FINISH_REASON, ErrorKind, ProviderError
from pi_core.ai.messages import ToolResultMessage
from pi_core.turn_hooks.adaptation import fields, limits
from pi_core.turn_hooks.adaptation.memory import DAY, WEEK, Adaptation
from pi_core.turn_hooks.adaptation.refusal import Change, Cure, RefusedRequest

_CHAT = "openai-completions"
# Local servers report a fault of the request as their own, and gateways as one of their provider's.
_STATUSES_OF_HIDDEN_REFUSALS = (None, 400, 404, 422, 500, 501, 502)
# The server or the model has slipped, whatever part of the request the text goes on to name.
_ACCIDENT = (
    r"crash|deadline|timed?.?out|unavailable|overloaded|bad gateway|connection (reset|refused|closed)"
    r"|out of memory|unexpected (error|exception)|\b(key|index|attribute)error"
    r"|(parse|parsing) (the )?tool.call"
)
_ANY: tuple[ErrorKind, ...] = ("invalid", "transient", "overflow", "quota")


class Symptom(Struct, frozen=True):
    cause: str  # completes "its server …"
    signs: tuple[str, ...]  # patterns, all of which are in the error's wording
    cure: Cure
    fix: str = ""  # what the user can do if the cure fails; `{model}` is the model's name
    kinds: tuple[ErrorKind, ...] = ("invalid", "transient")
    unless: str = "(?!)"

    def matches(self, error: ProviderError, text: str) -> bool:
        if error.kind == "transient" and error.status not in _STATUSES_OF_HIDDEN_REFUSALS:
            return False
        if error.may_be_accident and re.search(_ACCIDENT, text):
            return False
        has_signs = error.kind in self.kinds and all(re.search(sign, text) for sign in self.signs)
        return has_signs and not re.search(self.unless, text)


def _flag(setting: str, value: bool, effect: str, api: str | None = _CHAT, lifetime: int = WEEK) -> Cure:
    def cure(refused: RefusedRequest) -> Iterator[Change]:
        if api in (None, refused.model.api):
            yield Adaptation(setting, value, effect, lifetime)

    return cure


def _set(setting: str) -> str:
    return f"Set {setting} for {{model}} in models.json."


def _by_flag(
    cause: str, signs: tuple[str, ...], setting: str, value: bool, effect: str, api: str | None = _CHAT
) -> Symptom:
    """A symptom that one `compat` flag cures."""
    fix = f"The flag for this is compat.{setting} of {{model}}, in models.json."
    return Symptom(cause, signs, _flag(setting, value, effect, api), fix)


_MIDWAY_SYSTEM = _by_flag(
    "takes a system message only at the start",
    (r"system.{0,40}(message|role)|role\W{1,3}system",
     r"beginning|first|start|only one|single|multiple|after role|unexpected role|position"),
    "supportsMidConvoSystemMessages", False, "sends one system message", None,
)  # fmt: skip
_NO_SYSTEM = _by_flag(
    "takes no system message",
    (r"system (role|messages?|prompts?|instructions?)\W? (is |are )?(not |un)|developer instruction is not"
     r"|(not|n't) support\w* (the )?.?system|only user and assistant roles",),
    "supportsSystemRole", False, "sends its instructions as a user's message",
)  # fmt: skip
_USER_AFTER_TOOL = _by_flag(
    "takes no user message right after a tool result", (r"user\W{0,2} (\w+ )?after (role |a )?\W?tool",),
    "requiresAssistantAfterToolResult", True, "puts a short reply after tool results",
)  # fmt: skip
_ONE_USER_MESSAGE = _flag("requiresAlternatingRoles", True, "joins its notes to your messages")
_PROMPT_TOOLS = _flag("supportsTools", False, "describes the tools in the prompt", lifetime=DAY)


def _alternate_roles(refused: RefusedRequest) -> Iterator[Change]:
    yield from _ONE_USER_MESSAGE(refused)
    yield from _MIDWAY_SYSTEM.cure(refused)
    has_results = any(isinstance(message, ToolResultMessage) for message in refused.messages)
    if has_results:
        yield from _USER_AFTER_TOOL.cure(refused)
        yield from _PROMPT_TOOLS(refused)  # the template knows no role for results
    yield from _NO_SYSTEM.cure(refused)


_OUTPUT = (
    r"max_?(completion_|output_?|new_)?tokens|(completion|output) tokens?|num_predict|max_gen_len"
    r"|max(imum)? tokens (you requested|value)"
)
_TOO_HIGH = (
    r"too (large|high|big)|exceed|at most|less than|greater than|range|between|above max|<=|> ?\d|limited to"
    r"|maximum (value|allowed|of|is)|\[\d+, ?\d+\]"
)
_TOO_MANY = r"too (many|much|long)|max|most|limit|exceed|only|up to|more than"
_UNKNOWN = (
    r"un(supported|recognized|recognised|known|expected)|not (\w+ )?(supported|permitted|allowed|recognized)"
    r"|(not|n't) support|extra.(inputs|fields|forbidden|arguments|param)|additional propert|extraneous"
    r"|cannot find field|invalid (\w+ )?(param|field|argument|key)|deprecated|must be (verified|one of)"
    r"|only (allowed|supported|be set)|no such field"
)
_IMAGE = r"image|(?<![\w-])vision|multi-?modal|mmproj"  # not in a model's name
_BYTES = r"request_too_large|body|payload|entity|bytes|\(413\)(?!(?s:.*)tokens)"
_FEWER_TOOLS = "Turn off an MCP server or an extension, or choose fewer tools."

SYMPTOMS = (
    # Sizes
    Symptom(
        "has too little credit for the output limit", (r"can only afford \d",), limits.stay_within_credit,
        "Add credit, or lower maxTokens for {model} in models.json.", ("quota",),
    ),
    Symptom(
        "limits the tokens of one request on this plan", (r"request too large.{0,300}tokens per min",),
        limits.stay_within_plan,
        "One request is larger than the plan's tokens for a minute. Raise the plan, or choose another model.",
        ("quota",),
    ),
    Symptom(
        "refused the number of images",
        (r"too (many|much) (images|media)|(\d|one|single) image|number of (input )?image"
         r"|images? (count|limit)|image.{0,20} per (request|prompt)", _TOO_MANY),
        limits.send_fewer_images, _set("compat.maxImages"), _ANY, unless=r"dimension|pixels|\bmb\b|bytes",
    ),
    Symptom(
        "refused the number of tools",
        (r"too many (tools|functions)|number of (tools|functions)|\d (tools|function)|max\w* tools"
         r"|tools\W.{0,60}(too long|max\w* (number of )?items|at most \d+ items)|tools? (count|limit)",
         _TOO_MANY),
        limits.send_fewer_tools, _FEWER_TOOLS, _ANY, unless=r"tools[.\[]\d+\W+(function|custom|name)\b",
    ),
    Symptom(
        "refused the output limit", (_OUTPUT, _TOO_HIGH), limits.lower_output_limit,
        _set("a lower maxTokens"), _ANY,
        unless=r"input.(tokens|length)|inputs`|prompt|in the messages|per min|budget_tokens|afford",
    ),
    Symptom("refused the size of the request", (_BYTES,), limits.remove_oldest_images, kinds=("overflow",)),
    Symptom(
        "has a smaller window than pi assumed", (), limits.narrow_window, kinds=("overflow",), unless=_BYTES
    ),
    # Images
    Symptom(
        "takes no images",
        (rf"(not|n't|no endpoints found that) (support|accept|have)\w* .{{0,20}}({_IMAGE})"
         rf"|({_IMAGE})\w*\W?( input| content| messages?| type)?s? (is |are )?(not |only |un)supported"
         r"|not a (multi-?modal|vision|vlm)|unknown variant .image|required for image input|mmproj|text-only"
         r"|content\W{0,2} must be a string",),
        limits.send_no_images, _set('"input": ["text"]'), unless=r"format|mime|media.type|animated|dimension",
    ),
    Symptom(
        "refused an image", (rf"{_IMAGE}|media.type|mime.?type|inline_?data",), limits.remove_suspect_images,
        kinds=("invalid", "transient", "overflow"),
    ),
    # Roles and their order
    _by_flag(
        "does not know the developer role",
        (r"developer|(unexpected|unknown|invalid) (message )?role", r"role|variant"),
        "supportsDeveloperRole", False, "uses the system role", None,
    ),
    _MIDWAY_SYSTEM,
    _NO_SYSTEM,
    _USER_AFTER_TOOL,
    Symptom(
        "needs the roles to alternate", (r"alternat(e|ing)\b|(successive|consecutive) (user|assist|mess)",),
        _alternate_roles, "Give the server a chat template that knows tools, or choose another model.",
    ),
    # Tools
    Symptom(
        "has no tool calling",
        (r"(not|n't|no endpoints found that) support\w* (tool|function)|enable-auto-tool-choice|--jinja"
         r"|(tools?|tool.(use|call\w*)|function.call\w*)\W? (is |are )?(\w+ )?(not |un)(supported|enabled)"
         r"|(supplied|parameter|argument): \W?tools\b(?![.\[])",),
        _PROMPT_TOOLS,
        "Turn on the server's tool parsing (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice), "
        "or choose a model that is trained for tools.",
    ),
    _by_flag(
        "needs call ids of nine characters", (r"call.?id", r"length of 9|9 char|length 9"),
        "requiresShortCallIds", True, "shortens them",
    ),
    _by_flag(
        "needs the tool's name on its result",
        (r"function_?response\.name|tool.{0,60}\bname\W.{0,20}(required|missing|empty)"
         r"|missing.{0,30}messages\[\d+\]\.name",),
        "requiresToolResultName", True, "sends it",
    ),
    _by_flag(
        "needs a signature on every call", (r"thought.?signature", r"missing|required"),
        "requiresThoughtSignatures", True, "marks the calls that have none",
    ),
    _by_flag(
        "needs reasoning_content on every reply", (r"reasoning_content", r"missing|required|passed back"),
        "requiresReasoningContentOnAssistantMessages", True, "sends it",
    ),
    _by_flag(
        "takes no empty text",
        (r"(content|\btext).{0,60}(non-?empty|(not|n't) be (empty|blank)|is (empty|blank)|at least 1 char)",),
        "requiresNullForEmptyContent", True, "sends null in its place",
    ),
    # Thinking
    Symptom(
        "cannot turn thinking off",
        (r"(reasoning|thinking).{0,60}(is mandatory|cannot be disabled)|only works in thinking mode"
         r"|thinking\.type\.disabled",),
        fields.always_think, _set("thinkingLevelMap"),
    ),
    Symptom(
        "takes thinking in another form", (r"thinking", r"adaptive|type\.enabled"),
        fields.switch_thinking_form, _set("compat.forceAdaptiveThinking"),
    ),
    Symptom(
        "offers no thinking",
        (r"(not|n't) support (thinking|reasoning)\b|(thinking|reasoning) is not (supported|enabled)",),
        fields.never_ask_to_think, _set('"reasoning": false'),
    ),
    Symptom(
        "refused the thinking level",
        (r"effort|thinking.?level|think value", r"value|one of|should be|expected|invalid \w* ?effort|level"),
        fields.hide_refused_level, _set("thinkingLevelMap"), unless=r"unsupported.parameter|extra.inputs",
    ),
    # Fields and schemas
    Symptom(
        "has another name for the output limit", (r"max_completion_tokens", _UNKNOWN),
        fields.switch_limit_field, _set("compat.maxTokensField"),
    ),
    _by_flag(
        "does not know a beta feature", (r"anthropic.beta|beta flag",),
        "supportsThinkingBinding", False, "does not ask for it", None,
    ),
    _by_flag(
        "takes no tools in the middle of a conversation",
        (r"anthropic.beta|beta flag|defer_loading|tool_(addition|removal)",),
        "supportsMidConvoToolChanges", False, "lists them all at the start", None,
    ),
    _by_flag(
        "takes no tools in the middle of a conversation", (r"additional_tools",),
        "supportsAdditionalTools", False, "lists them all at the start", None,
    ),
    _by_flag(
        "takes no change of effort in the middle of a conversation",
        (r"anthropic.beta|beta flag|configuration_update|messages\W\d+\W+output_config",),
        "supportsMidConvoEffort", False, "sets it for the whole request", None,
    ),
    _by_flag(
        "does not take reasoning back", (r"messages[.\[/', ]+\d.{0,80}[.'\"`/]reasoning\b", _UNKNOWN),
        "supportsReasoningReplay", False, "leaves it out",
    ),
    _by_flag(
        "takes only simple tool schemas",
        (r"(unknown name|proto field).{0,200}(declarations|parameters)|schema conversion|(parse|compile) gram"
         r"|(unsupported|unrecognized) (json )?schema|schema (keyword|feature)|resolving (schema )?ref",),
        "requiresPlainToolSchemas", True, "sends only their types and descriptions", None,
    ),
    Symptom("refused a field", (_UNKNOWN,), fields.omit_named_field),
    Symptom(
        "refused a tool's schema", (r"\btools?\b|function", r"schema|parameters|declarations|properties"),
        limits.omit_named_tool, _FEWER_TOOLS, unless=r"failed to call|did not match schema|tool_use_failed",
    ),
    # The end of a reply
    Symptom(
        "sends no finish reason", (re.escape(NO_FINISH_REASON.lower()),),
        _flag("endMarkerFinishesReply", True, "takes the end of the stream for one", None),
        'If it never sends one, set "supportsFinishReason": false in the compat of {model} in models.json.',
    ),
    # With no reason given, the images that are new in this request are the likeliest one.
    Symptom(
        "refused a request with a new image", (r"\((400|415|422)\)",), limits.remove_new_images,
        kinds=("invalid",), unless=BLOCKED,
    ),
)  # fmt: skip


def symptoms_of(error: ProviderError, text: str) -> list[Symptom]:
    """`text` is the error's wording."""
    return [symptom for symptom in SYMPTOMS if symptom.matches(error, text)]
