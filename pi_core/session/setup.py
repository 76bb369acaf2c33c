"""Everything that a session loads from the user's and the project's files."""

from collections.abc import Callable

from pi_core.config.paths import project_root
from pi_core.config.resources import Resources
from pi_core.config.settings import load_settings
from pi_core.extensions.api import Host
from pi_core.extensions.loader import Extensions
from pi_core.log.conversation import Conversation
from pi_core.models.registry import Registry
from pi_core.safety.trust import untrusted_files
from pi_core.session.options import SessionOptions
from pi_core.turn_hooks.stream_rules.rules import load_rules


class Setup:
    """Raises `ConfigError` for broken settings or models. Other broken files become `warnings`."""

    def __init__(
        self, options: SessionOptions, conversation: Conversation, notify: Callable[[str], None]
    ) -> None:
        self.untrusted = [] if options.trust else untrusted_files(project_root(options.cwd))
        self.resources = Resources(options.cwd, trusted=not self.untrusted)
        self.settings = load_settings(self.resources.folders)
        self.registry = Registry()
        self.warnings = self.resources.warnings
        self.rules = load_rules(self.resources.folders, self.warnings)
        host = Host(options.cwd, notify, conversation.store, conversation.stored)
        self.extensions = Extensions(self.resources.folders, options.extensions, host, self.warnings)
        for model in self.extensions.models:
            self.registry.add(model)
