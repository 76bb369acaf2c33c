"""Messages that pi keeps in their own form, and that the model reads as the user's."""

from typing import Any

from msgspec import field, to_builtins

from pi_core.ai.messages import Content, Message, Record, UserMessage, now_ms, read_as

INSTRUCTIONS_NOTE = "instructions"


class InjectionDetails(Record):
    """The `details` of a note that a turn hook added."""

    rules: list[str] = field(default_factory=list)  # the stream rules that fired
    cut: bool = False  # pi cut the reply before the note, and asked again
    files: list[str] = field(default_factory=list)  # the instructions that the note holds


class CustomMessage(Record, tag_field="role", tag="custom"):
    """Context that pi or an extension added. `display` says whether the user sees it."""

    custom_type: str
    content: str | list[Content]
    display: bool
    details: Any = None
    timestamp: int = field(default_factory=now_ms)

    @classmethod
    def injected(cls, kind: str, text: str, details: InjectionDetails) -> "CustomMessage":
        return cls(kind, text, display=False, details=to_builtins(details))

    @property
    def injection(self) -> InjectionDetails:
        return read_as(self.details, InjectionDetails) or InjectionDetails()


class ShellMessage(Record, tag_field="role", tag="bashExecution"):
    """A command that the user ran with `!`, or with `!!` to keep it from the model."""

    command: str
    output: str
    cancelled: bool
    truncated: bool
    exit_code: int | None = None
    exclude_from_context: bool = False
    full_output_path: str | None = None
    job: int | None = None  # its id, if it ran on in the background
    timestamp: int = field(default_factory=now_ms)


class CompactionSummary(Record, tag_field="role", tag="compactionSummary"):
    summary: str
    tokens_before: int = 0
    timestamp: int = field(default_factory=now_ms)


class BranchSummary(Record, tag_field="role", tag="branchSummary"):
    summary: str
    timestamp: int = field(default_factory=now_ms)


AgentMessage = Message | CustomMessage | ShellMessage | CompactionSummary | BranchSummary


def for_model(message: AgentMessage) -> Message | None:
    content: str | list[Content]
    match message:
        case CustomMessage():
            content = message.content
        case ShellMessage(exclude_from_context=True):
            return None
        case ShellMessage():
            ending = "" if message.exit_code is None else f" and it exited with {message.exit_code}"
            ending = " and stopped it" if message.cancelled else ending
            content = f"I ran `{message.command}`{ending}:\n<output>\n{message.output}\n</output>"
        case CompactionSummary():
            content = (
                f"This summary replaces our earlier conversation:\n<summary>\n{message.summary}\n</summary>"
            )
        case BranchSummary():
            content = f"We tried another path and came back:\n<summary>\n{message.summary}\n</summary>"
        case _:
            return message
    return UserMessage(content, message.timestamp)
