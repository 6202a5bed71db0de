"""How a run stands, for those who watch it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from time import monotonic

from theta_interp.effects import Fields
from theta_interp.host import Call, Graph, Part
from theta_interp.report import one_line
from theta_interp.run.text import label_for
from theta_interp.source import Span

_MOST_BARS = 4


@dataclass(slots=True)
class Subagent:
    label: str  # its arguments
    started: float = field(default_factory=monotonic)
    doing: str = ""
    worker: str = ""  # of a remote call; its queue until one takes it


@dataclass(slots=True)
class Lanes:
    """One `par for`."""

    span: Span
    total: int
    running: int = 0
    done: int = 0
    failed: int = 0
    is_race: bool = False
    graph: Graph | None = None
    has_ended: dict[int, bool] = field(default_factory=dict)  # for each lane of a graph that has begun, by position

    @property
    def waiting(self) -> int:
        return self.total - self.running - self.done - self.failed


class Status:
    def __init__(self) -> None:
        self.root: Call | None = None
        self.span: Span | None = None  # where the theta itself is
        self.doing = ""  # the latest step of any call
        self.subagents: dict[Call, Subagent] = {}  # those that are running
        self.ended: Counter[str] = Counter()  # of the subagents
        self.loops: dict[str, Lanes] = {}  # those that are under way, by place
        self.lanes: Counter[str] = Counter()  # all that are "done", have "failed" or were left "unfinished"
        self.progress: dict[str, Fields] = {}  # the latest report of each scope
        self.questions: dict[str, str] = {}  # those that are open, by place
        self.winner = ""  # the item of the lane that has won the latest race
        self.last_printed = ""
        self.warned: set[str] = set()
        self.is_paused = False
        self.waits: dict[str, str] = {}  # for each model that is being waited for, why and until when

    @property
    def wait(self) -> str:
        """All the waits in one line, or "" if there is none."""
        return "; ".join(self.waits.values())

    def begin(self, call: Call) -> None:
        self.root = self.root or call
        if call.parent is self.root:
            self.span = call.span
        if call.parent and call.is_subagent:
            self.subagents[call] = Subagent(label_for(*call.spec.arguments.values()))

    def begin_asking(self, agent: Call, label: str) -> None:
        """Shows an agent among the subagents, until `end`."""
        self.subagents[agent] = Subagent(label[:80])

    def end(self, call: Call, is_ok: bool | None) -> None:
        """`is_ok` is None for a call that was cut short, and may start again."""
        if self.subagents.pop(call, None) and is_ok is not None:
            self.ended["done" if is_ok else "failed"] += 1

    def enter(self, lane: Part) -> None:
        place, _, position = lane.place.rpartition("/")
        loop = self.loops.setdefault(place, Lanes(lane.span, lane.among, is_race=lane.is_racing, graph=lane.graph))
        loop.running += 1
        if not self.subagents:  # so the lane is the theta's own
            self.span = lane.span
        if loop.graph:
            loop.has_ended[int(position)] = False

    def leave(self, lane: Part, is_ok: bool | None) -> None:
        """`is_ok` is None for a lane that was cut short."""
        place, _, position = lane.place.rpartition("/")
        loop = self.loops[place]
        loop.running -= 1
        if loop.graph:
            loop.has_ended[int(position)] = is_ok is not None
        if loop.is_race and is_ok and not loop.done:
            self.winner = label_for(lane.item)
        if is_ok is not None:
            loop.done, loop.failed = loop.done + is_ok, loop.failed + (not is_ok)
            self.lanes["done" if is_ok else "failed"] += not loop.is_race
        if not (loop.running or loop.is_race) and (is_ok is None or not loop.waiting):
            self.lanes["unfinished"] += self.loops.pop(place).waiting

    def end_race(self, place: str, is_won: bool) -> None:
        """Counts the lanes of a race. In one that is won, only the winner counts."""
        if not is_won:
            self.winner = ""
        if loop := self.loops.pop(place, None):
            self.lanes.update({"done": 1} if is_won else {"failed": loop.failed, "unfinished": loop.waiting})

    def note(self, call: Call, doing: str, span: Span) -> None:
        owner, self.doing = call.owner, one_line(doing, 200)
        if self.root and owner is self.root.owner:
            self.span = span
        if owner in self.subagents:
            self.subagents[owner].doing = self.doing

    def report(self, progress: Fields) -> None:
        self.progress[progress.get("scope", "")] = progress
        if len(self.progress) > _MOST_BARS:
            del self.progress[next(iter(self.progress))]
