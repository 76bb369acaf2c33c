"""Delivers events, so that no subscriber's fault can break a run."""

from collections.abc import Callable

from pi_core.agent.events import Emit, Event, Notice


class Subscribers:
    def __init__(self) -> None:
        self._callbacks: dict[Emit, bool] = {}  # each with whether its failure has been reported

    def add(self, callback: Emit) -> Callable[[], object]:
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
                    self.emit(Notice(f"{name} failed on {type(event).__name__}: {error!r}"))
