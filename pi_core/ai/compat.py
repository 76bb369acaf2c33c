"""The differences between hosts that speak one API."""

from pi_core.ai.messages import Json, Record


class Compat(Record):
    """How a host differs from the plainest form of its API. docs/models.md and servers.md explain each."""

    supports_developer_role: bool = False
    supports_mid_convo_system_messages: bool = False
    supports_mid_convo_effort: bool = False
    supports_long_cache_retention: bool = False
    supports_explicit_prompt_cache_mode: bool = False
    prompt_cache_key_mode: str = "auto"
    cache_control_format: str = ""
    send_session_affinity_headers: bool = False
    session_affinity_format: str = "openai"
    supports_finish_reason: bool = True
    end_marker_finishes_reply: bool = False
    max_images: int | None = None
    max_tools: int | None = None
    omitted_tools: tuple[str, ...] = ()
    omitted_fields: tuple[str, ...] = ()
    requires_plain_tool_schemas: bool = False
    # Anthropic Messages
    supports_cache_control: bool = True
    supports_eager_tool_input_streaming: bool = True
    supports_thinking_binding: bool = False
    supports_mid_convo_tool_changes: bool = False
    force_adaptive_thinking: bool = False
    # Responses
    supports_max_output_tokens: bool = True
    supports_additional_tools: bool = False
    # Chat Completions
    max_tokens_field: str = "max_tokens"
    thinking_format: str = "openai"
    chat_template_kwargs: Json | None = None
    supports_reasoning_effort: bool = True
    supports_reasoning_replay: bool = True
    supports_usage_in_streaming: bool = True
    supports_system_role: bool = True
    supports_tools: bool = True
    requires_null_for_empty_content: bool = False
    requires_thought_signatures: bool = False
    requires_tool_result_name: bool = False
    requires_alternating_roles: bool = False
    requires_assistant_after_tool_result: bool = False
    requires_reasoning_content_on_assistant_messages: bool = False
    requires_short_call_ids: bool = False
    open_router_routing: Json | None = None
    # Gemini
    requires_tool_call_id: bool = True
