"""Tries the remedies for a refusal. One is announced and remembered only once a request has worked."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from pi_core.agent.event_bus import EventBus
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Outcome, Stop, Verdict
from pi_core.ai.errors import ProviderError, SentRequest, wording
from pi_core.ai.history import tools_sent
from pi_core.ai.messages import (
    AssistantMessage,
    Content,
    Image,
    Text,
    ToolResultMessage,
    UserMessage,
    blocks_of,
)
from pi_core.ai.model import Model
from pi_core.log.conversation import Conversation
from pi_core.log.entries import ContextEdit, Replacement
from pi_core.system.imports import importing
from pi_core.turn_hooks.adaptation import memory
from pi_core.turn_hooks.adaptation.memory import DAY, HOUR, WEEK, Adaptation
from pi_core.turn_hooks.adaptation.refusal import Change, ImageRemoval, RefusedRequest

if TYPE_CHECKING:
    from pi_core.turn_hooks.adaptation.table import Symptom

MAX_TRIES = 12  # for one request
REFUSED_IMAGE = "[An image is left out here: the server refused the request while it held this image.]"
_LIFETIMES = {HOUR: "an hour", DAY: "a day", WEEK: "a week"}
_COSTING_TOOLS = ("maxTools", "omittedTools", "supportsTools")  # nothing else would show these


class Adapt(TurnHook):
    """`reapply` has the session pass its model through `apply_adaptations` again."""

    def __init__(self, conversation: Conversation, bus: EventBus, reapply: Callable[[], None]) -> None:
        self._conversation = conversation
        self._bus = bus
        self._reapply = reapply
        self._model: Model | None = None
        self._trials: dict[str, Adaptation] = {}  # by setting
        self._removed: dict[str, list[Content]] = {}  # by entry id: the content with its images
        self._removal_cause = ""
        self._failures = 0  # since the last reply
        self._causes_seen: set[str] = set()  # in those failures

    async def prepare(self, turn: TurnContext) -> Stop | None:
        if self._model is None or self._model.name != turn.model.name:
            self._withdraw()
            compat = turn.model.compat
            if compat.max_tools is not None or compat.omitted_tools or not compat.supports_tools:
                self._remind(turn.model, _COSTING_TOOLS)
        self._model = turn.model
        return None

    async def judge(
        self, turn: TurnContext, reply: AssistantMessage, error: ProviderError | None
    ) -> Verdict | None:
        if error is None:
            if reply.stop_reason != "aborted":
                self._confirm(turn.model)
            return None
        self._failures += 1
        has_server = turn.model.adapter is None or turn.model.endpoint.url
        if self._failures > MAX_TRIES or not has_server:
            return None
        with importing("pi_core.turn_hooks.adaptation.table"):
            from pi_core.turn_hooks.adaptation.table import symptoms_of

        symptoms = symptoms_of(error, wording(str(error)))
        causes = {symptom.cause for symptom in symptoms}
        if error.may_be_accident and not causes <= self._causes_seen:
            self._causes_seen |= causes  # only a symptom that the same request brings again is a habit
            return Again() if error.is_server_fault else None
        match next(self._changes(turn.model, error, symptoms), None):
            case None:
                return None
            case cause, ImageRemoval(indexes):
                self._removal_cause = cause
                self._remove_images(indexes)
            case cause, Adaptation() as adaptation:
                adaptation.cause = cause
                if error.is_server_fault:  # it may still have been an outage that has just ended
                    adaptation.lifetime = HOUR
                memory.try_out(turn.model, adaptation)
                self._trials[adaptation.setting] = adaptation
                self._reapply()
                is_window = error.kind == "overflow" and adaptation.setting == "contextWindow"
                # If the prompt does fit, only the output limit did not. Else it is for compaction.
                if is_window and self._conversation.view.tokens * 4 > adaptation.value * 3:
                    return None
        return Again()

    async def finish(self, outcome: Outcome) -> None:
        self._withdraw()
        if self._model is None:
            return
        if any(known.is_expired for known in memory.adaptations_of(self._model)):
            self._reapply()
        if outcome.status == "failed":
            self._remind(memory.apply_adaptations(self._model))

    def _changes(
        self, model: Model, error: ProviderError, symptoms: list["Symptom"]
    ) -> Iterator[tuple[str, Change]]:
        """Each change that has yet to be made, with the cause that it answers."""
        view, text = self._conversation.view, wording(str(error))
        sent = error.sent or SentRequest({}, model.max_tokens)
        tools = tools_sent(view.declared.tools_added, model)
        refused = RefusedRequest(error, text, model, sent, view.context.messages, tools, view.tokens)
        for symptom in symptoms:
            for change in symptom.cure(refused):
                if isinstance(change, ImageRemoval) or self._is_new(change, model):
                    yield symptom.cause, change

    def _is_new(self, adaptation: Adaptation, model: Model) -> bool:
        tried = self._trials.get(adaptation.setting)
        earlier = [tried.value, *tried.replaces] if tried else []
        return adaptation.value not in (memory.setting_of(model, adaptation.setting), *earlier)

    def _remove_images(self, indexes: list[int]) -> None:
        view = self._conversation.view
        for entry_id, message in [(view.entry_ids[n], view.context.messages[n]) for n in indexes]:
            assert isinstance(message, UserMessage | ToolResultMessage)
            content = self._removed[entry_id] = blocks_of(message.content)
            self._replace(entry_id, [Text(REFUSED_IMAGE) if isinstance(b, Image) else b for b in content])

    def _replace(self, entry_id: str, content: list[Content]) -> None:
        link = self._conversation.log.next_link()
        self._conversation.append(ContextEdit(entry_id, Replacement(list(content)), **link))

    def _confirm(self, model: Model) -> None:
        for adaptation in self._trials.values():
            if memory.confirm(model, adaptation):
                self._bus.warn_once(_describe(adaptation, model))
            else:
                problem = f"It cannot save that in {memory.memory_path()}."
                self._bus.notify(f"{_change(model, adaptation.cause, adaptation.effect)} {problem}")
        if count := sum(isinstance(block, Image) for content in self._removed.values() for block in content):
            images = "that image" if count == 1 else f"{count} images"
            self._bus.notify(_change(model, self._removal_cause, f"goes on without {images}"))
        self._start_afresh()

    def _withdraw(self) -> None:
        """No request worked, so nothing that was tried is known to help."""
        for entry_id, content in self._removed.items():
            self._replace(entry_id, content)
        if self._model and self._trials:
            for adaptation in self._trials.values():
                memory.withdraw(self._model, adaptation)
            self._reapply()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._trials, self._removed, self._failures, self._causes_seen = {}, {}, 0, set()

    def _remind(self, model: Model, settings: tuple[str, ...] | None = None) -> None:
        for known in memory.adaptations_of(model):
            is_saved = not (known.is_expired or memory.is_unsaved(model, known))
            if is_saved and (settings is None or known.setting in settings):
                self._bus.warn_once(_describe(known, model))


def _change(model: Model, cause: str, effect: str) -> str:
    return f"pi has adapted to {model.name}: its server {cause}, so pi {effect}."


def _describe(adaptation: Adaptation, model: Model) -> str:
    lifetime = _LIFETIMES.get(adaptation.lifetime, "a while")
    change = _change(model, adaptation.cause, adaptation.effect)
    return f"{change} This lasts {lifetime}, as {adaptation.setting} in {memory.memory_path()}."
