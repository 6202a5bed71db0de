"""What a call has spent, with all that it calls, and what it may spend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from time import monotonic
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple

LIMITS = ("requests", "tokens", "cost", "seconds")
_Count = Annotated[int, Meta(ge=0, le=2**53)]


class Usage(Struct, frozen=True, omit_defaults=True):
    requests: _Count = 0
    tokens: _Count = 0
    cost: Annotated[float, Meta(ge=0, le=1e15)] = 0.0
    cached: _Count = 0  # those of the tokens that the provider read from its cache

    def __add__(self, other: Usage) -> Usage:
        if other is NOTHING:
            return self
        return Usage(
            self.requests + other.requests,
            self.tokens + other.tokens,
            self.cost + other.cost,
            self.cached + other.cached,
        )

    def __sub__(self, other: Usage) -> Usage:
        return Usage(*(max(0, own - taken) for own, taken in zip(astuple(self), astuple(other), strict=True)))

    def totals(self) -> dict[str, float]:
        return {"requests": self.requests, "tokens": self.tokens, "cost": self.cost}


NOTHING = Usage()


class Ledger:
    def __init__(self, limits: Mapping[str, float], parent: Ledger | None = None) -> None:
        self.limits, self.parent = limits, parent
        self.usage = NOTHING
        self.started = monotonic()
        self.held = NOTHING  # for the requests that are in flight, which it counts too

    @property
    def seconds(self) -> float:
        return monotonic() - self.started

    @property
    def root(self) -> Ledger:
        return self.parent.root if self.parent else self

    def left(self) -> dict[str, float]:
        """What each limit, here or above, still allows."""
        left: dict[str, float] = {}
        for ledger in self.chain():
            for name, most in ledger.limits.items():
                spent = ledger.seconds if name == "seconds" else getattr(ledger.usage, name)
                left[name] = min(left.get(name, most), most - spent)
        return left

    def exhausted(self) -> str | None:
        """The name of a limit that has been reached."""
        return next((name for name, amount in self.left().items() if amount <= 0), None)

    def charge(self, usage: Usage) -> None:
        for ledger in self.chain():
            ledger.usage += usage

    def hold(self, share: Usage) -> None:
        for ledger in self.chain():
            ledger.held += share

    def release(self, share: Usage) -> None:
        for ledger in self.chain():
            ledger.held = ledger.held - share if ledger.held.requests > 1 else NOTHING

    def is_spoken_for(self) -> bool:
        """Whether the requests in flight may use up all the cost or the tokens that a limit still allows."""
        return any(
            getattr(ledger.usage + ledger.held, name) >= ledger.limits[name]
            for ledger in self.chain()
            for name in ("cost", "tokens")
            if name in ledger.limits and ledger.held.requests
        )

    def chain(self) -> Iterator[Ledger]:
        ledger: Ledger | None = self
        while ledger:
            yield ledger
            ledger = ledger.parent
