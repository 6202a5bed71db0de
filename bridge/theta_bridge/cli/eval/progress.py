"""How far an eval is: one live line on a terminal, and a line now and then elsewhere."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence
from time import monotonic

from theta_interp.budget import Ledger

from ...evals.trials import Trial
from ...figures import spending

_LIVE_GAP_SECONDS, _PLAIN_GAP_SECONDS = 0.1, 5


class Progress:
    def __init__(self, trials: Sequence[Trial], ledger: Ledger, is_quiet: bool) -> None:
        self._trials, self._ledger, self._is_quiet = trials, ledger, is_quiet
        self._is_live, self._due, self._shown = sys.stderr.isatty(), 0.0, ""

    def tick(self) -> None:
        if monotonic() >= self._due:
            self._show()

    def end(self) -> None:
        self._show()
        if self._is_live and not self._is_quiet:
            print(file=sys.stderr)

    def _show(self) -> None:
        if self._is_quiet:
            return
        results = [trial.result for trial in self._trials if trial.result and trial.score is not None]
        failed = sum(result.error is not None for result in results)
        line = f"{len(results)}/{len(self._trials)} runs · {failed} failed · {spending(self._ledger.usage)}"
        if self._is_live:
            print(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)
        elif line != self._shown:
            print(line, file=sys.stderr)
        self._shown = line
        self._due = monotonic() + (_LIVE_GAP_SECONDS if self._is_live else _PLAIN_GAP_SECONDS)
