"""Everything that a session loads from the user's and the project's files."""

from functools import cached_property
from pathlib import Path
from typing import Any

from pi_core.agent.event_bus import EventBus
from pi_core.agent.tool import Tool
from pi_core.config.discovery import code_places
from pi_core.config.resource_files import Kind, ResourceFile
from pi_core.config.resources import Resources
from pi_core.config.settings import Settings
from pi_core.config.shell import files_of_shell, shell_program
from pi_core.config.unused_settings import remarks_on
from pi_core.extensions.api import Host
from pi_core.extensions.loader import Extensions
from pi_core.log.conversation import Conversation
from pi_core.mcp.servers import McpServers
from pi_core.models.registry import Registry
from pi_core.session.configuration import Configuration
from pi_core.session.options import SessionOptions
from pi_core.session.state import Loaded, SlashCommand
from pi_core.session.surroundings import Surroundings
from pi_core.session.tool_set import close_tools
from pi_core.turn_hooks.stream_rules.rules import load_rules


def load_extensions(
    options: SessionOptions,
    files: list[ResourceFile],
    conversation: Conversation,
    around: Surroundings,
    warnings: list[str],
) -> Extensions:
    host = Host(
        options.cwd,
        around.facade,
        around.bus,
        around.dialogs,
        options.flags,
        conversation.store,
        conversation.stored,
    )
    return Extensions(_paths(files, "extensions"), "extensions" not in options.skip, host, warnings)


def _paths(files: list[ResourceFile], kind: Kind) -> list[Path]:
    return [file.path for file in files if file.kind == kind]


class Setup:
    """Raises `ConfigError` for broken models or options. Other broken files become `warnings`."""

    def __init__(
        self,
        options: SessionOptions,
        configuration: Configuration,
        conversation: Conversation,
        around: Surroundings,
    ) -> None:
        self.configuration = configuration
        self.warnings = warnings = configuration.warnings
        self.registry = Registry(options.api_keys)
        self._files = files = configuration.resource_files()
        self.resources = Resources(
            files, configuration.instructions(), configuration.own_files, warnings.append
        )
        self.rules = load_rules(_paths(files, "rules"), warnings)
        self.shell_program = shell_program(self.settings, options.cwd, warnings.append)
        servers, denied = configuration.server_files(), configuration.permissions.deny
        self.mcp = McpServers(
            servers, options.mcp_servers, options.cwd, around.bus, lambda: self.registry.keyring, denied
        )
        warnings += self.mcp.warnings
        self.extensions = load_extensions(options, files, conversation, around, warnings)
        for model in self.extensions.models:
            self.registry.add(model)
        for number, file in enumerate(configuration.settings_files):
            warnings += remarks_on(file, is_users=number == 0)
        templates = self.resources.templates.values()
        self.loaded = Loaded(
            instructions=self.resources.instruction_files,
            skills=list(self.resources.skills),
            templates=[each.name for each in templates if each.file.scope != "built-in"],
            rules=[rule.name for rule in self.rules],
            extensions=[extension.name for extension in self.extensions.loaded],
            themes=_paths(files, "themes"),
        )

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def tools(self) -> list[Tool[Any]]:
        return self.extensions.tools + self.mcp.tools

    def code_places(self) -> list[str]:
        return code_places(self.configuration.settings_files[0], self._files)

    def readable_paths(self) -> list[str]:
        """What the model and its commands must be able to read, wherever it lies."""
        skills = [path for skill in self.resources.skills.values() for path in skill.places]
        return skills + files_of_shell(self.shell_program, self.settings)

    def commands(self) -> list[SlashCommand]:
        """An extension's command wins over a template of the same name."""
        remote = [SlashCommand(name, text, "prompt", None) for name, text in self.mcp.commands().items()]
        return list({command.name: command for command in (*self._own_commands, *remote)}.values())

    @cached_property
    def _own_commands(self) -> list[SlashCommand]:
        files = {file.path.resolve(): file for file in self._files if file.kind != "prompts"}
        skills = self.resources.skills.values() if self.settings.enable_skill_commands else ()
        return [
            *(
                SlashCommand(each.name, each.description, "prompt", each.file)
                for each in self.resources.templates.values()
            ),
            *(
                SlashCommand(f"skill:{each.name}", each.description, "skill", files.get(each.path.resolve()))
                for each in skills
            ),
            *(
                SlashCommand(name, hook.summary, "extension", files.get(Path(hook.source)))
                for name, hook in self.extensions.commands.items()
            ),
        ]

    async def close(self, bus: EventBus) -> None:
        tools, self.extensions.tools = self.extensions.tools, []
        await close_tools(tools, bus)
        await self.mcp.close()
