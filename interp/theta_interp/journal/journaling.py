"""The host that writes a run's journal."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec import to_builtins

from ..budget import Usage
from ..effects.agents import RaceOutcome
from ..effects.request import AnOutcome, Fields, Outcome
from ..effects.tools import TimeoutOutcome
from ..host import Call, Effect, Host, Part, RunHere, RunLanes, UndeliveredError, Wrapper
from ..panics import Ending
from ..run.explaining import is_unanswered, panic_place, reason_for
from ..run.text import label_for
from ..source import Span
from ..values import Ok
from . import events
from .writer import JournalWriter

_MOST_LOGS = 10_000  # that a journal keeps


class JournalingHost(Wrapper):
    """A request is written before its effect starts, and an outcome before the program sees it."""

    def __init__(self, inner: Host, writer: JournalWriter) -> None:
        super().__init__(inner)
        self.writer = writer
        self._unwritten: dict[str, Part] = {}  # a lane that only computes is not worth a line
        self._graphs: set[str] = set()  # the places of those that have been written
        self._logs = 0

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        if not effect.so_far:
            self._start(effect)
        effect.keep = partial(self._keep, effect.place)
        outcome = await self.inner.perform(effect)
        self._finish(effect.place, outcome)
        return outcome

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        self._start(limit)
        is_finished = await self.inner.within(limit, work)
        self.writer.write(events.Finished, place=limit.place, outcome={"expired": not is_finished})
        return is_finished

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        self._start(race)
        winner = await self.inner.race(race, run_lanes)
        self._finish(race.place, RaceOutcome(winner=winner))
        return winner

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        self._write_parts_around(call.place)
        at, label = self.writer.locate(call.span), label_for(*call.spec.arguments.values())
        self.writer.note(events.Called, place=call.place, name=call.name, at=at, subagent=call.is_subagent, label=label)
        ending: Ending | UndeliveredError | None = None
        try:
            ending = await self.inner.call(call, run_here)
            return ending
        except UndeliveredError as failure:
            ending = failure
            raise
        finally:
            self._return(call.place, ending)

    async def part(self, part: Part, run_here: RunHere) -> Ending:
        if part.graph and (loop := part.place.rpartition("/")[0]) not in self._graphs:
            self._write_parts_around(loop)
            self._graphs.add(loop)
            self.writer.note(events.Graphed, place=loop, keys=part.graph.keys, after=part.graph.after)
        self._unwritten[part.place] = part
        if part.graph:  # its lanes begin in no fixed order, so one that is missing is one that waits
            self._write_parts_around(part.place)
        ending = None
        try:
            ending = await self.inner.part(part, run_here)
            if not isinstance(ending, Ok) or part.turned_back:
                self._write_parts_around(part.place)
            return ending
        finally:
            if not self._unwritten.pop(part.place, None):
                self._return(part.place, ending, part.turned_back)

    def log(self, text: str, span: Span, place: str) -> None:
        self._logs += 1
        if self._logs <= _MOST_LOGS:
            self._write_parts_around(place)
            self.writer.note(events.Logged, place=place, at=self.writer.locate(span), text=text)
        self.inner.log(text, span, place)

    def control(self, action: events.Action, place: str = "", text: str = "") -> None:
        """Notes what a person has done to the run."""
        self.writer.note(events.Controlled, place=place, action=action, text=text)
        if action == "restart":
            self._graphs.clear()

    def _start(self, effect: Effect[Any]) -> None:
        self._write_parts_around(effect.place)
        at = self.writer.locate(effect.span)
        self.writer.write(
            events.Started, place=effect.place, kind=effect.request.kind, at=at, request=to_builtins(effect.request)
        )

    def _keep(self, place: str, messages: list[Fields], usage: Usage) -> None:
        self.writer.write(events.Round, place=place, messages=messages, usage=usage)
        self.writer.has_outcomes = True

    def _finish(self, place: str, outcome: Outcome[Any]) -> None:
        self.writer.write(events.Finished, place=place, outcome=to_builtins(outcome))
        self.writer.has_outcomes = True

    def _return(self, place: str, ending: Ending | UndeliveredError | None, turned_back: str | None = None) -> None:
        if isinstance(ending, Ok) and turned_back:
            failure = f"its work was turned back: {turned_back[:2000]}"
            self.writer.note(events.Returned, place=place, failure=failure, cause="turned_back")
        elif isinstance(ending, Ok):
            self.writer.note(events.Returned, place=place, failure=None)
        elif isinstance(ending, UndeliveredError):
            self.writer.note(events.Returned, place=place, failure=str(ending), cause="undelivered")
        elif ending is None:
            self.writer.note(events.Returned, place=place, failure="cut short", cause="cut_short")
        else:
            cause: events.Cause = "unanswered" if is_unanswered(ending) else "failure"
            self.writer.note(
                events.Returned, place=place, failure=reason_for(ending)[:2000] + panic_place(ending), cause=cause
            )

    def _write_parts_around(self, place: str) -> None:
        around = []
        while self._unwritten and place:
            if place in self._unwritten:
                around.append(self._unwritten.pop(place))
            place = place.rpartition("/")[0]
        for part in reversed(around):
            at, label = self.writer.locate(part.span), label_for(part.item) if part.kind == "lane" else ""
            self.writer.note(events.Entered, place=part.place, kind=part.kind, at=at, label=label, among=part.among)
