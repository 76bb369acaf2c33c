"""How to open a session. The command line's options map onto these."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from pi_core.agent.tool import Tool
from pi_core.ai.model import Model
from pi_core.ai.options import ThinkingLevel
from pi_core.config.modes import Mode
from pi_core.mcp.settings import McpServerSettings


class SessionOptions(Struct, kw_only=True):
    cwd: Path = field(default_factory=Path.cwd)
    model: str | Model | None = None  # "[provider/]id[:thinking]"; default: the session's, else the settings'
    thinking: ThinkingLevel | None = None
    resume: bool = False  # continue this folder's latest session, if there is one
    session: str | Path | None = None  # continue this path, id or name
    fork: bool = False  # continue in a copy
    save: bool = True
    tools: Sequence[str] | None = None  # the names to offer; default: all
    extra_tools: Sequence[Tool[Any]] = ()
    permissions: Mode | None = None
    allow: Sequence[str] = ()  # permission rules, beside those of the settings
    add_dirs: Sequence[Path] = ()  # folders that count as part of the project
    trust: bool = False  # load the project's own pi files without asking
    system_prompt: str | None = None
    append_system_prompt: str | None = None
    extensions: Sequence[Path] = ()
    mcp_servers: Mapping[str, McpServerSettings] = field(default_factory=dict)  # beside those of mcp.json
    max_turns: int | None = None  # for each prompt
    max_cost: float | None = None  # US dollars, for each prompt
