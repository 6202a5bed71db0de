"""What running code knows of its surroundings. Every compiled function takes a frame first."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING

from .. import codes
from ..check.builtins import THINKING_LEVELS
from ..check.model import Environment, Module, Settings
from ..diagnostics import listing
from ..host import Call, Effect, EffectKind, Fields, Host
from ..javascript import from_units
from ..limits import MAX_CALL_DEPTH
from ..pace import breathe
from ..source import Span
from ..values import Result, Value
from .failures import PanicError, error, misuse
from .text import plain, summary

if TYPE_CHECKING:
    from .compiler import Compiler
    from .deferring import Cleanup


@dataclass(slots=True)
class Run:
    host: Host
    compiler: Compiler
    environment: Environment
    cleanup: Cleanup
    in_order: bool = False  # whether the lanes of a `par for` run one after another, as tests need
    sound: set[Module] = field(default_factory=set)  # callees that are known to have no errors
    lanes: int = 0  # under way


@dataclass(frozen=True, slots=True)
class Options:
    """The `with { … }` of a query or a call."""

    cwd: str | None = None
    model: str | None = None
    thinking: str | None = None
    system: str | None = None
    timeout: float | None = None

    @classmethod
    def of(cls, given: dict[str, Value]) -> Options:
        given = {key: plain(value) for key, value in given.items()}
        for key, value in given.items():
            if key == "timeout" and not (type(value) is float and value >= 0):
                raise misuse(f"`timeout` must be a number of seconds, 0 or more, not {summary(value)}")
            if key == "thinking" and value not in THINKING_LEVELS:
                raise misuse(f"`thinking` must be {listing(THINKING_LEVELS, 'or')}, not {summary(value)}")
            if key != "timeout" and type(value) is not str:
                raise misuse(f"`{key}` must be a string, not {summary(value)}")
        return cls(**{key: from_units(value) if type(value) is str else value for key, value in given.items()})


NO_OPTIONS = Options()


@dataclass(slots=True)
class Frame:
    run: Run
    call: Call
    params: dict[str, Value]
    settings: Settings
    depth: int
    prefix: str  # of the places of its steps
    steps: Iterator[int] = field(default_factory=lambda: count(1))
    in_lane: bool = False
    lane_depth: int = 0
    _deeper: Frame | None = None

    def next_place(self) -> str:
        return f"{self.prefix}{next(self.steps)}"

    def below(self, place: str) -> Frame:
        """The frame for work that is done on behalf of one step."""
        own = Frame(self.run, self.call, self.params, self.settings, self.depth, f"{place}/")
        own.in_lane, own.lane_depth = self.in_lane, self.lane_depth
        return own

    def deeper(self) -> Frame:
        """The frame for a `fn` of another file."""
        if self._deeper is None:
            self._deeper = replace(self, depth=self.next_depth())
        return self._deeper

    def next_depth(self) -> int:
        if self.depth >= MAX_CALL_DEPTH:
            raise PanicError(codes.INVOKE_DEPTH_EXCEEDED, depth=self.depth + 1, limit=MAX_CALL_DEPTH)
        return self.depth + 1

    def effect(self, kind: EffectKind, request: Fields, span: Span) -> Effect:
        return Effect(kind, request, self.next_place(), span, self.call)

    async def perform(self, kind: EffectKind, request: Fields, span: Span) -> Fields:
        await breathe()  # a host may answer without ever pausing
        return await self.run.host.perform(self.effect(kind, request, span))

    async def timed(self, seconds: float | None, span: Span, work: Callable[[Frame], Awaitable[Result]]) -> Result:
        if seconds is None or seconds == float("inf"):
            return await work(self)
        limit = self.effect("timeout", {"seconds": seconds}, span)
        results: list[Result] = []

        async def keep_result() -> None:
            results.append(await work(self.below(limit.place)))

        if await self.run.host.within(limit, keep_result):
            return results[0]
        return error("timeout", f"not finished in {summary(seconds)} s", span, seconds=seconds)
