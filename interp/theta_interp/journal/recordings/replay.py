"""Runs a theta against a test file, with no model and no tool."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path

from ...check.model import Environment, Module
from ...diagnostics import count, listing
from ...host import Effect, Fields, SuspensionError
from ...run import Ending
from ...run.failures import PanicError
from ...source import Span
from ...values import Err, Json
from ..differences import DivergenceError, same
from ..rehearsal import QuietHost, play
from .format import Recording, asked_by, asked_in, ending_of, form_of, may_be_left_out, outcome_in
from .portable import PROJECT, Clock, Paths
from .yaml_text import Located


async def replay(module: Module, recording: Recording) -> None:
    """Raises `DivergenceError` at the first thing that is not as the test says."""
    host = _Replay(module, recording)
    ending = await play(module, recording.arguments, host, Path(PROJECT), Environment())
    wanted, found = recording.ending, host.hide(ending_of(ending))
    if unused := recording.steps[host.taken :]:
        reason = f"the run ends with {count(len(unused), 'step')} unused, from line {unused[0].line} of the test"
        raise DivergenceError(reason, _span_of(ending) or host.latest, dict(unused[0]), found)
    if not (same(wanted, found) if recording.is_recorded or "result" in wanted else _is_part(wanted, found)):
        raise DivergenceError("the run ends differently", _span_of(ending) or _last_line(module), wanted, found)


class _Replay(QuietHost):
    def __init__(self, module: Module, recording: Recording) -> None:
        self.taken = 0
        self.latest: Span | None = None
        self.hide = Paths.of_sources(module)
        self._steps, self._is_exact = recording.steps, recording.is_recorded
        self._clock = Clock()

    async def perform(self, effect: Effect) -> Fields:
        self._clock.see(effect)
        step = self._take(effect)
        if step is None:
            return {"value": self._clock.read()} if effect.kind == "now" else outcome_in({}, effect)
        if step.get("unfinished"):
            raise SuspensionError
        outcome = outcome_in(step, effect)
        if not self._is_exact and (problem := _misfit(outcome, effect)):
            raise DivergenceError(f"line {step.line} of the test: {problem}", effect.span)
        return outcome

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        if (step := self._take(limit)) and step.get("expired"):
            return False
        await work()
        return True

    def _take(self, effect: Effect) -> Located | None:
        """The next step, which must be this effect's. None for an effect that needs no step."""
        self.latest, asked = effect.span, asked_by(effect)
        step = self._steps[self.taken] if self.taken < len(self._steps) else None
        is_alike = step is not None and form_of(step) == form_of(asked) and step.get("tool") == asked.get("tool")
        if not is_alike and (effect.kind == "now" or (may_be_left_out(effect) and not self._is_exact)):
            return None
        if step is None:
            raise DivergenceError("the test has no step for this", effect.span, {}, asked)
        wanted, matches = asked_in(step), same if self._is_exact else _is_part
        if not (is_alike and (matches(wanted, asked) or matches(wanted, self.hide(asked)))):
            shown = asked if self._is_exact or not is_alike else {key: asked[key] for key in wanted if key in asked}
            reason = f"this is not what line {step.line} of the test says"
            raise DivergenceError(reason, effect.span, wanted or dict(step), shown)
        self.taken += 1
        return step


def _is_part(wanted: Json, found: Json, key: str = "") -> bool:
    """A mapping may leave keys out, and a prompt or a message may be given in part."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return all(name in found and _is_part(wanted[name], found[name], name) for name in wanted)
    if key in ("query", "system", "message", "panic") and isinstance(wanted, str) and isinstance(found, str):
        return wanted in found
    return same(wanted, found)


def _misfit(outcome: Fields, effect: Effect) -> str | None:
    """Why no real host could give this outcome."""
    value, request = outcome.get("value"), effect.request
    if effect.kind == "turn":
        is_unwanted = outcome["ending"] == "answer" and not request["answer"]
        return "this query has no type, so it takes a `reply` and not an `answer`" if is_unwanted else None
    if "error" in outcome:
        has_no_limit = outcome.get("cause") == "timeout" and "timeout" not in request
        return "this cannot fail that way" if has_no_limit or effect.kind in ("now", "sleep") else None
    if effect.kind in ("tool", "ask_human", "session_name") and not isinstance(value, str):
        return "this tool's `value` must be text; put it in quotes"
    if effect.kind == "ask_human" and value not in request.get("choices", [value]):
        return f"`value` must be {listing(request['choices'], 'or')}"
    if effect.kind == "exec" and not (isinstance(value, dict) and [*map(type, value.values())] == [int, str, str]):
        return "`value` must be a mapping with a number as `code`, and text as `stdout` and `stderr`"
    return "`value` must be a number" if effect.kind == "now" and type(value) not in (int, float) else None


def _span_of(ending: Ending | None) -> Span | None:
    if isinstance(ending, PanicError):
        return ending.sites[0].span if ending.sites else None
    return ending.span if isinstance(ending, Err) else None


def _last_line(module: Module) -> Span | None:
    statements = module.parsed.body.statements
    return module.source.span(statements[-1]) if statements else None
