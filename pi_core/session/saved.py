"""What can be learnt without opening a session: the saved conversations, and the extensions' flags."""

from pathlib import Path

from msgspec import Struct

from pi_core.agent.description import Describe
from pi_core.agent.messages import AgentMessage
from pi_core.extensions.api import Flag
from pi_core.log.conversation import Conversation
from pi_core.log.file import SessionLog
from pi_core.session.configuration import Configuration
from pi_core.session.options import SessionOptions
from pi_core.session.setup import load_extensions
from pi_core.session.surroundings import Surroundings
from pi_core.session.tool_set import ToolSet
from pi_core.tools.toolbox import Toolbox


class SavedConversation(Struct):
    name: str | None
    messages: list[AgentMessage]
    describe: Describe


def read_conversation(path: Path, cwd: Path) -> SavedConversation:
    conversation = Conversation(SessionLog.fork(path, cwd, None))
    return SavedConversation(conversation.name, conversation.messages(), ToolSet(Toolbox(), cwd).describe)


def sessions_folder(options: SessionOptions) -> Path:
    """Where the options, the environment and the settings say that sessions are kept."""
    return Configuration(options).sessions_folder


def extension_flags(options: SessionOptions) -> list[Flag]:
    """It runs each extension's `setup`, and none of its hooks."""
    files, conversation = (
        Configuration(options).resource_files(),
        Conversation(SessionLog.create(options.cwd, None)),
    )
    return load_extensions(options, files, conversation, Surroundings(None), []).flags
