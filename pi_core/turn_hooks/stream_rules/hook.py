"""Tells the model of each rule that its reply matches, and cuts the reply if the rule says so."""

from pathlib import Path

from pi_core.agent.event_bus import EventBus
from pi_core.agent.messages import AgentMessage, CustomMessage, InjectionDetails
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Stop, Verdict
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage
from pi_core.config.settings import RuleSettings
from pi_core.events import StreamCut
from pi_core.log.conversation import Conversation
from pi_core.turn_hooks.stream_rules.rules import StreamRule
from pi_core.turn_hooks.stream_rules.watch import RuleWatch

NOTE_KIND = "ttsr-injection"


class StreamRules(TurnHook):
    def __init__(
        self,
        rules: list[StreamRule],
        settings: RuleSettings,
        conversation: Conversation,
        cwd: Path,
        bus: EventBus,
    ) -> None:
        self._rules = rules
        self._settings = settings
        self._conversation = conversation
        self._cwd = cwd
        self._bus = bus
        self._have_cut: set[str] = set()  # each rule cuts a turn only once, or two could take turns for ever
        self._watch = RuleWatch([], cwd)

    async def prepare(self, turn: TurnContext) -> Stop | None:
        resting = self._have_cut | self._still_in_context()
        self._watch = RuleWatch([rule for rule in self._rules if rule.name not in resting], self._cwd)
        return None

    def see(self, turn: TurnContext, event: BlockEvent) -> bool:
        self._watch.see(event, turn.describe)
        return self._watch.interrupting

    async def judge(
        self, turn: TurnContext, reply: AssistantMessage, error: ProviderError | None
    ) -> Verdict | None:
        if error or not self._watch.interrupting:
            return None
        names = [rule.name for rule in self._watch.matched]
        self._have_cut.update(names)
        if self._settings.context_mode == "discard":
            self._conversation.omit_last_reply()
        self._bus.emit(StreamCut("rule", names))
        return Again([_note(self._watch.matched, interrupted=True)])

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        self._have_cut.clear()
        for warning in self._watch.warnings:
            self._bus.warn_once(warning)
        return [_note(self._watch.matched, interrupted=False)] if self._watch.matched else []

    def _still_in_context(self) -> set[str]:
        """A rule rests while the model can still read it, so a compaction arms it again."""
        view, settings = self._conversation.view, self._settings
        return {
            name
            for turn, message in view.injections
            if message.custom_type == NOTE_KIND
            and (settings.repeat_mode == "once" or view.turns - turn < settings.repeat_gap)
            for name in message.injection.rules
        }


def _note(rules: list[StreamRule], *, interrupted: bool) -> CustomMessage:
    if interrupted:
        tag = "system-interrupt"
        lead = "Your last reply was stopped, and none of its calls ran. Redo it within this rule:"
    else:
        tag = "system-reminder"
        lead = "Your last reply touched on this rule. Make sure that your work follows it:"
    blocks = [
        f'<{tag} rule="{rule.name}" path="{rule.path}">\n{lead}\n\n{rule.body}\n</{tag}>' for rule in rules
    ]
    details = InjectionDetails([rule.name for rule in rules], cut=interrupted)
    return CustomMessage.injected(NOTE_KIND, "\n\n".join(blocks), details)
