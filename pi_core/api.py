"""The public names of `pi_core`."""

import pi_core.events as events
from pi_core.agent.access import Access, Fetches, Opaque, Reads, Runs, Writes
from pi_core.agent.description import CallDescription, CallKind
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.messages import AgentMessage, BranchSummary, CompactionSummary, CustomMessage, ShellMessage
from pi_core.agent.receipt import Receipt
from pi_core.agent.result import ChangeDetails, CommandDetails, HaltDetails, ToolResult
from pi_core.agent.tool import Arguments, EarlyCheck, Tool, ToolContext, ToolError
from pi_core.agent.verdicts import Outcome
from pi_core.ai.compat import Compat
from pi_core.ai.endpoint import ApiKey, Auth, Endpoint, Headers, HttpRequest
from pi_core.ai.errors import ErrorKind, ProviderError
from pi_core.ai.events import BlockDelta, BlockEnd, BlockStart, Done, Failed, Start, StreamEvent
from pi_core.ai.messages import (
    AssistantMessage,
    Block,
    Content,
    Cost,
    Image,
    Json,
    Message,
    Record,
    SystemMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    Usage,
    UserMessage,
    text_of,
)
from pi_core.ai.model import Adapter, Model, Request
from pi_core.ai.options import Context, Options, ThinkingLevel
from pi_core.ai.price import Price
from pi_core.ai.providers.custom import post
from pi_core.ai.reply import Reply
from pi_core.ai.scripted import Script, call
from pi_core.ai.stream import ReplyStream, stream
from pi_core.config.modes import Mode
from pi_core.dialogs import Inquiry
from pi_core.errors import ConfigError, PiError, PromptTooLongError, Remedy, UndoError, UsageError
from pi_core.extensions.api import ExtensionApi
from pi_core.extensions.function_tool import FunctionTool
from pi_core.log.editing import ContextItem
from pi_core.log.entries import Entry, MessageEntry
from pi_core.log.store import SessionInfo, list_sessions
from pi_core.log.totals import Totals
from pi_core.mcp.servers import McpServerStatus
from pi_core.mcp.settings import McpServerSettings
from pi_core.models.key_file import SavedKey
from pi_core.models.registry import ProviderStatus, Registry
from pi_core.oauth.prompt import SignInError, SignInPrompt
from pi_core.safety.approval import Answer, Approval, Choice, Grant
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session, open_session
from pi_core.session.state import JobStatus, SessionState, SlashCommand
from pi_core.undo.plan import RestorePlan

Extension = ExtensionApi[Session]

__all__ = [
    "Access",
    "Adapter",
    "AgentMessage",
    "Answer",
    "ApiKey",
    "Approval",
    "Arguments",
    "AssistantMessage",
    "Auth",
    "Block",
    "BlockDelta",
    "BlockEnd",
    "BlockStart",
    "BranchSummary",
    "CallDescription",
    "CallKind",
    "ChangeDetails",
    "Choice",
    "CommandDetails",
    "CompactionSummary",
    "Compat",
    "ConfigError",
    "Content",
    "Context",
    "ContextItem",
    "Cost",
    "CustomMessage",
    "Done",
    "EarlyCheck",
    "Endpoint",
    "Entry",
    "ErrorKind",
    "Extension",
    "Failed",
    "Fetches",
    "FunctionTool",
    "Grant",
    "HaltDetails",
    "Headers",
    "HttpRequest",
    "Image",
    "Inquiry",
    "Interrupt",
    "Interrupted",
    "JobStatus",
    "Json",
    "McpServerSettings",
    "McpServerStatus",
    "Message",
    "MessageEntry",
    "Mode",
    "Model",
    "Opaque",
    "Options",
    "Outcome",
    "PiError",
    "Price",
    "PromptTooLongError",
    "ProviderError",
    "ProviderStatus",
    "Reads",
    "Receipt",
    "Record",
    "Registry",
    "Remedy",
    "Reply",
    "ReplyStream",
    "Request",
    "RestorePlan",
    "Runs",
    "SavedKey",
    "Script",
    "Session",
    "SessionInfo",
    "SessionOptions",
    "SessionState",
    "ShellMessage",
    "SignInError",
    "SignInPrompt",
    "SlashCommand",
    "Start",
    "StreamEvent",
    "SystemMessage",
    "Text",
    "Thinking",
    "ThinkingLevel",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolResultMessage",
    "ToolSpec",
    "Totals",
    "UndoError",
    "Usage",
    "UsageError",
    "UserMessage",
    "Writes",
    "call",
    "events",
    "list_sessions",
    "open_session",
    "post",
    "stream",
    "text_of",
]
