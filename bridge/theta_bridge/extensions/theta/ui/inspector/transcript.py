"""The inspector's view of what one subagent or agent has been told, has said and has done."""

from __future__ import annotations

from collections.abc import Iterator

from theta_bridge.columns import wrapped
from theta_bridge.figures import duration, spending
from theta_bridge.pi.pictures import Line, styled
from theta_interp.journal.steps import Step
from theta_interp.journal.survey import MARKS
from theta_interp.journal.trace import Text, failure_of, texts_of, title_of

from .cursor import color_of
from .lanes import Lanes, Row

_BRIEF_LINES, _MOST_CHARACTERS = 4, 20_000
_NEVER_BRIEF = ("reply", "steering", "error")
_COLORS = {"steering": "warning", "error": "error"}


class Transcript:
    hints = "↑↓  ↵ long or brief  m steer  s stop  r restart  p pause  ← back  q close"

    def __init__(self, lanes: Lanes, place: str) -> None:
        self.place = place
        self._lanes, self._is_brief = lanes, True
        self._top: int | None = None  # None keeps the end in view
        self._last_top = 0
        self._drawn: dict[Step, tuple[object, list[Line]]] = {}  # each with what it depends on

    def move(self, by: float) -> None:
        top = max(0, (self._last_top if self._top is None else self._top) + by)
        self._top = int(top) if top < self._last_top else None

    def toggle_length(self) -> None:
        self._is_brief = not self._is_brief

    def heading(self, columns: int) -> list[Line]:
        survey, step = self._lanes.survey, self._lanes.journal.steps.get(self.place)
        if not step:
            return [[styled(f"Step {self.place} has yet to start.", "muted")]]
        row = self._lanes.row_of(step)
        usage, seconds = self._lanes.totals(row)
        state = "paused" if row.state == "running" and survey.journal.is_paused else row.state
        if self._lanes.falls_short(row):
            state = "fell short"
        facts = spending(usage, seconds) + (f" · {usage.cached:,} tokens cached" if usage.cached else "")
        return [
            [styled(f"{self.place}  ".lstrip(), "dim"), styled(row.title, "accent", bold=True), f"  {row.label}"],
            [styled(state, color_of(state)), styled(f" · {facts}", "muted")],
            *self._lanes.warnings(),
        ]

    def body(self, columns: int, room: int) -> list[Line]:
        step = self._lanes.journal.steps.get(self.place)
        lines = list(self._lines(step, columns)) if step else []
        self._last_top = max(0, len(lines) - room)
        top = self._last_top if self._top is None else min(self._top, self._last_top)
        return lines[top : top + room]

    def _lines(self, step: Step, columns: int) -> Iterator[Line]:
        journal, survey, row = self._lanes.journal, self._lanes.survey, self._lanes.row_of(step)
        own = row.steps
        if any(control.action == "restart" for each in own for control in journal.controls.get(each.place, ())):
            yield [styled("You restarted it. This is its latest try.", "warning")]

        def is_inside(each: Step) -> bool:
            return each in own or not (each.kind in ("par", "lane") or each.is_subagent)

        tops = survey.turns[step.place] if step.kind == "agent" else [step]
        for each in (each for top in tops for each in top.walk(is_inside)):
            if not is_inside(each):
                inner = self._lanes.row_of(each)
                yield self._title(each, f"{inner.title}  {inner.label}", inner)
            elif each.kind == "agent":
                yield self._title(each, f"new agent {survey.describe_agent(each)}")
            elif each.traits and each.kind != "race":
                yield self._title(each, f"query to {survey.name_of(each)}" if each.agent else title_of(each))
                yield from self._texts(each, columns)
        for text in (text for each in self._lanes.steerable(row) for text in each.steering):
            remark = "not heard yet" if row.state == "running" else "not heard"
            yield from self._text(Text("steering", "Steered", f"{text} ({remark})"), columns)
        ending = failure_of(own) if step.place else journal.end and journal.end.text
        if ending and not (step.place and any(each.traits and each.failure for each in survey.row(step))):
            last = Text("error", "Error", ending) if step.failure else Text("other", "Outcome", ending)
            yield from self._text(last, columns)

    def _title(self, step: Step, title: str, row: Row | None = None) -> Line:
        """`row` is the step's own, if it has one among the lanes."""
        survey = self._lanes.survey
        state = row.state if row else survey.state(step)
        facts = f"  {step.place} · {duration(survey.seconds(step))}"
        facts += f" · ${survey.spent[step].cost:.2f}" if survey.spent[step].requests else ""
        mark, color = ("!", "error") if row and self._lanes.falls_short(row) else (MARKS[state], color_of(state))
        return [styled(f"{mark} {title}", color, bold=True), styled(facts, "dim")]

    def _texts(self, step: Step, columns: int) -> list[Line]:
        version = len(step.round_lines or ()), step.ended, columns, self._is_brief
        if step not in self._drawn or self._drawn[step][0] != version:
            texts = texts_of(step, self._lanes.journal)
            texts = [text for text in texts if not (self._is_brief and text.kind == "system")]
            self._drawn[step] = version, [line for text in texts for line in self._text(text, columns)]
        return self._drawn[step][1]

    def _text(self, said: Text, columns: int) -> list[Line]:
        kind, title, text = said
        is_brief = self._is_brief and kind not in _NEVER_BRIEF
        if is_brief and kind in ("call", "arguments"):
            text = " ".join(text[:_MOST_CHARACTERS].split())
        kept = text[: _BRIEF_LINES * columns if is_brief else _MOST_CHARACTERS]
        parts = wrapped(kept, columns - 4)
        shown = parts[:_BRIEF_LINES] if is_brief else parts
        heading = styled(f"  {title}", _COLORS.get(kind, "accent"))
        color = "muted" if kind == "result" else "text"
        if len(parts) == 1 and kept == text and len(wrapped(f"  {title}  {text}", columns)) == 1:
            return [[heading, styled(f"  {parts[0]}", color)]]
        lines: list[Line] = [[heading]]
        lines += ([styled(f"    {part}", color)] for part in shown)
        if len(shown) < len(parts) or kept != text:
            where = "↵ shows more" if is_brief else "`theta trace --full` shows all"
            lines.append([styled(f"    … {len(text):,} characters; {where}", "dim")])
        return lines
