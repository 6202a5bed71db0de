"""`theta_print` and `theta_progress`."""

from __future__ import annotations

from time import monotonic

from theta_interp.host import Effect, Fields

from ....pi import Pi
from ....pi.pictures import lines_of
from ..notes import PRINTED
from .status import Status, one_line, plain

_MOST_PRINTED_BYTES = 65_536
_PROGRESS_ENTRY = "theta-progress-entry"
_PROGRESS_GAP_SECONDS = 0.2


class Showing:
    def __init__(self, pi: Pi, status: Status, wants_progress: bool) -> None:
        self._pi, self._status, self._wants_progress = pi, status, wants_progress
        self._last_entry = -_PROGRESS_GAP_SECONDS
        self._dropped = 0

    async def print(self, effect: Effect) -> Fields:
        given = effect.request["text"].encode(errors="replace")
        if len(given) > _MOST_PRINTED_BYTES:
            return {"error": f"`text` is longer than {_MOST_PRINTED_BYTES:,} bytes", "cause": "validation"}
        text = plain(given.decode())
        if self._is_top_level(effect) and self._pi.session.mode == "print":
            await self._pi.ui.print(text if text.endswith("\n") else text + "\n")
        elif self._is_top_level(effect):
            self._pi.ui.entry(PRINTED, lines_of(text))
        return {"value": "ok"}

    def progress(self, effect: Effect) -> Fields:
        """The card gets every report, and the session at most five a second."""
        lengths = {"message": 200, "scope": 64}
        report = {key: one_line(v, lengths[key]) if key in lengths else v for key, v in effect.request.items()}
        if self._wants_progress:
            self._status.report(report)
        if self._wants_progress and self._is_top_level(effect):
            if monotonic() - self._last_entry < _PROGRESS_GAP_SECONDS:
                self._dropped += 1
            else:
                self._pi.ui.record(_PROGRESS_ENTRY, {"version": 1, **report, "dropped": self._dropped})
                self._last_entry, self._dropped = monotonic(), 0
        return {"value": "ok"}

    def _is_top_level(self, effect: Effect) -> bool:
        speaker = effect.call.speaker
        return speaker is None or speaker.parent is None
