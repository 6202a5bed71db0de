"""How each step of a run stands at one moment: what a journal implies, and those who look at it want to know."""

from __future__ import annotations

from collections import Counter, defaultdict

from ..budget import Usage
from .reading import Journal
from .steps import HOLDERS, Step

MARKS = {"done": "✓", "failed": "✗", "running": "▸", "waiting": "?", "unfinished": "…"}


class Survey:
    """The states, times and costs of a run's steps. It is out of date once the journal takes in another line."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.steps = list(journal.root.walk())
        self.spent: defaultdict[Step | None, Usage] = defaultdict(Usage)  # by a step and all beneath it
        self._ends: dict[Step, float | None] = {}
        self._cut_short: set[Step] = set()
        for step in reversed(self.steps):
            self.spent[step] += step.usage
            self.spent[step.parent] += self.spent[step]
            self._find_end(step)

    def _find_end(self, step: Step) -> None:
        self._ends[step] = step.ended
        if step.cause == "cut_short":
            self._cut_short.add(step)
        has_events = step.kind not in ("par", "served") and not (step.kind == "lane" and step.source is None)
        if has_events or step.ended is not None:
            return
        inner = [self._ends[child] for child in step.children.values()]
        if None not in inner:
            self._ends[step] = max(filter(None, inner), default=step.started)
        if not self._cut_short.isdisjoint(step.children.values()):
            self._cut_short.add(step)

    def state(self, step: Step) -> str:
        """One of `MARKS`."""
        has_ended = self._ends[step] is not None
        if has_ended and step not in self._cut_short:
            return "failed" if step.failure else "done"
        if any(holder.is_closed for holder in step.holders()):
            return "unfinished"
        if step.kind == "ask_human":
            return "waiting"
        return "running" if self.journal.state == "running" and not has_ended else "unfinished"

    def seconds(self, step: Step) -> float:
        """Up to now, for a step that is running."""
        ends = (self._ends[each] for each in (step, *step.holders()))
        return max(0, next((end for end in ends if end is not None), self.journal.elapsed) - step.started)

    def lanes(self, loop: Step) -> Counter[str]:
        """The lanes of a `par for` by state, where "waiting" ones have not begun."""
        tally = Counter(map(self.state, loop.children.values()))
        not_begun = self.not_begun(loop)
        tally["done"] += max(0, loop.among - not_begun - len(loop.children))
        tally["waiting"] += not_begun
        return tally

    def not_begun(self, loop: Step) -> int:
        """Lanes begin in order, and one that only computes leaves no line in the journal."""
        return 0 if self.state(loop) == "done" else max(0, loop.among - max(loop.children, default=-1) - 1)

    def row(self, step: Step) -> list[Step]:
        """The steps that are shown as one: a lane, its only call, and the only effect of that.

        A failure that the lane got over keeps a row of its own.
        """
        row = [step]
        while step.kind == "lane" and row[-1].kind in ("lane", "call") and len(row[-1].children) == 1:
            (child,) = row[-1].children.values()
            fits = child.kind not in HOLDERS or (child.kind == "call" and len(row) == 1)
            if not fits or (self.state(child) == "failed" and self.state(step) != "failed"):
                break
            row.append(child)
        return row

    def call_for(self, step: Step) -> Step | None:
        """The running call that a person means by a step: itself, the one it is part of, or the one a lane makes."""
        if self.state(step) != "running":
            return None
        if step.kind in ("lane", "served"):
            inner = step.walk(lambda each: each.kind not in ("call", "par"))
            return next((each for each in inner if each.kind == "call" and self.state(each) == "running"), None)
        owner = next(each for each in (step, *step.holders()) if each.kind in ("call", "par"))
        return owner if owner.kind == "call" else None


def describe_lanes(tally: Counter[str]) -> str:
    states = ("done", "failed", "running", "unfinished", "waiting")
    return ", ".join(f"{tally[state]} {state}" for state in states if tally[state]) + f" of {tally.total()}"
