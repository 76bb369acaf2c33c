"""Everything that a session loads from the user's and the project's files."""

from typing import Any

from pi_core.agent.event_bus import EventBus
from pi_core.agent.tool import Tool
from pi_core.config.resources import Resources, config_folders
from pi_core.config.settings import load_settings
from pi_core.extensions.api import Host
from pi_core.extensions.loader import Extensions
from pi_core.log.conversation import Conversation
from pi_core.mcp.servers import McpServers
from pi_core.mcp.settings import read_servers
from pi_core.models.registry import Registry
from pi_core.safety.permission_state import PermissionConfig
from pi_core.safety.trust import Distrust, distrust
from pi_core.session.options import SessionOptions
from pi_core.session.state import SlashCommand
from pi_core.session.tool_set import close_tools
from pi_core.turn_hooks.stream_rules.rules import load_rules


class Setup:
    """Raises `ConfigError` for broken settings or models. Other broken files become `warnings`."""

    def __init__(self, options: SessionOptions, conversation: Conversation, bus: EventBus) -> None:
        awaiting = Distrust([], False) if options.trust else distrust(options.cwd)
        self.untrusted = awaiting.files
        self.folders = config_folders(options.cwd, trusted=not awaiting.covers_settings)
        self.resources = Resources(options.cwd, trusted=not self.untrusted)
        self.settings = load_settings(self.folders)
        self.permissions = PermissionConfig.parse(self.settings.permissions, options.allow)
        self.registry = Registry()
        self.warnings = self.resources.warnings
        self.rules = load_rules(self.resources.folders, self.warnings)
        servers = read_servers([folder / "mcp.json" for folder in self.folders], self.warnings)
        self.mcp = McpServers({**servers, **options.mcp_servers}, options.cwd, bus)
        host = Host(options.cwd, bus.notify, conversation.store, conversation.stored)
        self.extensions = Extensions(self.folders, options.extensions, host, self.warnings)
        for model in self.extensions.models:
            self.registry.add(model)

    @property
    def tools(self) -> list[Tool[Any]]:
        return self.extensions.tools + self.mcp.tools

    def commands(self) -> list[SlashCommand]:
        """An extension's command wins over a template of the same name."""
        prompts = {name: SlashCommand(name, text) for name, text in self.resources.commands().items()}
        code = {name: SlashCommand(name, text, True) for name, text in self.extensions.commands().items()}
        return list((prompts | code).values())

    async def close(self, bus: EventBus) -> None:
        tools, self.extensions.tools = self.extensions.tools, []
        await close_tools(tools, bus)
        await self.mcp.close()
