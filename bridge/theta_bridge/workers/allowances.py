"""Holds remote calls to the budget that they share. The caller hands out what is left, a part at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from theta_interp.budget import NOTHING, Ledger, Usage
from theta_interp.host import InterruptionError

from .protocol import Grant, Pulse, decode, encode

if TYPE_CHECKING:
    from .polling import Attempt
    from .server import Server

_MOST_WAIT_SECONDS = 600


class AbandonedError(InterruptionError):
    """The caller does not answer."""


def shared_limits(ledger: Ledger) -> dict[str, float]:
    """What is left of the limits above a call. Time needs no sharing."""
    return {name: left for name, left in (ledger.parent.left() if ledger.parent else {}).items() if name != "seconds"}


@dataclass(slots=True, eq=False)
class Account:
    """The caller's view of one remote call."""

    id: str
    ledger: Ledger
    attempt: int = 0
    usage: Usage = NOTHING  # of this attempt
    lost: Usage = NOTHING  # of those before
    allowed: dict[str, float] = field(default_factory=dict)
    answered: int = 0  # the number of the latest grant

    def enter_attempt(self, attempt: int) -> None:
        if attempt != self.attempt:
            self.write_off()
            self.attempt, self.allowed, self.answered = attempt, {}, 0

    def charge(self, usage: Usage) -> None:
        """`usage` is all that the attempt has spent."""
        self.ledger.charge(usage - self.usage)
        self.usage = usage

    def write_off(self) -> None:
        """Nothing will come of what the attempt has spent."""
        self.lost += self.usage
        self.usage = NOTHING

    def unspent(self, name: str) -> float:
        return max(0.0, self.allowed.get(name, 0) - self.usage.totals()[name])


class Treasury:
    """The caller's side. Only a call that is running holds a grant, so one that waits for it cannot wait for ever."""

    def __init__(self) -> None:
        self._holders: set[Account] = set()

    async def answer_pulse(self, server: Server, account: Account, pulse: Pulse) -> None:
        self._holders.add(account)
        if not account.answered:  # after a resume, it may hold a grant from before
            account.allowed = pulse.allowed
        if pulse.asks > account.answered:
            account.allowed = {}
            while not (grant := self._grant(account)):
                await anyio.sleep(0.1)
            account.allowed, account.answered = grant.allowed, pulse.asks
            note = await server.leave_note(f"{account.id}/{pulse.attempt}/grant/{pulse.asks}", encode(grant))
            account.allowed = decode(note, Grant).allowed

    def release(self, account: Account) -> None:
        self._holders.discard(account)

    def _grant(self, account: Account) -> Grant | None:
        """None while others hold all that is left. Half is kept back, for the calls that have yet to start."""
        limits, allowed = shared_limits(account.ledger), {}
        if exhausted := next((name for name, left in limits.items() if left <= 0), None):
            return Grant({}, exhausted)
        for name, left in limits.items():
            free = left - sum(holder.unspent(name) for holder in self._holders)
            if free <= 0:
                return None
            share = free / (2 * len(self._holders))
            allowed[name] = account.usage.totals()[name] + (share if name == "cost" else math.ceil(share))
        return Grant(allowed)


class Allowance:
    """The worker's side."""

    def __init__(self, server: Server, attempt: Attempt, limits: Sequence[str]) -> None:
        self.allowed: dict[str, float] = dict.fromkeys(limits, 0)
        self.asks = 0
        self._server, self._attempt = server, attempt
        self._asked, self._asking = 0, anyio.Lock()

    async def cover(self, ledger: Ledger) -> None:
        """Waits until one more request is allowed, or until the ledger says that none is."""
        async with self._asking:
            while not ledger.exhausted() and any(ledger.usage.totals()[n] >= most for n, most in self.allowed.items()):
                grant = await self._ask()
                self.allowed = dict.fromkeys(self.allowed, math.inf) | grant.allowed
                if grant.exhausted:
                    ledger.limits = {**ledger.limits, grant.exhausted: 0}

    async def _ask(self) -> Grant:
        attempt, pause = self._attempt, 0.02
        self.asks = self._asked + 1
        attempt.send_pulse()
        with anyio.move_on_after(_MOST_WAIT_SECONDS):
            while not (note := await self._server.read_note(f"{attempt.id}/{attempt.number}/grant/{self.asks}")):
                await anyio.sleep(pause)
                pause = min(1, pause * 1.5)
            self._asked, self.asks = self.asks, 0
            return decode(note, Grant)
        raise AbandonedError("its caller has not said how much of the budget it may use")
