"""Shows what extensions print, with the file and line that printed it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from itertools import count
from typing import Any, TextIO

from theta_bridge.pi import Pi
from theta_bridge.pi.pictures import styled

from .extension import Extension

ENTRY = "python-print"
_MOST_ENTRIES = 500  # each stays in the transcript, which a runaway loop would bury


def capture_prints(pi: Pi, extensions: Sequence[Extension]) -> None:
    pi.ui.declare_entry(ENTRY)
    stream: Any = _Stream(pi, extensions, sys.stderr)
    sys.stdout = sys.stderr = stream

    def thread_failed(about: threading.ExceptHookArgs) -> None:
        if (error := about.exc_value) and not isinstance(error, SystemExit):
            if owner := next((each for each in extensions if each.has_raised(error)), None):
                owner.report(error)
            else:
                pi.ui.notify(f"A Python thread failed: {type(error).__name__}: {error}", "error")

    threading.excepthook = thread_failed  # Python's own prints a traceback


class _Unfinished(threading.local):
    text = ""
    place = ""


class _Stream:
    """Stands in for stderr. What does not come from an extension's code passes through."""

    def __init__(self, pi: Pi, extensions: Sequence[Extension], real: TextIO) -> None:
        self._pi, self._extensions, self._real = pi, extensions, real
        self._unfinished = _Unfinished()
        self._entries = count(1)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def write(self, text: str) -> int:
        caller = sys._getframe(1)
        is_bridge = caller.f_globals.get("__name__", "").startswith("theta_bridge.")  # `notify` with no UI prints
        place = not is_bridge and next(filter(None, (each.place_in(caller) for each in self._extensions)), None)
        if not place:
            return self._real.write(text)
        *lines, self._unfinished.text = (self._unfinished.text + text).split("\n")
        self._unfinished.place = place
        for line in lines:
            self._show(place, line)
        return len(text)

    def flush(self) -> None:
        if text := self._unfinished.text:
            self._unfinished.text = ""
            self._show(self._unfinished.place, text)
        self._real.flush()

    def close(self) -> None:
        """The stream is not one extension's to close."""

    def _show(self, place: str, line: str) -> None:
        ui = self._pi.ui
        if self._pi.session.mode != "tui":
            ui.notify(f"{place}: {line}")
        elif (number := next(self._entries)) <= _MOST_ENTRIES:
            ui.entry(ENTRY, [[styled(f"{place}: ", "dim"), styled(line, "muted")]])
        elif number == _MOST_ENTRIES + 1:
            ui.notify(f"{place}: That is {_MOST_ENTRIES} printed lines. No more are shown until /reload.", "warning")
