"""The one seam between a running program and the world. Pi implements it; the journal wraps or replaces it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple

from msgspec import Struct

from .budget import Ledger, Usage
from .diagnostics import Diagnostic
from .effects.agents import RaceOutcome
from .effects.request import AnOutcome, Fields, Request
from .effects.tools import AskHuman, TimeoutOutcome
from .effects.turns import ModelCall, Rounds
from .limits import MAX_PARALLEL
from .panics import Ending
from .slots import Slots
from .source import Span, read_from_disk

PartKind = Literal["lane", "defer"]
RunHere = Callable[[], Awaitable[Ending]]  # each use starts the work from its beginning
RunLanes = Callable[[int | None], Awaitable[int | None]]  # runs one lane of a race, or all of them; gives the winner


class CallSpec(Struct, kw_only=True):
    """All that it takes to make a call, here or on another machine. `run.run_call` does so."""

    theta: str  # the file whose `params:` and `tools:` the call has
    source: str  # the file that holds the function
    function: str | None  # None for the theta's own body
    arguments: Fields
    params: Fields
    tools: dict[str, str]  # Pi's or Theta's name for each, or a theta's path, by what code calls it
    settings: Fields  # the plain ones of `check.model.SessionSettings`
    system: str | None  # a subagent's system prompt; None when it speaks in its caller's conversation
    cwd: str
    written_cwd: str | None = None  # as its `with` gives it
    budget: dict[str, float]  # its own limits; `Ledger.left` has its share of its callers'
    queue: str | None = None  # of the workers that should make it
    sandbox: list[bool | Fields] = []  # the settings that speak of it, each of which can only narrow the one before


@dataclass(slots=True, eq=False)
class Call:
    """One run of a theta or of a `subagent fn`, or an agent.

    A place is a path of counters, such as `4/17/2`: step 2 of lane 17 of the `par for` that is step 4. It depends on
    the program alone, never on timing. Whatever happens on behalf of a step has that step's place as its prefix.
    """

    place: str  # empty for the theta that the person started
    name: str
    span: Span  # where it is called
    parent: Call | None
    spec: CallSpec
    ledger: Ledger
    in_lane: bool = False  # whether a `par for` of its caller makes it
    is_agent: bool = False  # it then shares its maker's ledger, and its queries have places among its maker's steps
    forked_from: Call | None = None
    has_begun: bool = False
    is_replayed: bool = False  # a journal has all of it, so it asks nothing new
    answer_tools: Sequence[Fields] = ()  # to offer in each of its turns; see run/foresight.py

    @property
    def cwd(self) -> Path:
        return Path(self.spec.cwd)

    @property
    def is_subagent(self) -> bool:
        return self.spec.system is not None

    @property
    def owner(self) -> Call | None:
        """The call whose private conversation this one speaks in. None stands for the user's conversation."""
        return self if self.is_subagent else self.parent and self.parent.owner


class Graph(NamedTuple):
    """The order among the lanes of a `par for` with `key`."""

    keys: list[str]
    after: list[list[int]]  # for each lane, the positions of those that it needs


@dataclass(slots=True, eq=False)
class Part:
    """Code that is run apart from what stands around it: a lane of a `par for`, or a `defer`."""

    kind: PartKind
    place: str
    span: Span
    item: Any = None  # a lane's
    among: int = 1  # the lanes of its `par for`
    is_racing: bool = False
    graph: Graph | None = None
    turned_back: str | None = None  # once it has run: why work that it tried to merge has not landed


@dataclass(slots=True, eq=False)
class Effect(Generic[AnOutcome]):
    request: Request[AnOutcome]
    place: str
    span: Span
    call: Call
    lane: str = ""  # the place of the innermost lane around it
    slots: Slots = field(default_factory=Slots)  # in one of which that lane works
    # These are for a turn. `serve` runs one of its `served` tools, and gives the text and whether that is an error.
    serve: Callable[[ModelCall], Awaitable[tuple[str, bool]]] | None = None
    keep: Callable[[list[Fields], Usage], None] | None = None  # takes what the turn has added, as it goes
    so_far: Rounds | None = None  # where it stands, if it has begun before


class InterruptionError(Exception):
    """Raised by a host to end the whole run. Theta code cannot catch it."""


class SuspensionError(InterruptionError):
    """The same, for a run that can go on later. Other lanes of a `par for` finish first."""

    def __init__(self, reason: str = "", questions: Sequence[AskHuman] = ()) -> None:
        super().__init__(reason)
        self.questions = questions  # for the person, in the order of their lanes


class StoppedError(Exception):
    """Raised by `Host.call` for a call that a person has stopped. Its caller goes on."""


class UndeliveredError(InterruptionError):
    """Raised by `Host.call` for a remote call that has no ending of its own. Its caller gets an `Err`."""


class Host:
    """A host performs a run's effects. This one can perform none, and runs all calls and lanes in place."""

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        """For a turn, the host also asks and charges the call's ledger."""
        raise NotImplementedError

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        return await run_here()

    async def part(self, part: Part, run_here: RunHere) -> Ending:
        return await run_here()

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        """Does the work, and cancels it when the time is up. Tells whether it was finished."""
        await work()
        return True

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        """Gives the position of the lane that wins, if one does."""
        return await run_lanes(None)

    async def stop_server(self, place: str) -> None:
        """Ends the background command that the effect at a place has started, if it runs."""

    def log(self, text: str, span: Span, place: str) -> None:
        """Shows a value. It has no place of its own: `place` is that of the call or lane around it."""

    def most_lanes(self, names_queue: bool) -> int:
        """How many lanes of one `par for` may be under way. `names_queue` says that a call in it has `on`."""
        return MAX_PARALLEL

    def read(self, path: Path) -> bytes:
        """A theta that could not be checked when the run started. Raises `OSError`."""
        return read_from_disk(path)

    def warn(self, diagnostic: Diagnostic) -> None:
        pass


class Wrapper(Host):
    """Leaves all that it does not override to another host."""

    def __init__(self, inner: Host) -> None:
        self.inner = inner

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        return await self.inner.perform(effect)

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        return await self.inner.call(call, run_here)

    async def part(self, part: Part, run_here: RunHere) -> Ending:
        return await self.inner.part(part, run_here)

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        return await self.inner.within(limit, work)

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        return await self.inner.race(race, run_lanes)

    async def stop_server(self, place: str) -> None:
        await self.inner.stop_server(place)

    def log(self, text: str, span: Span, place: str) -> None:
        self.inner.log(text, span, place)

    def most_lanes(self, names_queue: bool) -> int:
        return self.inner.most_lanes(names_queue)

    def read(self, path: Path) -> bytes:
        return self.inner.read(path)

    def warn(self, diagnostic: Diagnostic) -> None:
        self.inner.warn(diagnostic)
