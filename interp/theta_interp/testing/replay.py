"""Runs a theta against a test file, with no model and no tool."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from ..check.model import Module
from ..diagnostics import count, listing
from ..effects import Fields, Outcome
from ..effects.agents import NewAgent, RaceOutcome
from ..effects.request import NO_DEFAULT, AnOutcome
from ..effects.tools import AskHuman, Now, Sleep, TimeoutOutcome
from ..effects.turns import Turn, TurnOutcome
from ..host import Call, Effect, Host, RunHere, RunLanes, StoppedError, SuspensionError, UndeliveredError
from ..journal.differences import DivergenceError, same
from ..journal.legacy import blurred
from ..journal.rehearsal import play
from ..panics import Ending, PanicError
from ..run import Terms
from ..secrets import masked_like
from ..source import Span
from ..values import Err, Json
from .format import Recording, asked_by, asked_in, ending_of, explained, form_of, outcome_in
from .portable import PROJECT, Clock, Paths
from .yaml_text import Located


async def replay(module: Module, recording: Recording) -> None:
    """Raises `DivergenceError` at the first thing that is not as the test says."""
    await _play(module, recording, _Replay(module, recording))


async def reworded(module: Module, recording: Recording) -> dict[int, Fields]:
    """The steps whose prompts have changed, as they are now, by index. Any other change raises `DivergenceError`."""
    host = _Rewording(module, recording)
    await _play(module, recording, host)
    return host.reworded


async def _play(module: Module, recording: Recording, host: _Replay) -> None:
    ending = await play(module, recording.arguments, host, Path(PROJECT), Terms())
    wanted, found = recording.ending, masked_like(recording.ending, host.hide(ending_of(ending)))
    if unused := recording.steps[host.taken :]:
        reason = f"the run ends with {count(len(unused), 'step')} unused, from line {unused[0].line} of the test"
        raise DivergenceError(reason, _span_of(ending) or host.latest, dict(unused[0]), found)
    if not (same(wanted, found) if recording.is_recorded or "result" in wanted else _is_part(wanted, found)):
        raise DivergenceError("the run ends differently", _span_of(ending) or _last_line(module), wanted, found)


class _Replay(Host):
    def __init__(self, module: Module, recording: Recording) -> None:
        self.taken = 0
        self.latest: Span | None = None
        self.hide = Paths.of_sources(module)
        self._steps, self._is_exact = recording.steps, recording.is_recorded
        self._version, self._clock = recording.version, Clock()

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        request = effect.request
        self._clock.see(request)
        step = self._take(effect)
        if step is None:
            step = Located({"value": self._clock.read()} if isinstance(request, Now) else {})
        if step.get("unfinished"):
            raise SuspensionError
        try:
            outcome: AnOutcome = outcome_in(step, request)
        except ValueError as error:
            raise DivergenceError(f"line {step.line} of the test: {explained(error)}", effect.span) from None
        if isinstance(outcome, TurnOutcome):
            outcome.is_lenient = self._version == 1
            if outcome.ending == "exhausted" and self._version > 1:
                outcome.rounds = getattr(request, "max_rounds", 0)
        if not self._is_exact and (problem := _misfit(outcome, effect)):
            raise DivergenceError(f"line {step.line} of the test: {problem}", effect.span)
        return outcome

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        step = self._next()
        if step and step.get("stopped") == call.name and str(step.get("place", call.place)) == call.place:
            self.taken += 1
            raise UndeliveredError(step.get("error")) if step.get("error") else StoppedError
        return await run_here()

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        if (step := self._take(limit)) and step.get("expired"):
            return False
        await work()
        return True

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        step = self._take(race)
        return await run_lanes(step.get("winner") if step else None)

    def _next(self) -> Located | None:
        return self._steps[self.taken] if self.taken < len(self._steps) else None

    def _take(self, effect: Effect[Any]) -> Located | None:
        """The next step, which must be this effect's. None for an effect that needs no step."""
        self.latest, asked, step = effect.span, asked_by(effect.request), self._next()
        is_alike = step is not None and form_of(step) == form_of(asked) and step.get("tool") == asked.get("tool")
        may_be_left_out = effect.request.default_in_test is not NO_DEFAULT and not self._is_exact
        if not is_alike and (may_be_left_out or isinstance(effect.request, Now | NewAgent)):
            return None
        if step is None:
            raise DivergenceError("the test has no step for this", effect.span, {}, asked)
        wanted = asked_in(step)
        if not (is_alike and self._agrees(wanted, asked)):
            shown = asked if self._is_exact or not is_alike else {key: asked[key] for key in wanted if key in asked}
            reason = f"this is not what line {step.line} of the test says"
            raise DivergenceError(reason, effect.span, wanted or dict(step), shown)
        self.taken += 1
        return step

    def _agrees(self, wanted: Fields, asked: Fields) -> bool:
        if self._version == 1 and "query" in asked and self._matches(blurred(wanted), blurred(asked)):
            return True
        return self._matches(wanted, asked)

    def _matches(self, wanted: Fields, asked: Fields) -> bool:
        matches = same if self._is_exact else _is_part
        return matches(wanted, asked) or matches(wanted, masked_like(wanted, self.hide(asked)))


