"""All that can hold back a run: a pause, a suspension, its patience, the cap on requests, and its budget."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio

from theta_interp.budget import Ledger, Usage
from theta_interp.host import SuspensionError

from .patience import Patience
from .spending import Spending


@dataclass(slots=True)
class Throttle:
    spending: Spending
    slots: anyio.Semaphore | None
    patience: Patience | None
    unpaused: anyio.Event | None = None  # while the run is paused
    # Waits until the budget that a caller shares with its workers covers a request, which holds that much.
    allowance: Callable[[Ledger, Usage], Awaitable[None]] | None = None
    suspension: str = ""  # why no new work may start
    _waits: set[anyio.CancelScope] = field(default_factory=set)

    def suspend(self, reason: str) -> None:
        self.suspension = reason
        for wait in self._waits:
            wait.cancel()

    def raise_if_suspended(self) -> None:
        if self.suspension:
            raise SuspensionError(self.suspension)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Marks a wait that costs nothing to repeat, so that a suspension need not see it out."""
        self.raise_if_suspended()
        with anyio.CancelScope() as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.remove(wait)
        if wait.cancelled_caught:
            self.raise_if_suspended()
