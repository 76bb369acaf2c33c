"""What a request may hold when a ChatGPT plan pays for it."""

from pi_core.ai.messages import Json

_REFUSED_FIELDS = """
    background conversation max_output_tokens max_tool_calls metadata moderation multi_agent prompt
    prompt_cache_options prompt_cache_retention safety_identifier temperature top_logprobs top_p
    truncation user
"""


def fit_to_plan(body: Json) -> Json:
    """There is no system role, and functions go in an input item."""
    leading = [
        item | {"role": "developer"} if item.get("role") == "system" else item
        for item in body.get("input", ())
    ]
    if body.get("tools"):
        leading.append({"type": "additional_tools", "role": "developer", "tools": body["tools"]})
    left_out = {*_REFUSED_FIELDS.split(), "tools"}
    return {name: value for name, value in body.items() if name not in left_out} | {"input": leading}
