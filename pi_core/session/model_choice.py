"""Which model a conversation uses, and how hard it thinks."""

from pi_core.ai.model import Model
from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel
from pi_core.config.settings import Settings
from pi_core.errors import ConfigError
from pi_core.log.conversation import Conversation
from pi_core.models.registry import Registry
from pi_core.session.options import SessionOptions


class ModelChoice:
    def __init__(self, conversation: Conversation) -> None:
        self.model: Model | None = None
        self.problem = ""  # why there is no model
        self.thinking: ThinkingLevel = "off"
        self._wanted_thinking: ThinkingLevel = "off"  # kept for a later model that offers it
        self._conversation = conversation

    def choose_at_start(self, options: SessionOptions, settings: Settings, registry: Registry) -> None:
        """The options win over the log, and the log over the settings. Only a bad option raises."""
        used, logged = self._conversation.model_used, self._conversation.thinking_used
        model, level = options.model, None
        if isinstance(model, str):
            model, level = registry.resolve(model)
        logged_level = next((level for level in THINKING_LEVELS if level == logged), None)
        self.set_thinking(options.thinking or level or logged_level or settings.default_thinking_level)
        try:
            if model is None and used:
                model = registry.get(*used)
            self.set_model(model or registry.default(settings.default_provider, settings.default_model))
        except ConfigError as error:
            self.problem = str(error)
            if used:
                self.problem = f"This session used {'/'.join(used)}. {error} Or choose another model."

    def set_model(self, model: Model) -> None:
        self.model, self.problem = model, ""
        self.declare()

    def set_thinking(self, level: ThinkingLevel) -> None:
        self._wanted_thinking = level
        self.declare()

    def declare(self) -> None:
        """Log the choice, unless the current branch already says the same."""
        if self.model:
            self.thinking = self.model.nearest_level(self._wanted_thinking)
            self._conversation.declare_model(self.model, self.thinking)
