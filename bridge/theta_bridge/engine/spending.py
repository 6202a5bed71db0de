"""Prices requests, and holds a share of the budget for those in flight, so that many lanes cannot pass it together."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import anyio
from msgspec.structs import replace

from theta_interp.budget import NOTHING, Ledger, Usage

from .backend import Tokens

_KINDS = ("input", "output", "cacheRead", "cacheWrite")  # in the order of `Tokens`
STAND_IN = dict(zip(_KINDS, (3, 15, 0.3, 3.75), strict=True))  # dollars a million tokens, for a model with no price
_OVERHEAD_TOKENS, _REPLY_TOKENS, _CHARACTERS_A_TOKEN = 1000, 4000, 3  # of a request, before one like it has come back
_MARGIN = 2  # over the dearest request so far, as each round is longer than the one before


class Request(NamedTuple):
    """What is known of a request before it is sent."""

    model: str
    site: Hashable  # the query in the source, whose requests are much alike from lane to lane
    characters: int  # of its prompt and of all that its turn has added since


class Spending:
    def __init__(
        self, listed: Mapping[str, Mapping[str, float]], chosen: Mapping[str, Any], warn: Callable[[str], None]
    ) -> None:
        """`listed` has the backend's prices, and `chosen` the setting `theta.prices`."""
        self._listed, self._chosen, self._warn = listed, chosen, warn
        self._dearest: dict[tuple[str, Hashable], tuple[Usage, int]] = {}  # with the largest request's characters
        self._latest: dict[Hashable, Tokens] = {}  # by site
        self._released = anyio.Event()

    def priced(self, usage: Usage, request: Request, tokens: Tokens, ledger: Ledger) -> Usage:
        """Gives what a request counts as having used, and learns from it."""
        price = self._own_price(request.model, ledger)
        if price is not None:
            usage = replace(usage, cost=_cost(tokens, price))
        if usage.tokens:
            self._latest[request.site] = tokens
            most, size = self._dearest.get(request[:2], (NOTHING, 0))
            dearest = Usage(tokens=max(most.tokens, usage.tokens), cost=max(most.cost, usage.cost))
            self._dearest[request[:2]] = dearest, max(size, request.characters)
        return usage

    def stopped(self, request: Request, ledger: Ledger) -> Usage:
        """Estimates the input of a request that was stopped. Providers bill that, and most never report it."""
        tokens = self._latest.get(request.site, Tokens(_size_of(request.characters), 0))._replace(output=0)
        return Usage(0, sum(tokens), _cost(tokens, self._price(request.model, ledger)))

    def try_to_hold(self, request: Request, ledger: Ledger) -> Usage | None:
        """Holds what the request may use. None if those in flight may use up the budget; `released` waits for one."""
        if not ledger.left().keys() & {"cost", "tokens"}:
            return NOTHING
        if ledger.is_spoken_for() and not ledger.exhausted():
            return None
        held = self._estimate(request, ledger)
        ledger.hold(held)
        return held

    def release(self, held: Usage, ledger: Ledger) -> None:
        if held is not NOTHING:
            ledger.release(held)
            self._released.set()
            self._released = anyio.Event()

    async def released(self) -> None:
        await self._released.wait()

    def _estimate(self, request: Request, ledger: Ledger) -> Usage:
        size = _size_of(request.characters)
        if request[:2] in self._dearest:
            most, characters = self._dearest[request[:2]]
            factor = _MARGIN * max(1, size / _size_of(characters))
            return Usage(1, int(factor * most.tokens), factor * most.cost)
        return Usage(1, size + _REPLY_TOKENS, _cost(Tokens(size, _REPLY_TOKENS), self._price(request.model, ledger)))

    def _price(self, model: str, ledger: Ledger) -> Mapping[str, float]:
        price = self._own_price(model, ledger)
        return self._listed.get(model, STAND_IN) if price is None else price

    def _own_price(self, model: str, ledger: Ledger) -> Mapping[str, float] | None:
        """None where the backend's own figure stands."""
        if model in self._chosen:
            return self._chosen[model] or {}
        if model not in self._listed or any(self._listed[model].values()) or "cost" not in ledger.left():
            return None
        self._warn(
            f"{model} has no price, so the budget counts it at ${STAND_IN['input']} a million tokens in and "
            f"${STAND_IN['output']} out. Give the real one, or 0, in the setting `theta.prices`."
        )
        return STAND_IN


def _size_of(characters: int) -> int:
    return _OVERHEAD_TOKENS + characters // _CHARACTERS_A_TOKEN


def _cost(tokens: Tokens, price: Mapping[str, float]) -> float:
    return sum(amount * price.get(kind, 0) for kind, amount in zip(_KINDS, tokens, strict=True)) / 1e6
