"""A run as a tree of steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..budget import NOTHING, Usage
from ..effects import REQUESTS, Fields, Request
from ..effects.request import EffectKind
from ..effects.tools import Timeout
from ..effects.turns import Rounds, TurnOutcome
from ..host import Graph, PartKind, StoppedError, UndeliveredError
from ..source import Source, Span
from . import events

# Steps that only hold others. A `par for` and a call by the model have no events: their places imply them.
StepKind = EffectKind | PartKind | Literal["call", "par", "served"]
HOLDERS: tuple[StepKind, ...] = ("call", Timeout.kind, "race", "par", "lane", "defer", "served")

Stored = Callable[[], Any]  # reads a line of the journal again, so that a large run need not fit in memory


class Log(NamedTuple):
    """What a `log` has shown."""

    place: str  # of the call or lane in which it happened
    seconds: float
    source: Source | None
    line: int
    text: str


@dataclass(slots=True, eq=False)
class Step:
    place: str
    kind: StepKind
    parent: Step | None
    started: float  # seconds into the run, not counting the time before each resume
    ended: float | None = None
    name: str = ""  # of a call or a tool
    label: str = ""  # the start of what was asked, a call's arguments, or a lane's item
    source: Source | None = None
    line: int = 0
    session: str = ""  # of Pi
    version: int = 0  # of the journal, when it began
    is_subagent: bool = False
    is_risky: bool = False  # it may have changed the world
    failure: str | None = None
    cause: events.Cause | Literal["stopped", "lost"] | None = None  # of a holder
    queue: str = ""  # these two are of a remote call
    worker: str = ""
    among: int = 0  # the lanes that a `par for` has in all
    graph: Graph | None = None  # of a `par for` with `key`
    winner: int | None = None  # of a race
    agent: str = ""  # the place of the agent that a turn asks, or that an agent is a fork of
    usage: Usage = NOTHING
    uses: tuple[tuple[str, str], ...] = ()  # in version 1, the tools that a turn's model called, with labels
    steering: tuple[str, ...] = ()  # what a person has said to a subagent, and it has yet to hear
    children: dict[int, Step] = field(default_factory=dict)
    start_line: Stored | None = None
    round_lines: list[Stored] | None = None
    finish_line: Stored | None = None
    diff_line: Stored | None = None

    @property
    def traits(self) -> type[Request[Any]] | None:
        return REQUESTS.get(self.kind)

    @property
    def request(self) -> Any:
        """Of an effect."""
        assert self.start_line
        return events.request_of(self.kind, self.start_line()["request"])

    @property
    def outcome(self) -> Any:
        """Of an effect, or None while it is unfinished."""
        outcome = events.outcome_of(self.kind, self.finish_line()["outcome"]) if self.finish_line else None
        if self.version < 3 and isinstance(outcome, TurnOutcome):
            outcome.is_lenient = True
        return outcome

    def messages(self) -> list[Fields]:
        """What a turn or a `compact` has added to its conversation so far."""
        lines = [line() for line in (*(self.round_lines or ()), self.finish_line) if line]
        return [message for line in lines for message in line.get("outcome", line).get("messages", ())]

    def rounds(self) -> Rounds | None:
        """Where an unfinished turn stands, if its model has replied."""
        rounds = Rounds(self.messages()) if self.round_lines else None
        return rounds if rounds and rounds.count else None

    @property
    def is_closed(self) -> bool:
        """Whether it has an outcome that stands for all that lies beneath it."""
        if self.kind not in HOLDERS:
            return self.ended is not None
        return self.cause in ("stopped", "undelivered", "lost") or (self.kind == Timeout.kind and bool(self.failure))

    def why_closed(self) -> Exception:
        """What `Host.call` raises for a call that is closed."""
        return UndeliveredError(self.failure) if self.cause == "undelivered" else StoppedError()

    @property
    def span(self) -> Span | None:
        if not self.source or self.line > len(self.source.lines):
            return None
        text, start = self.source.lines[self.line - 1], self.source.line_starts[self.line - 1]
        return Span(self.source, start + len(text) - len(text.lstrip()), start + len(text.rstrip()))

    @property
    def number(self) -> int:
        return int(self.place.rpartition("/")[2])

    @property
    def position(self) -> list[int]:
        return [int(number) for number in self.place.split("/")]

    def holders(self) -> Iterator[Step]:
        """Innermost first."""
        step = self.parent
        while step:
            yield step
            step = step.parent

    def in_order(self) -> list[Step]:
        return [child for _, child in sorted(self.children.items())]

    def walk(self, enters: Callable[[Step], bool] = lambda _: True) -> Iterator[Step]:
        """This step and those beneath it, in the order of their places."""
        pending = [self]
        while pending:
            step = pending.pop()
            yield step
            if step.children and enters(step):
                pending += reversed(step.in_order()) if len(step.children) > 1 else step.children.values()

    def effects(self) -> Iterator[Step]:
        """The steps that the program itself would meet again: none that is beneath a turn or a closed step."""
        walked = self.walk(lambda step: step.kind in HOLDERS and not step.is_closed)
        return (step for step in walked if step.kind not in HOLDERS or step.is_closed)

    def spent(self) -> Usage:
        return sum((step.usage for step in self.walk()), NOTHING)
