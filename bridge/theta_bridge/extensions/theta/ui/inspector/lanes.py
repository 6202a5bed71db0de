"""The inspector's view of one run: a row for each loop, lane, call and agent."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import NamedTuple

from theta_bridge.columns import fitted, width_of
from theta_bridge.figures import duration, spending
from theta_bridge.pi.pictures import Line, styled
from theta_interp.budget import NOTHING, Usage
from theta_interp.diagnostics import count
from theta_interp.journal.reading import Journal, open_questions
from theta_interp.journal.steps import HOLDERS, Step
from theta_interp.journal.survey import MARKS, Survey
from theta_interp.journal.trace import failure_of, falls_short, heading_of, summary_of, uses_of
from theta_interp.report import one_line

from .cursor import Cursor, color_of, state_of_run

_FILTERS = ("", "running", "failed")
_ACTS = {"steer": "steered", "restart": "restarted"}
_QUIET_SECONDS = 30  # after which a step may be hanging
_SHARE_OF_TIME = 0.1
_MOST_INDENT, _MOST_PLACE, _MOST_QUESTIONS = 6, 12, 3


class Row(NamedTuple):
    place: str
    steps: list[Step]  # a lane and its only call are one row. A lane that has not begun has none.
    depth: int
    title: str
    label: str
    state: str


class Lanes:
    hints = "↵ open  m steer  s stop  r restart  p pause  b leave  f filter  / find  q close"

    def __init__(self, journal: Journal) -> None:
        self.journal, self.survey = journal, Survey(journal)
        self._cursor = Cursor()
        self._filter = self._wanted = ""
        self._fresh_until = 0.0
        self._list_rows()

    @property
    def selected(self) -> str:
        self.move(0)
        return self._cursor.key

    def move(self, by: float) -> None:
        self._cursor.move(self._places, by)

    def next_filter(self) -> None:
        self._filter = _FILTERS[(_FILTERS.index(self._filter) + 1) % len(_FILTERS)]
        self._list_rows()

    def find(self, text: str) -> None:
        self._wanted = text.strip().casefold()
        self._list_rows()
        if self._wanted and self._places:
            self._cursor.key = self._places[0]

    async def refresh(self) -> None:
        """Reads what is new in the journal. This process may be running the run, so a large one is read less often."""
        if time.monotonic() < self._fresh_until:
            return
        journal, started = self.journal, time.thread_time()
        before = journal.size, journal.state
        journal.refresh()
        if (journal.size, journal.state) != before:
            self.survey = Survey(journal)
            self._list_rows()
        self._fresh_until = time.monotonic() + (time.thread_time() - started) / _SHARE_OF_TIME

    def row_of(self, step: Step, depth: int = 0) -> Row:
        survey = self.survey
        if step.kind == "agent":
            turns = survey.turns[step.place]
            title, label = survey.describe_agent(step), count(len(turns), "query", "queries")
            return Row(step.place, [step], depth, title, label, survey.state(turns[-1] if turns else step))
        if step.kind == "par":
            race = step.parent if step.parent and step.parent.kind == "race" else None
            title = "race for" if race else "par for"
            return Row(step.place, [step], depth, title, survey.describe_loop(step), survey.state(race or step))
        steps = [each for each in survey.row(step) if each.kind in HOLDERS]
        title, label = heading_of(steps, survey)
        if step.parent and step.parent.graph:
            title = step.parent.graph.keys[int(step.place.rpartition("/")[2])]
        if agent := _sole_agent(step):
            label = survey.describe_agent(agent)
        return Row(step.place, steps, depth, title, label, survey.state(step))

    def _all_rows(self) -> Iterator[Row]:
        pending: list[tuple[Step | Row, int]] = [(self.journal.root, 0)]
        while pending:
            step, depth = pending.pop()
            if isinstance(step, Row):
                yield step
                continue
            is_own_row = step.kind == "agent" and not (step.parent and _sole_agent(step.parent))
            if is_own_row or step.kind in ("call", "par", "lane"):
                row = self.row_of(step, depth)
                yield row
                step, depth = row.steps[-1], depth + 1
            children: dict[int, Step | Row] = {**self._held_rows(step, depth), **step.children}
            pending += ((children[number], depth) for number in sorted(children, reverse=True))

    def _held_rows(self, loop: Step, depth: int) -> dict[int, Row]:
        rows = {}
        for number, needs in self.survey.held(loop).items():
            assert loop.graph
            label = f"waits for {', '.join(needs)}" if needs else "waits for a slot"
            rows[number] = Row(f"{loop.place}/{number}", [], depth, loop.graph.keys[number], label, "unfinished")
        return rows

    def _list_rows(self) -> None:
        self.questions = open_questions(self.journal)
        self._rows = [row for row in self._all_rows() if self._fits(row)]
        self._places = [row.place for row in self._rows]
        self._place_width = min(_MOST_PLACE, max(map(len, self._places), default=0))

    def _fits(self, row: Row) -> bool:
        if self._filter and row.state != self._filter:
            return False
        failure = row.steps and failure_of(row.steps)
        return self._wanted in f"{row.place} {row.title} {row.label} {failure or ''}".casefold()

    def heading(self, columns: int) -> list[Line]:
        journal = self.journal
        state = state_of_run(journal.state, journal.end)
        if state == "running" and journal.is_paused:
            state = "paused"
        narrowing = [f"only {self._filter}" if self._filter else "", self._wanted and f"with “{self._wanted}”"]
        position = " · ".join(filter(None, [*narrowing, self._cursor.position(self._places)]))
        spent = spending(journal.usage, journal.elapsed)
        return [
            [
                styled(f"θ /{journal.run.name}", "accent", bold=True),
                styled(f"  run {journal.id}  ", "dim"),
                styled(state, color_of(state)),
            ],
            [styled(fitted(spent, columns - width_of(position) - 1), "muted"), styled(f" {position}", "muted")],
            *self.warnings(),
        ]

    def warnings(self) -> list[Line]:
        """Lines on the provider and the answers that the run waits for, or on why it is no success."""
        end = self.journal.end
        if end and end.shortfall:
            return [[styled(f"It finished, but {one_line(end.shortfall, 200)}.", "warning")]]
        asked = [f"? {step.place}  {step.label}" for step in self.questions[:_MOST_QUESTIONS]]
        keys = [f"{count(len(self.questions), 'open question')}; press a to answer"] if asked else []
        return [[styled(text, "warning")] for text in (self.journal.wait, *keys, *asked) if text]

    def body(self, columns: int, room: int) -> list[Line]:
        if not self._rows:
            return [[styled("  Nothing matches.", "muted")]]
        return [self._line(row, columns) for row in self._rows[self._cursor.window(self._places, room)]]

    def totals(self, row: Row) -> tuple[Usage, float]:
        """What a row has spent, and its seconds. An agent's are those of its queries."""
        steps = self._work_of(row)
        return sum((self.survey.spent[step] for step in steps), NOTHING), sum(map(self.survey.seconds, steps))

    def falls_short(self, row: Row) -> bool:
        """Whether a row that is done is a loop with a failed lane, or a run that is no success."""
        return row.state == "done" and falls_short(row.steps[-1], self.survey)

    def steerable(self, row: Row) -> list[Step]:
        """The steps of a row at which a person's messages are noted."""
        agent = _sole_agent(row.steps[0]) if row.steps else None
        return [*row.steps, agent] if agent else row.steps

    def _work_of(self, row: Row) -> list[Step]:
        return self.survey.turns[row.place] if row.steps and row.steps[0].kind == "agent" else row.steps[:1]

    def _line(self, row: Row, columns: int) -> Line:
        state, (usage, seconds) = row.state, self.totals(row)
        figures = f" {duration(seconds) if row.steps else '':>6} {f'${usage.cost:.2f}' if usage.requests else '':>7}"
        start = f"{row.place:{self._place_width}} {' ' * min(row.depth, _MOST_INDENT)}"
        room = columns - len(start) - len(figures) - 4
        title = fitted(row.title, min(width_of(row.title), room // 2))
        places = [each.place for each in self.steerable(row)]
        acts = {_ACTS.get(control.action) for place in places for control in self.journal.controls.get(place, ())}
        note = "".join(f"  {act}" for act in _ACTS.values() if act in acts)
        news, color = self._news(row, state)
        text = ": ".join(filter(None, (row.label, one_line(news, columns))))
        return [
            self._cursor.pointer(row.place),
            styled(start, "dim"),
            styled("! ", "error") if self.falls_short(row) else styled(f"{MARKS[state]} ", color_of(state)),
            styled(title, "text", bold=row.place == self._cursor.key),
            styled(note, "warning"),
            styled(fitted(f"  {text}", room - width_of(title) - len(note)), color),
            styled(figures, "dim"),
        ]

    def _news(self, row: Row, state: str) -> tuple[str, str]:
        """What a row is doing or has come to, and the colour for that."""
        work = self._work_of(row)
        if not work or state == "lost":
            return "lost the race" if work else "", "muted"
        is_agent = row.steps[0].kind == "agent"
        if state == "failed":
            return failure_of(work[-1:] if is_agent else row.steps) or "", "error"
        effect = work[-1] if is_agent else _latest_effect(row.steps[-1])
        if not effect:
            return "", "muted"
        if effect.ended is not None:
            return effect.outcome.text if effect.kind == "turn" and effect.outcome else "", "muted"
        if effect in self.questions:
            return f"asks: {effect.label}", "warning"
        doing, since = _doing(effect)
        quiet = time.time() - since
        if state == "running" and quiet > _QUIET_SECONDS:
            return f"quiet for {duration(quiet)} · {doing}", "warning"
        return doing, "muted"


def _sole_agent(lane: Step) -> Step | None:
    """The agent of a lane that has just one, and so shares its row."""
    agents = [step for step in lane.children.values() if step.kind == "agent"] if lane.kind == "lane" else []
    return agents[0] if len(agents) == 1 else None


def _latest_effect(step: Step) -> Step | None:
    """The last effect of a step, or None if what came last has a row of its own."""
    while step.children:
        step = step.children[max(step.children)]
        if step.kind in ("call", "par", "lane"):
            return None
        if step.kind not in HOLDERS:
            return step
    return None


def _doing(effect: Step) -> tuple[str, float]:
    """An effect's latest tool call, and when it was last heard of. Only the end of a long turn is read."""
    assert effect.start_line
    rounds = effect.round_lines or []
    since = (rounds[-1] if rounds else effect.start_line)()["time"]
    uses = (use for line in reversed(rounds) for use in reversed(uses_of(effect, line().get("messages", []))))
    return next(uses, summary_of(effect)), since
