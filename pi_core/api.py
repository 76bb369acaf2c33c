"""The public names of `pi_core`."""

from pi_core.agent import events
from pi_core.agent.loop import Outcome
from pi_core.agent.tool import Tool, ToolContext, ToolError, ToolResult
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import (
    AssistantMessage,
    Image,
    SystemMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    Usage,
    UserMessage,
)
from pi_core.ai.model import Model, Price
from pi_core.ai.reply import Reply
from pi_core.ai.request import Context, Options, Request
from pi_core.ai.scripted import Script, call
from pi_core.ai.stream import stream
from pi_core.errors import ConfigError
from pi_core.extensions.api import Extension
from pi_core.extensions.function_tool import FunctionTool
from pi_core.models.registry import Registry
from pi_core.safety.approval import Answer, Approval
from pi_core.session.open import open_session
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session

__all__ = [
    "Answer",
    "Approval",
    "AssistantMessage",
    "ConfigError",
    "Context",
    "Extension",
    "FunctionTool",
    "Image",
    "Model",
    "Options",
    "Outcome",
    "Price",
    "ProviderError",
    "Registry",
    "Reply",
    "Request",
    "Script",
    "Session",
    "SessionOptions",
    "SystemMessage",
    "Text",
    "Thinking",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolResultMessage",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "call",
    "events",
    "open_session",
    "stream",
]
