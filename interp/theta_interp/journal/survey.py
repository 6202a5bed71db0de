"""How each step of a run stands at one moment: what a journal implies, and those who look at it want to know."""

from __future__ import annotations

from collections import Counter, defaultdict

from ..budget import Usage
from .reading import Journal
from .steps import HOLDERS, Step

MARKS = {"done": "✓", "failed": "✗", "running": "▸", "waiting": "?", "unfinished": "…", "lost": "-"}


class Survey:
    """The states, times and costs of a run's steps. It is out of date once the journal takes in another line."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.steps = list(journal.root.walk())
        self.spent: defaultdict[Step | None, Usage] = defaultdict(Usage)  # by a step and all beneath it
        self._ends: dict[Step, float | None] = {}
        self._cut_short: set[Step] = set()
        self.turns: defaultdict[str, list[Step]] = defaultdict(list)  # of each agent, by its place
        for step in self.steps:
            if step.agent and step.kind == "turn":
                self.turns[step.agent].append(step)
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
        if step.cause == "lost":
            return "lost"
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
        """How many lanes of a loop have yet to begin. One that only computes leaves no line in the journal."""
        if loop.graph:
            return len(self.held(loop))
        return 0 if self.state(loop) == "done" else max(0, loop.among - max(loop.children, default=-1) - 1)

    def held(self, loop: Step) -> dict[int, list[str]]:
        """The lanes of a task graph that have not begun, by position, each with the keys that it still waits for."""
        if not loop.graph or self.state(loop) == "done":
            return {}
        keys, after = loop.graph
        ended = {number for number, lane in loop.children.items() if self.state(lane) in ("done", "failed")}
        pending = list(loop.children)
        while pending:  # what a lane that has begun needs has ended, even if it has left no line
            needs = set(after[pending.pop()]) - ended
            ended |= needs
            pending += needs
        waiting = (number for number in range(len(keys)) if number not in loop.children and number not in ended)
        return {number: [keys[needed] for needed in after[number] if needed not in ended] for number in waiting}

    def describe_loop(self, loop: Step) -> str:
        """How a `par for` stands, or the loop in a race: its winner, or else its lanes by state."""
        winner = loop.parent.winner if loop.parent else None
        if winner is not None:
            name = loop.children[winner].label if winner in loop.children else ""
            return f"won by {name or f'lane {winner}'}, of {loop.among}"
        return describe_lanes(self.lanes(loop))

    def describe_agent(self, agent: Step) -> str:
        """An agent's name, and that of its parent if it is a fork."""
        parent = self.journal.steps.get(agent.agent) if agent.agent else None
        return f"{agent.label or 'agent'}{f', a fork of {parent.label} at {parent.place}' if parent else ''}"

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

    def target_of(self, step: Step, *, is_stop: bool = False) -> Step | None:
        """What a person means by an order for a step: a running call, or the query that an agent is answering.

        A stop is first for a `worktree` or a `merge`, whose check it ends.
        """
        if step.kind == "agent":
            return next((turn for turn in self.turns[step.place] if self.state(turn) == "running"), None)
        if self.state(step) != "running":
            return None
        beneath = step.walk(lambda each: each.kind != "par")
        running = [each for each in beneath if self.state(each) == "running"]
        checks = [each for each in running if each.kind in ("worktree", "merge")]
        if is_stop and checks and step.place:
            return checks[0]
        if step.agent or step.kind in ("lane", "served"):
            return next((each for each in running if each.kind == "call" or each.agent), None)
        owner = next(each for each in (step, *step.holders()) if each.kind in ("call", "par"))
        return owner if owner.kind == "call" else None

    def name_of(self, target: Step) -> str:
        """What to call one of `target_of`."""
        if target.kind == "call":
            return f"{target.name}({target.label[:40]})" if target.place else f"/{target.name}"
        agent = self.journal.steps.get(target.agent) if target.agent else None
        return agent.label or "the agent" if agent else "the check"


def describe_lanes(tally: Counter[str]) -> str:
    states = ("done", "failed", "lost", "running", "unfinished", "waiting")
    return ", ".join(f"{tally[state]} {state}" for state in states if tally[state]) + f" of {tally.total()}"
