"""What a call has spent, with all that it calls, and what it may spend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from time import monotonic

LIMITS = ("requests", "tokens", "cost", "seconds")


class Ledger:
    def __init__(self, limits: Mapping[str, float], parent: Ledger | None = None) -> None:
        self.limits, self.parent = limits, parent
        self.requests, self.tokens, self.cost = 0, 0, 0.0
        self.started = monotonic()

    @property
    def seconds(self) -> float:
        return monotonic() - self.started

    @property
    def is_limited(self) -> bool:
        return any(ledger.limits for ledger in self._chain())

    def exhausted(self) -> str | None:
        """The name of a limit that has been reached, here or above."""
        reached = (name for each in self._chain() for name, most in each.limits.items() if getattr(each, name) >= most)
        return next(reached, None)

    def charge(self, requests: int = 0, tokens: int = 0, cost: float = 0) -> None:
        for ledger in self._chain():
            ledger.requests += requests
            ledger.tokens += tokens
            ledger.cost += cost

    def _chain(self) -> Iterator[Ledger]:
        ledger: Ledger | None = self
        while ledger:
            yield ledger
            ledger = ledger.parent
