"""Models, sessions and commands in the protocol's JSON forms."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from pi_core.agent.messages import AgentMessage
from pi_core.ai.messages import AssistantMessage, Json, SystemMessage, ToolResultMessage, UserMessage
from pi_core.ai.model import Model
from pi_core.ai.price import Rates
from pi_core.ai.unicode import encode_json
from pi_core.log.entries import Entry, LabelEntry, MessageEntry, is_scene_setting, message_of
from pi_core.log.tree import EntryTree
from pi_core.session.session import Session
from pi_core.session.state import SlashCommand


def without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def model_form(model: Model) -> Json:
    price = model.price or Rates()
    return {
        "id": model.id,
        "name": model.display_name or model.id,
        "api": model.api,
        "provider": model.provider,
        "baseUrl": model.endpoint.base_url,
        "reasoning": bool(model.thinking_levels),
        "input": ["text", "image"] if model.takes_images else ["text"],
        "contextWindow": model.context_window,
        "maxTokens": model.max_tokens,
        "cost": {
            "input": price.input,
            "output": price.output,
            "cacheRead": price.cache_read,
            "cacheWrite": price.cache_write,
        },
    }


def command_form(command: SlashCommand) -> Json:
    file = command.file
    info = {
        "path": str(file.path) if file else "",
        "source": (file and file.package) or ("cli" if file and file.scope == "temporary" else "local"),
        "scope": file.scope if file and file.scope != "built-in" else "user",
        "origin": "package" if file and file.package else "top-level",
    }
    return {
        "name": command.name,
        "description": command.description,
        "source": command.source,
        "sourceInfo": info,
    }


def entry_form(entry: Entry) -> object:
    """Of a kind that pi does not know, only the place in the tree is read."""
    return {"type": "unknown", **msgspec.to_builtins(entry)} if type(entry) is Entry else entry


def tree_form(entries: Iterable[Entry]) -> msgspec.Raw:
    """Each entry is a level, so this is written without recursion."""
    children: defaultdict[str | None, list[Entry]] = defaultdict(list)
    labels: dict[str, Json] = {}
    for entry in entries:
        children[entry.parent_id].append(entry)
        if isinstance(entry, LabelEntry):
            labels[entry.target_id] = (
                {"label": entry.label, "labelTimestamp": entry.timestamp} if entry.label else {}
            )
    pieces = [b"["]
    levels = [iter(children[None])]
    while levels:
        if node := next(levels[-1], None):
            fields = encode_json({"entry": entry_form(node), **labels.get(node.id, {})})
            pieces += [b"," if pieces[-1] == b"]}" else b"", fields[:-1], b',"children":[']
            levels.append(iter(children[node.id]))
        else:
            levels.pop()
            pieces.append(b"]}" if levels else b"]")
    return msgspec.Raw(b"".join(pieces))


def current_messages(log: EntryTree) -> list[AgentMessage]:
    """Since the latest compaction, whose summary comes first."""
    messages = map(message_of, log.indexed_branch().current())
    return [each for each in messages if each and not is_scene_setting(each)]


def statistics(session: Session) -> Json:
    messages = [entry.message for entry in session.log.entries.values() if isinstance(entry, MessageEntry)]
    counts, usage, model = Counter(map(type, messages)), session.totals.usage, session.state.model
    used = session.context_tokens
    fields = {
        "sessionFile": session.log.path and str(session.log.path),
        "sessionId": session.id,
        "userMessages": counts[UserMessage],
        "assistantMessages": counts[AssistantMessage],
        "toolCalls": sum(len(each.calls) for each in messages if isinstance(each, AssistantMessage)),
        "toolResults": counts[ToolResultMessage],
        "totalMessages": len(messages) - counts[SystemMessage],
        "tokens": {
            "input": usage.input,
            "output": usage.output,
            "cacheRead": usage.cache_read,
            "cacheWrite": usage.cache_write,
            "total": session.totals.tokens,
        },
        "cost": session.totals.cost,
        "contextUsage": model
        and {
            "tokens": used,
            "contextWindow": model.context_window,
            "percent": 100 * used / model.context_window,
        },
    }
    return without_nulls(fields)
