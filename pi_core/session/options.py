"""How to open a session. The command line's options map onto these."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from pi_core.agent.tool import Tool
from pi_core.ai.messages import Json
from pi_core.ai.model import Model
from pi_core.ai.options import ThinkingLevel
from pi_core.config.modes import Mode
from pi_core.mcp.settings import McpServerSettings

Skippable = Literal["extensions", "skills", "prompts", "themes", "instructions", "mcp", "project"]


class SessionOptions(Struct, kw_only=True):
    cwd: Path = field(default_factory=Path.cwd)

    model: str | Model | None = None  # "[provider/]id[:thinking]"; default: the session's, else the settings'
    provider: str | None = None  # the only one in which to look for `model`
    thinking: ThinkingLevel | None = None
    api_key: str | None = None  # for the provider of `model`; it is never saved
    api_keys: Mapping[str, str] = field(default_factory=dict)  # likewise, by provider

    resume: bool = False  # continue this folder's latest session, if there is one
    session: str | Path | None = None  # continue this path, id or name; a new `.jsonl` path starts one there
    session_id: str | None = None  # continue the session with exactly this id, or give it to a new one
    fork: bool = False  # continue in a copy
    parent_session: Path | None = None  # recorded in a new session's header
    name: str | None = None
    save: bool = True
    session_dir: Path | None = None

    tools: Sequence[str] | None = None  # names or patterns to offer, or only `+name` and `-name`
    exclude_tools: Sequence[str] = ()
    extra_tools: Sequence[Tool[Any]] = ()
    mcp_servers: Mapping[str, McpServerSettings] = field(default_factory=dict)  # beside those of mcp.json

    permissions: Mode | None = None
    allow: Sequence[str] = ()  # permission rules, beside those of the settings
    add_dirs: Sequence[Path] = ()  # folders that count as part of the project
    trust: bool = False  # load the project's own pi files without asking

    system_prompt: str | None = None
    append_system_prompt: str | None = None
    extensions: Sequence[str | Path] = ()  # files, folders or packages
    skills: Sequence[str | Path] = ()
    templates: Sequence[str | Path] = ()
    themes: Sequence[str | Path] = ()
    skip: Collection[Skippable] = ()  # what is not looked for; the four lists above load all the same
    settings: Json = field(default_factory=dict)  # laid over those of the files
    flags: Mapping[str, str | bool] = field(default_factory=dict)  # for extensions

    # Each is for one prompt.
    max_turns: int | None = None
    max_cost: float | None = None  # US dollars
    max_seconds: float | None = None
    output_schema: Json | None = None  # the final answer must be JSON that fits it
    check: str | None = None  # a command that must pass; by default the setting's, and "" is none
    tries: int = 1  # fresh starts in all, while the check fails
    shares_limits: bool = False  # cost and time count from the session's opening, over all its prompts
