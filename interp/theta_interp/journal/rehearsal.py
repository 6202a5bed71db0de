"""Runs a program over its journal, with no effect, to learn whether the two still agree."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from ..check.model import Environment, Module
from ..effects.agents import Race, RaceOutcome
from ..effects.request import AnOutcome, Fields, Request
from ..effects.tools import TimeoutOutcome
from ..effects.turns import ModelCall, Turn
from ..host import Call, Effect, Host, Part, RunHere, RunLanes, SuspensionError
from ..panics import Ending
from ..run import Terms, run
from ..run.shortfalls import Shortfalls
from ..schema.validation import InvalidError
from ..source import Span
from ..values import Ok
from . import legacy
from .differences import DivergenceError, same
from .reading import Journal
from .steps import Step


class Rehearsal(Host):
    """Each lane goes as far as the journal agrees with it, and is suspended there."""

    def __init__(self, journal: Journal) -> None:
        self.met: dict[Step, Span] = {}  # with the code that makes each now
        self.changed: dict[Step, DivergenceError] = {}  # finished steps that the program makes otherwise, or not at all
        self.outdated: list[Step] = []  # unfinished turns that it no longer asks for so
        self.cleanups: list[Step] = []  # each `defer` that has run, though its block now goes on
        self.failed: list[str] = []  # the places of the lanes and calls that end in an error
        self.unsettled: list[str] = []  # the places of those that have ended before, and now go on or end otherwise
        self.results: dict[str, Ending] = {}  # by place, of the subagents in which nothing fails
        self.mended: dict[Step, Request[Any]] = {}  # finished steps that stand, though `mendable` fields have changed
        self.shortfalls = Shortfalls()
        self.ending: Ending | None = None  # None if the program goes further than the journal
        self._journal = journal
        self._eventful = 0  # lanes, merges and forced answers so far
        self._going_on: dict[Step, list[ModelCall]] = {}  # turns, with the calls that their models wait for
        self._deferred: set[str] = set()

    async def play(self, module: Module, environment: Environment) -> Rehearsal:
        """Raises `DivergenceError` if the arguments no longer fit."""
        header = self._journal.run
        self.ending = await play(
            module, header.arguments, self, Path(header.cwd), Terms(environment, shortfalls=self.shortfalls)
        )
        served = (turn.children.get(call.number) for turn, calls in self._going_on.items() for call in calls)
        rehearsed = [self._journal.root, *filter(None, served)]
        for step in (step for holder in rehearsed for step in holder.effects()):
            if step in self.met or step in self.changed or step in self._going_on:
                continue
            defer = next((each for each in step.holders() if each.kind == "defer"), None)
            if defer and defer.place not in self._deferred:
                if defer not in self.cleanups[-1:]:
                    self.cleanups.append(defer)
            elif step.is_closed:
                reason = f"step {step.place} is no longer made; this is the line as it was"
                self.changed[step] = DivergenceError(reason, step.span, {step.name: step.label})
            elif step.round_lines:
                self.outdated.append(step)
        return self

    def raise_if_changed(self) -> None:
        for difference in self.changed.values():
            raise difference

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        step = self._step_for(effect)
        if step and step.is_closed:
            self._eventful += bool(step.failure) or step.kind == "merge"
            return step.outcome  # type: ignore[no-any-return]
        if step and (rounds := step.rounds()):
            self._going_on[step] = rounds.open_calls
            await self._serve(effect, rounds.open_calls)
        raise SuspensionError

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        step = self._step_for(limit)
        if step and step.is_closed:
            return False
        await work()
        return True

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        step = self._journal.steps.get(race.place)
        if step and step.winner is not None:
            lanes = step.children[1].children.values() if 1 in step.children else ()
            self.met |= {each: race.span for each in (step, *lanes) if each is step or each.cause == "lost"}
            winner = await run_lanes(step.winner)
            if winner is None:
                self.changed[step] = DivergenceError(f"the lane that won step {step.place} now fails", race.span)
                raise SuspensionError
            return winner
        assert isinstance(race.request, Race)
        is_lost = True
        for position in range(race.request.lanes):  # each as far as it has come, whichever may win
            try:
                is_lost &= await run_lanes(position) is None
            except SuspensionError:
                is_lost = False
        if not is_lost:
            self.unsettled += [race.place] if step and step.ended is not None else []
            raise SuspensionError
        return None

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        step = self._journal.steps.get(call.place)
        if step and step.kind == "call" and step.is_closed:
            self.met[step] = call.span
            self.failed.append(call.place)
            raise step.why_closed()
        before = self._marks()
        ending = await self._noted(call.place, run_here)
        if call.is_subagent and self._marks() == before:
            self.results[call.place] = ending
        return ending

    def _marks(self) -> tuple[int, ...]:
        """Counts that change whenever something happens which `Shortfalls` must see again."""
        return len(self.failed), len(self.shortfalls.errors), self._eventful

    async def part(self, part: Part, run_here: RunHere) -> Ending:
        if part.kind == "lane":
            self._eventful += 1
            return await self._noted(part.place, run_here, part)
        self._deferred.add(part.place)
        return await run_here()

    async def _noted(self, place: str, run_here: RunHere, lane: Part | None = None) -> Ending:
        step, ending = self._journal.steps.get(place), None
        try:
            ending = await run_here()
        finally:
            is_sound = isinstance(ending, Ok) and not (lane and lane.turned_back)
            if step and step.ended is not None and (ending is None or is_sound == bool(step.failure)):
                self.unsettled.append(place)
        if place and not isinstance(ending, Ok):
            self.failed.append(place)
        return ending

    def _step_for(self, effect: Effect[Any]) -> Step | None:
        """The journal's step at the effect's place, if it asked the same."""
        step = self._journal.steps.get(effect.place)
        if not (step and (step.is_closed or step.round_lines)):
            return None
        asked = to_builtins(effect.request)
        if step.kind == effect.request.kind and step.start_line and same(step.start_line()["request"], asked):
            if step.is_closed:
                self.met[step] = effect.span
            return step
        before = {"effect": step.kind, **(to_builtins(step.request) if step.traits else {})}  # in today's form
        now = {"effect": effect.request.kind, **asked}
        is_same = same(before, now)
        if is_same or same(_essence(before, step), _essence(now, step)):
            if step.is_closed:
                self.met[step] = effect.span
                if not is_same and effect.request.mendable:
                    self.mended[step] = effect.request
            return step
        if step.is_closed:
            self.changed[step] = DivergenceError(f"step {step.place} is not what it was", effect.span, before, now)
            raise SuspensionError
        return None

    async def _serve(self, turn: Effect[Any], calls: list[ModelCall]) -> None:
        """Follows the thetas that a model had called, and was still waiting for."""
        assert isinstance(turn.request, Turn) and turn.serve
        served = {tool["name"] for tool in turn.request.served}
        for call in (call for call in calls if call.name in served):
            with suppress(SuspensionError):
                await turn.serve(call)


def _essence(asked: Fields, step: Step) -> Fields:
    """Those fields of a request that must not change, if its step is to stand."""
    if step.kind == "turn" and step.version < 3:
        return legacy.blurred(asked)
    mendable = step.traits.mendable if step.traits else ()
    return {name: value for name, value in asked.items() if name not in mendable}


async def play(module: Module, arguments: Fields, host: Host, cwd: Path, terms: Terms) -> Ending | None:
    """A run in which the lanes go in order. None if it is suspended."""
    try:
        return await run(module, arguments, host, cwd, replace(terms, in_order=True))
    except SuspensionError:
        return None
    except InvalidError as problem:
        raise DivergenceError(f"the arguments do not fit the theta's `params:`: {problem}", None) from None
