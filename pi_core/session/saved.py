"""A saved conversation, read for showing. It loads no configuration and runs no extension."""

from pathlib import Path

from msgspec import Struct

from pi_core.agent.description import Describe
from pi_core.agent.messages import AgentMessage
from pi_core.log.conversation import Conversation
from pi_core.log.file import SessionLog
from pi_core.session.tool_set import ToolSet
from pi_core.tools.toolbox import Toolbox


class SavedConversation(Struct):
    name: str | None
    messages: list[AgentMessage]
    describe: Describe


def read_conversation(path: Path, cwd: Path) -> SavedConversation:
    conversation = Conversation(SessionLog.fork(path, cwd, None))
    return SavedConversation(conversation.name, conversation.messages(), ToolSet(Toolbox(), cwd).describe)
