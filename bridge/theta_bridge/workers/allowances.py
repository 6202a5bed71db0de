"""Holds remote calls to the budget that they share. The caller hands out what is left, a part at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio
from msgspec.structs import replace

from theta_interp.budget import NOTHING, Ledger, Usage
from theta_interp.host import InterruptionError

from ..engine.spending import Spending
from .protocol import Grant, Heartbeat, decode, encode

if TYPE_CHECKING:
    from .polling import Attempt
    from .server import Server

_POLL_SECONDS = 0.1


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
        """Brings the ledger up to `usage`, which is all that the attempt has spent."""
        self.ledger.charge(usage - self.usage)
        self.usage = usage

    def write_off(self) -> None:
        """Counts what the attempt has spent as lost."""
        self.lost += self.usage
        self.usage = NOTHING

    def unspent(self, name: str) -> float:
        return max(0.0, self.allowed.get(name, 0) - self.usage.totals()[name])


class Grants:
    """The grants that a caller has made. Only a running call has one, so a wait for one always ends."""

    def __init__(self, spending: Spending) -> None:
        self._spending = spending
        self._held: dict[Account, Usage] = {}  # in the ledgers, for each running call

    async def answer_heartbeat(self, server: Server, account: Account, heartbeat: Heartbeat) -> None:
        if not account.answered:  # after a resume, it may have a grant from before
            account.allowed = heartbeat.allowed
        if heartbeat.asks > account.answered:
            account.allowed = {}
            self._hold(account)
            while not (grant := self._grant(account, heartbeat.needs)):
                await anyio.sleep(_POLL_SECONDS)
            account.allowed, account.answered = grant.allowed, heartbeat.asks
            self._hold(account)
            note = await server.leave_note(f"{account.id}/{heartbeat.attempt}/grant/{heartbeat.asks}", encode(grant))
            account.allowed = decode(note, Grant).allowed
        self._hold(account)

    def _hold(self, account: Account) -> None:
        """Keeps what is left of a call's grant from all other requests, here or on a worker."""
        self.release(account)
        held = Usage(1, math.ceil(account.unspent("tokens")), account.unspent("cost"))
        self._held[account] = held if held.tokens or held.cost else NOTHING
        account.ledger.hold(self._held[account])

    def release(self, account: Account) -> None:
        self._spending.release(self._held.pop(account, NOTHING), account.ledger)

    async def cover(self, ledger: Ledger, share: Usage) -> None:
        """Holds back a request of this machine while workers have been granted all the requests that are left."""
        while 0 < ledger.left().get("requests", 0) <= self._granted_requests():
            await anyio.sleep(_POLL_SECONDS)

    def _granted_requests(self) -> float:
        return sum(account.unspent("requests") for account in self._held)

    def _grant(self, account: Account, needs: Usage) -> Grant | None:
        """Gives enough for one request, or a part of what is free. None while others hold all that is left."""
        limits, allowed = shared_limits(account.ledger), {}
        if exhausted := next((name for name, left in limits.items() if left <= 0), None):
            return Grant({}, exhausted)
        for name, left in limits.items():
            free = left - self._granted_requests() if name == "requests" else _free(account.ledger, name)
            if free <= 0:
                return None
            part = free / (2 * len(self._held))  # half is kept for the calls that have yet to start
            part = part if name == "cost" else math.ceil(part)
            allowed[name] = max(needs.totals()[name], account.usage.totals()[name] + part)
        return Grant(allowed)


def _free(ledger: Ledger, name: str) -> float:
    """How much of a limit above a call is neither spent nor held."""
    above = (each for each in ledger.chain() if each is not ledger and name in each.limits)
    return min(each.limits[name] - (each.usage + each.held).totals()[name] for each in above)


class Allowance:
    """The part of a shared budget that a call on a worker has been granted."""

    def __init__(self, server: Server, attempt: Attempt, limits: Sequence[str]) -> None:
        self.allowed: dict[str, float] = dict.fromkeys(limits, 0)
        self.asks, self.needs = 0, NOTHING
        self._server, self._attempt = server, attempt
        self._asked, self._asking = 0, anyio.Lock()
        self._waiting: list[Usage] = []  # what the ledger holds for requests that wait here

    async def cover(self, ledger: Ledger, share: Usage) -> None:
        """Waits until the grant covers a request that may use `share`, or the ledger says that none is allowed."""
        self._waiting.append(share)
        try:
            async with self._asking:
                await self._until_covered(ledger.root, share)
        finally:
            self._waiting.remove(share)

    async def _until_covered(self, ledger: Ledger, share: Usage) -> None:
        while not ledger.exhausted():
            in_flight = ledger.held - sum(self._waiting, NOTHING)
            needs = ledger.usage + share + (in_flight if in_flight.requests else NOTHING)
            self.needs = replace(needs, requests=ledger.usage.requests + 1)
            if all(self.needs.totals()[name] <= most for name, most in self.allowed.items()):
                return
            if in_flight.requests:  # asking gives up the old grant, which these still need
                await anyio.sleep(_POLL_SECONDS)
                continue
            grant = await self._ask()
            self.allowed = dict.fromkeys(self.allowed, math.inf) | grant.allowed
            if grant.exhausted:
                ledger.limits = {**ledger.limits, grant.exhausted: 0}

    async def _ask(self) -> Grant:
        attempt = self._attempt
        self.asks = self._asked + 1
        attempt.send_heartbeat()
        note = await self._server.wait_for_note(f"{attempt.id}/{attempt.number}/grant/{self.asks}")
        if not note:
            raise AbandonedError("its caller has not said how much of the budget it may use")
        self._asked, self.asks = self.asks, 0
        return decode(note, Grant)
