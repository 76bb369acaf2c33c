"""Messages that arrive while the agent is at work."""

from pi_core.agent.events import Emit, QueueUpdate
from pi_core.agent.messages import AgentMessage
from pi_core.ai.messages import UserMessage, text_of


class Queue:
    """Steering joins the next request; a follow-up waits for the run's end."""

    def __init__(self, emit: Emit) -> None:
        self.steering: list[UserMessage] = []
        self.follow_ups: list[UserMessage] = []
        self.asides: list[AgentMessage] = []  # context that calls for no answer, such as `!` output
        self.takes_all_steering = True  # or else one message for each request
        self.takes_all_follow_ups = False
        self.has_new_steering = False  # since the last request
        self._emit = emit

    def add(self, message: UserMessage, *, steering: bool) -> None:
        (self.steering if steering else self.follow_ups).append(message)
        self.has_new_steering |= steering
        self._announce()

    def take_asides(self) -> list[AgentMessage]:
        taken, self.asides = self.asides, []
        return taken

    def take_steering(self) -> list[UserMessage]:
        return self._take(self.steering, self.takes_all_steering)

    def take_next(self) -> list[UserMessage]:
        """What opens the next run: steering that came too late for the last one, else follow-ups."""
        return self.take_steering() or self._take(self.follow_ups, self.takes_all_follow_ups)

    def take_all(self) -> list[UserMessage]:
        self.steering += self.follow_ups
        self.follow_ups = []
        return self._take(self.steering, whole=True)

    def _take(self, queue: list[UserMessage], whole: bool) -> list[UserMessage]:
        taken = queue[: None if whole else 1]
        del queue[: len(taken)]
        self.has_new_steering = False
        if taken:
            self._announce()
        return taken

    def _announce(self) -> None:
        steering, follow_ups = (
            [text_of(message.content) for message in queue] for queue in (self.steering, self.follow_ups)
        )
        self._emit(QueueUpdate(steering, follow_ups))
