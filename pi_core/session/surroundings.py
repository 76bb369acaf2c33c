"""What a front end has plugged into a session. It outlasts each conversation."""

from msgspec import Struct, field

from pi_core.agent.event_bus import EventBus
from pi_core.dialogs import Dialogs
from pi_core.safety.approval import Approver


class Surroundings(Struct):
    facade: object  # the `Session`, which only extensions are handed
    bus: EventBus = field(default_factory=EventBus)
    approver: Approver = field(default_factory=Approver)
    dialogs: Dialogs = field(default_factory=Dialogs)
