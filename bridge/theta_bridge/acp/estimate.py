"""Estimates what an agent has spent and not yet reported. Agents report their spending only when a prompt ends."""

from __future__ import annotations

from dataclasses import dataclass

from theta_interp.budget import Usage

_MARGIN = 2  # over the last prompt's cost for a token, since the shares of cached tokens and of output vary


@dataclass(slots=True)
class Estimate:
    """The estimate for one session. It starts high, and learns from each report."""

    size: int = 20_000  # the tokens of the latest request
    price: float = 25e-6  # of a token, in dollars
    requests: int = 0  # those of this prompt that have ended
    cost: float = 0  # what has been charged for this prompt

    def usage(self, with_next_request: bool) -> Usage | None:
        """Gives the estimate, or None if all has been reported."""
        tokens = (self.requests + with_next_request) * self.size
        return Usage(1, tokens, tokens * self.price) if tokens else None

    def settle(self) -> None:
        """Starts afresh, once the agent has reported on a prompt."""
        if self.cost and self.requests:
            self.price = _MARGIN * self.cost / (self.requests * self.size)
        self.requests, self.cost = 0, 0