class _Rewording(_Replay):
    """Lets the wording of a query differ."""

    def __init__(self, module: Module, recording: Recording) -> None:
        super().__init__(module, recording)
        self.reworded: dict[int, Fields] = {}
        self._prompts = {step.get("query") for step in recording.steps}

    def _agrees(self, wanted: Fields, asked: Fields) -> bool:
        if super()._agrees(wanted, asked):
            return True
        asked = self.hide(asked)
        if "query" not in asked or not same(_without_wording(wanted), _without_wording(asked)):
            return False
        if asked["query"] != wanted.get("query") and asked["query"] in self._prompts:
            return False  # it has moved, and would get another query's answer
        given = {key: value for key, value in self._steps[self.taken].items() if key not in wanted}
        self.reworded[self.taken] = asked | given
        return True


def _without_wording(asked: Fields) -> Fields:
    """A schema has descriptions. If more of it has changed, the answer no longer fits, and the run goes another way."""
    return {**asked, "query": "", "system": "", "schema": "schema" in asked}


def _is_part(wanted: Json, found: Json, key: str = "") -> bool:
    """A mapping may leave keys out, and a prompt or a message may be given in part."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return all(name in found and _is_part(wanted[name], found[name], name) for name in wanted)
    if key in ("query", "system", "message", "panic") and isinstance(wanted, str) and isinstance(found, str):
        return wanted in found
    return same(wanted, found)


def _misfit(outcome: Outcome[Any], effect: Effect[Any]) -> str | None:
    """Why no real host could give this outcome."""
    request = effect.request
    if isinstance(request, Turn) and isinstance(outcome, TurnOutcome):
        is_unwanted = outcome.ending == "answer" and not request.answer
        return "this query has no type, so it takes a `reply` and not an `answer`" if is_unwanted else None
    if outcome.error is not None:
        has_no_limit = outcome.cause == "timeout" and not getattr(request, "timeout", None)
        return "this cannot fail that way" if has_no_limit or isinstance(request, Now | Sleep) else None
    if isinstance(request, AskHuman) and request.choices and outcome.value not in request.choices:
        return f"`value` must be {listing(request.choices, 'or')}"
    return "`value` is empty" if outcome.value is None and request.default_in_test is not None else None


def _span_of(ending: Ending | None) -> Span | None:
    if isinstance(ending, PanicError):
        return ending.sites[0].span if ending.sites else None
    return ending.span if isinstance(ending, Err) else None


def _last_line(module: Module) -> Span | None:
    statements = module.parsed.body.statements
    return module.source.span(statements[-1]) if statements else None
