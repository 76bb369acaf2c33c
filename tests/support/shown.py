"""What rows and entries look like as plain text, and short ways to write a conversation."""

from pi_cli.render.rows import text_of
from pi_core.ai.messages import AssistantMessage, Text, ToolResultMessage
from pi_core.session.tool_set import ToolSet
from pi_core.tools.toolbox import Toolbox


def lines(rows, width=0):
    return [text_of(row.segments(width)).rstrip() for row in rows]


def rows_of(entry, width, theme, unfolded=False):
    return [row for part in entry.parts(unfolded) for row in part.draw(width, theme)]


def reply(*blocks, stop="stop"):
    return AssistantMessage([Text(block) if isinstance(block, str) else block for block in blocks], stop)


def result(call, text, details=None, is_error=False):
    return ToolResultMessage(call.id, call.name, [Text(text)], is_error, details)


def describer(cwd):
    return ToolSet(Toolbox(), cwd).describe
