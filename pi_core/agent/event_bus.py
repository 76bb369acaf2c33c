"""Delivers events, so that no subscriber's fault can break a run."""

from collections.abc import Callable

from pi_core.agent.events import Emit, Event, Notice
from pi_core.errors import Remedy


class EventBus:
    def __init__(self) -> None:
        self._callbacks: dict[Emit, bool] = {}  # each with whether its failure has been reported
        self._warned: set[str] = set()

    def subscribe(self, callback: Emit) -> Callable[[], object]:
        self._callbacks[callback] = False
        return lambda: self._callbacks.pop(callback, None)

    def emit(self, event: Event) -> None:
        for callback in list(self._callbacks):
            try:
                callback(event)
            except Exception as error:
                if self._callbacks.get(callback) is False:
                    self._callbacks[callback] = True
                    name = getattr(callback, "__qualname__", "A subscriber")
                    self.notify(f"{name} failed on {type(event).__name__}: {error!r}")

    def notify(self, text: str, remedy: Remedy | None = None) -> None:
        self.emit(Notice(text, remedy))

    def warn_once(self, text: str, remedy: Remedy | None = None) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.notify(text, remedy)
