"""`theta trace --follow`: a line for each thing that happens in a run, until it ends."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator

from theta_interp.journal import events
from theta_interp.journal.reading import Journal
from theta_interp.journal.steps import Step
from theta_interp.journal.trace import name_of_lane, summary_of, texts_of, title_of, uses_of
from theta_interp.report import Paint

from ..columns import fitted
from ..figures import duration
from . import trace_text

_POLL_SECONDS = 0.1  # no event tells of a lock that a killed process has let go


def wait_for_end(journal: Journal) -> None:
    while journal.state == "running":
        time.sleep(_POLL_SECONDS)
        journal.refresh()


class Follower:
    def __init__(self, journal: Journal, columns: int, paint: Paint, *, with_texts: bool) -> None:
        self._journal, self._columns, self._paint, self._with_texts = journal, columns, paint, with_texts

    def follow(self) -> None:
        while self._journal.state == "running":
            sys.stdout.flush()
            time.sleep(_POLL_SECONDS)
            sys.stdout.writelines(f"{line}\n" for line in self._news())

    def _news(self) -> list[str]:
        lines: list[str] = []
        self._journal.refresh(lambda event: lines.extend(self._lines(event)))
        return lines

    def _lines(self, event: events.Event) -> Iterator[str]:
        place = getattr(event, "place", "")
        step = self._journal.steps.get(place)
        match event:
            case events.Controlled():
                yield self._line(place, self._paint("warning", "!"), trace_text.act(event.action, event.text))
            case events.Logged():
                yield self._line(place, self._paint("dim", "·"), f"line {event.at[1]}: {event.text}")
            case events.Waited() if event.text:
                yield self._line(place, self._paint("warning", "!"), event.text)
            case events.Started() if step:
                yield self._about(step, "running", summary_of(step))
            case events.Round() if step:
                yield from (self._about(step, "running", use) for use in uses_of(step, event.messages))
            case events.Finished() if step:
                yield self._ending(step, summary_of(step))
                if self._with_texts:
                    yield from (f"    {line}" for line in trace_text.texts(texts_of(step, self._journal), self._paint))
            case events.Returned() if step and step.place and step.cause == "failure":
                if not any(child.failure for child in step.children.values()):  # or that has been told
                    yield self._ending(step, title_of(step))

    def _ending(self, step: Step, what: str) -> str:
        took = duration((step.ended or 0) - step.started, is_precise=True)
        return self._about(step, "failed" if step.failure else "done", f"{took}  {step.failure or what}")

    def _about(self, step: Step, state: str, text: str) -> str:
        """A line about a step, which is named by its lane's item, or else by its call."""
        around = [step, *step.holders()]
        lane = next((each for each in around if each.kind == "lane"), None)
        name = name_of_lane(lane) if lane else next(each.name for each in around if each.kind == "call")
        return self._line(step.place, trace_text.mark(state, self._paint), f"{name[:30]}  {text}")

    def _line(self, place: str, mark: str, text: str) -> str:
        start = f"{duration(self._journal.seconds, is_precise=True):>7}  {place:<9}"
        return f"{self._paint('dim', start)} {mark} {fitted(text, self._columns - len(start) - 3).rstrip()}"
