"""Which model a conversation uses, and how hard it thinks."""

from fnmatch import fnmatchcase

from msgspec import structs

from pi_core.ai.model import Model
from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel
from pi_core.config.settings import Settings
from pi_core.errors import ConfigError
from pi_core.log.conversation import Conversation
from pi_core.models.loose_names import loose_match, split_level
from pi_core.models.registry import Registry
from pi_core.session.options import SessionOptions
from pi_core.turn_hooks.adaptation.memory import apply_adaptations

ModelAndLevel = tuple[Model, ThinkingLevel | None]


class ModelChoice:
    def __init__(self, conversation: Conversation, settings: Settings) -> None:
        self.chosen: Model | None = None
        self.model: Model | None = None  # the chosen one, as the settings and its server limit it
        self.problem = ""  # why there is no model
        self.thinking: ThinkingLevel = "off"
        self._wanted_thinking: ThinkingLevel = "off"  # kept for a later model that offers it
        self._conversation = conversation
        self._settings = settings

    def choose_at_start(self, options: SessionOptions, registry: Registry, warnings: list[str]) -> None:
        """The options win over the log, and the log over the settings. Only a bad option raises."""
        used, logged, settings = (
            self._conversation.model_used,
            self._conversation.thinking_used,
            self._settings,
        )
        model, level = options.model, None
        if isinstance(model, str) or (model is None and options.provider):
            model, level = registry.resolve(model or "", options.provider)
        try:
            if model is None:
                model, level = (
                    (registry.get(*used), None) if used else _usual_model(settings, registry, warnings)
                )
        except ConfigError as error:
            self.problem = str(error)
            if used:
                self.problem = f"This session used {'/'.join(used)}. {error} Or choose another model."
        logged_level = next((level for level in THINKING_LEVELS if level == logged), None)
        usual_level = settings.model_thinking_levels.get(
            model.name if model else "", settings.default_thinking_level
        )
        self.set_thinking(options.thinking or level or logged_level or usual_level)
        if model:
            self.set_model(model)

    def set_model(self, model: Model) -> None:
        self.chosen, self.problem = model, ""
        self.adapt()

    def set_thinking(self, level: ThinkingLevel) -> None:
        self._wanted_thinking = level
        self.declare()

    def apply(self, settings: Settings) -> None:
        self._settings = settings
        self.model = self.chosen and apply_adaptations(_within_settings(self.chosen, settings))

    def adapt(self) -> None:
        """Apply what has been learnt of the model's server."""
        self.apply(self._settings)
        self.declare()

    def declare(self) -> None:
        """Log the choice, unless the current branch already says the same."""
        if self.model:
            self.thinking = self.model.nearest_level(self._wanted_thinking)
            self._conversation.declare_model(self.model, self.thinking)


def _within_settings(model: Model, settings: Settings) -> Model:
    takes_images = model.takes_images and not settings.images.block_images
    levels = {
        level: str(settings.thinking_budgets.get(level, word)) if word.isdigit() else word
        for level, word in model.thinking_levels.items()
    }
    if (takes_images, levels) == (model.takes_images, model.thinking_levels):
        return model
    return structs.replace(model, takes_images=takes_images, thinking_levels=levels)


def _usual_model(settings: Settings, registry: Registry, warnings: list[str]) -> ModelAndLevel:
    provider, model_id = settings.default_provider, settings.default_model
    for name, level in map(split_level, settings.enabled_models if provider and model_id else ()):
        if _is_named(f"{provider}/{model_id}", name) and registry.knows(
            provider or ""
        ):  # it spares the listing
            return registry.default(provider, model_id), level
    if settings.enabled_models:
        if not (enabled := enabled_models(registry.available(), settings.enabled_models)):
            raise ConfigError(
                f"No connected model matches {', '.join(settings.enabled_models)}. `pi models` lists them."
            )
        return next(
            (each for each in enabled if (each[0].provider, each[0].id) == (provider, model_id)), enabled[0]
        )
    if provider and not registry.knows(provider):
        model = registry.default(None, None)
        warnings.append(
            f"defaultProvider is {provider}, which this pi does not have. Using {model.name} instead."
        )
        return model, None
    return registry.default(provider, model_id), None


def enabled_models(models: list[Model], patterns: list[str]) -> list[ModelAndLevel]:
    """Those that the patterns name, in their order; without patterns, all."""
    enabled: dict[str, ModelAndLevel] = {}
    for name, level in map(split_level, patterns or ["*"]):
        named = [model for model in models if _is_named(model.name, name)]
        closest = None if named else loose_match(name, [model.name for model in models])
        for model in named or [model for model in models if model.name == closest]:
            enabled.setdefault(model.name, (model, level))
    return list(enabled.values())


def _is_named(full_name: str, pattern: str) -> bool:
    return any(
        fnmatchcase(each.lower(), pattern.lower()) for each in (full_name, full_name.partition("/")[2])
    )
