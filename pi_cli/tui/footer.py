"""The last row: where, which model, how much freedom, how full and at what cost."""

from rich.cells import cell_len
from rich.segment import Segment

from pi_cli.render.exit_lines import cost_of
from pi_cli.render.plain import one_line
from pi_cli.render.rows import Line
from pi_cli.render.theme import Theme
from pi_core.config.git import current_branch
from pi_core.session.session import Session

SEPARATOR = " · "


class Footer:
    """Figures are read from the session by `update`, so that painting costs nothing."""

    def __init__(self) -> None:
        self._folder = self._branch = self._model = self._permissions = self._cost = ""
        self._percent: int | None = None

    def update(self, session: Session) -> None:
        state = session.state
        model = state.model
        self._folder = one_line(session.cwd.name or "/")
        self._branch = one_line(current_branch(session.cwd))
        self._model = one_line(model.id) if model else "no model"
        if model and model.thinking_levels and state.thinking != "off":
            self._model += f" {state.thinking}"
        self._permissions = f"auto ({state.protection})" if state.mode == "auto" else state.protection
        self._percent = round(100 * session.context_tokens / model.context_window) if model else None
        self._cost = cost_of(session)

    def row(self, theme: Theme, width: int) -> Line:
        """What does not fit is dropped: the cost, the branch, the folder, then the model's first letters."""
        place = f"{self._folder} ({self._branch})" if self._branch else self._folder
        context = "" if self._percent is None else f"{self._percent}% context"
        model = self._model
        for where, cost in ((place, self._cost), (place, ""), (self._folder, ""), ("", "")):
            text = SEPARATOR.join(filter(None, (where, model, self._permissions, context, cost)))
            if (excess := cell_len(text) - width) <= 0:
                break
        else:
            model = "…" + model[min(excess + 1, max(0, len(model) - 8)) :]
        full = self._percent or 0
        parts = [
            (where, theme.muted),
            (model, theme.muted),
            (self._permissions, theme.warning if self._permissions.startswith("full") else theme.muted),
            (context, theme.error if full >= 90 else theme.warning if full >= 70 else theme.muted),
            (cost, theme.muted),
        ]
        gap = Segment(SEPARATOR, theme.muted)
        return [segment for text, style in parts if text for segment in (gap, Segment(text, style))][1:]
