"""The selection in a list that changes and may not fit."""

from __future__ import annotations

from collections.abc import Sequence

from theta_bridge.pi.pictures import Styled, styled
from theta_interp.journal.events import Ended

_COLORS = {
    "running": "accent",
    "done": "success",
    "finished": "success",
    "failed": "error",
    "crashed": "error",
    "lost": "muted",
}


def color_of(state: str) -> str:
    return _COLORS.get(state, "warning")


def state_of_run(state: str, end: Ended | None) -> str:
    """A run's state as it is shown. One that has finished with a shortfall is no success."""
    return "fell short" if end and end.shortfall else state


class Cursor:
    """A selection that stays with its row's key. If that row goes, it takes the one that is there now."""

    def __init__(self) -> None:
        self.key = ""
        self._index = self._top = 0

    def move(self, keys: Sequence[str], by: float = 0) -> None:
        if keys:
            index = keys.index(self.key) if self.key in keys else self._index
            self._index = int(max(0, min(index + by, len(keys) - 1)))
            self.key = keys[self._index]

    def window(self, keys: Sequence[str], room: int) -> slice:
        """The rows that fit, scrolled no more than it takes to show the selection."""
        self.move(keys)
        self._top = max(0, self._index - room + 1, min(self._top, self._index, len(keys) - room))
        return slice(self._top, self._top + room)

    def pointer(self, key: str) -> Styled:
        return styled("▶ " if key == self.key else "  ", "accent")

    def position(self, keys: Sequence[str]) -> str:
        self.move(keys)
        return f"{self._index + 1} of {len(keys)}" if keys else ""
