"""What running code knows of its surroundings. Every compiled function takes a frame first."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING, Any

from .. import codes
from ..check.builtins import SANDBOX_KEYS, THINKING_LEVELS
from ..check.model import Environment, Function, Module, Sandbox, SessionSettings
from ..containers import ARRAYS, Map
from ..diagnostics import listing
from ..effects.request import AnOutcome, Fields, Request
from ..effects.tools import Timeout
from ..host import Call, Effect, Host
from ..limits import MAX_CALL_DEPTH
from ..pace import breathe
from ..panics import PanicError
from ..schema.wire import to_wire
from ..slots import Slots
from ..source import Span
from ..values import Err, Result, Value, wire_fields
from .failures import error, misuse
from .shortfalls import Shortfalls
from .text import as_text, summary

if TYPE_CHECKING:
    from .compiler import Compiler
    from .deferring import Cleanup

Body = tuple[Module, Function | None]  # the code that a call runs


@dataclass(slots=True)
class RunState:
    host: Host
    compiler: Compiler
    environment: Environment
    cleanup: Cleanup
    shortfalls: Shortfalls
    in_order: bool = False  # whether the lanes of a `par for` run one after another, as tests need
    sound: set[Module] = field(default_factory=set)  # callees that are known to have no errors
    lanes: int = 0  # under way
    races: set[str] = field(default_factory=set)  # the places of their loops
    is_too_deep: bool = False  # its `par for`s are, so it is ending
    answer_tools: dict[tuple[Body, object], list[Fields]] = field(default_factory=dict)  # by body, and agent or None


@dataclass(frozen=True, slots=True)
class Options:
    """The `with { … }` of a query or a call."""

    cwd: str | None = None
    model: str | None = None
    thinking: str | None = None
    system: str | None = None
    on: str | None = None
    images: Sequence[str] = ()
    timeout: float | None = None
    sandbox: Sandbox | None = None

    @classmethod
    def of(cls, given: dict[str, Value]) -> Options:
        return cls(**{key: _option(key, as_text(value)) for key, value in given.items()})


def _option(key: str, value: Value) -> Any:
    if key == "timeout":
        is_valid, wanted = type(value) is float and value >= 0, "a number of seconds, 0 or more"
    elif key == "thinking":
        is_valid, wanted = value in THINKING_LEVELS, listing(THINKING_LEVELS, "or")
    elif key == "sandbox":
        is_valid, wanted = _is_sandbox(value), f"true, false, or an object with any of {listing(SANDBOX_KEYS)}"
    elif key == "images":
        is_valid, wanted = _is_texts(value), "an array of paths"
    else:
        is_valid, wanted = type(value) is str, "a string"
    if not is_valid:
        raise misuse(f"`{key}` must be {wanted}, not {summary(value)}")
    return value if key == "timeout" else to_wire(value)


def _is_texts(value: Value) -> bool:
    return type(value) in ARRAYS and all(type(each) is str for each in value)


def _is_sandbox(value: Value) -> bool:
    if not isinstance(value, dict | Map):
        return type(value) is bool
    options = wire_fields(value).items()
    return all(
        type(each) is bool if key == "network" else key in SANDBOX_KEYS and _is_texts(each) for key, each in options
    )


NO_OPTIONS = Options()


@dataclass(slots=True)
class Frame:
    run: RunState
    call: Call
    params: dict[str, Value]
    settings: SessionSettings
    body: Body
    depth: int
    prefix: str  # of the places of its steps
    in_lane: bool = False  # and so without a conversation to itself
    lanes: tuple[str, ...] = ()  # the places of those around it, outermost first
    slots: Slots = field(default_factory=Slots)
    steps: Iterator[int] = field(default_factory=lambda: count(1))
    _deeper: Frame | None = None

    @property
    def lane(self) -> str:
        return self.lanes[-1] if self.lanes else ""

    def next_place(self) -> str:
        return f"{self.prefix}{next(self.steps)}"

    def below(self, place: str) -> Frame:
        """The frame for work that is done on behalf of one step."""
        return Frame(
            self.run,
            self.call,
            self.params,
            self.settings,
            self.body,
            self.depth,
            f"{place}/",
            self.in_lane,
            self.lanes,
            self.slots,
        )

    def deeper(self) -> Frame:
        """The frame for a `fn` of another file."""
        if self._deeper is None:
            self._deeper = replace(self, depth=self.next_depth())
        return self._deeper

    def next_depth(self) -> int:
        if self.depth >= MAX_CALL_DEPTH:
            raise PanicError(codes.INVOKE_DEPTH_EXCEEDED, depth=self.depth + 1, limit=MAX_CALL_DEPTH)
        return self.depth + 1

    def watched(self, result: Result) -> Result:
        """Passes on the result of a query, a call or a change. The run is no success if its error goes unread."""
        if type(result) is Err:
            self.run.shortfalls.errors[self.prefix.removesuffix("/"), id(result)] = result
        return result

    def effect(self, request: Request[AnOutcome], span: Span) -> Effect[AnOutcome]:
        return Effect(request, self.next_place(), span, self.call, self.lane, self.slots)

    async def perform(self, request: Request[AnOutcome], span: Span) -> AnOutcome:
        await breathe()  # a host may answer without ever pausing
        return await self.run.host.perform(self.effect(request, span))

    async def timed(self, seconds: float | None, span: Span, work: Callable[[Frame], Awaitable[Result]]) -> Result:
        if seconds is None or seconds == float("inf"):
            return await work(self)
        limit = self.effect(Timeout(to_wire(seconds)), span)
        results: list[Result] = []

        async def keep_result() -> None:
            results.append(await work(self.below(limit.place)))

        if await self.run.host.within(limit, keep_result):
            return results[0]
        return error("timeout", f"not finished in {summary(seconds)} s", span, seconds=seconds)
