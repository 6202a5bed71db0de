"""Makes a test of a journal."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

import anyio

from ..check.model import Environment, Module
from ..effects import Fields
from ..effects.request import AnOutcome
from ..effects.tools import Now, TimeoutOutcome
from ..host import Call, Effect, Host, RunHere, SuspensionError
from ..journal.differences import DivergenceError, same
from ..journal.reading import Journal
from ..journal.rehearsal import Rehearsal, play
from ..journal.steps import Step
from ..run import Ending
from ..source import Span
from .format import asked_by, ending_of, given_by, outcome_in, text_of
from .portable import PROJECT, Clock, Paths

_MOST_SECONDS = 30  # with another clock, a loop that waits for a date may not end


async def transcribe(journal: Journal, module: Module) -> str:
    """Raises `DivergenceError` if the theta has changed.

    Paths and times flow into prompts and results, so the program is run again over their stand-ins. Where that sends
    it another way, the real ones stay.
    """
    cwd, sources = Path(journal.run.cwd), Paths.of_sources(module)
    rehearsal = await Rehearsal(journal).play(module, Environment())
    rehearsal.raise_if_changed()
    real = sources(ending_of(rehearsal.ending))
    # What lies beneath a turn is the model's doing, and the turn's outcome stands for it.
    met = {step: span for step, span in rehearsal.met.items() if all(each.kind != "turn" for each in step.holders())}
    reads_clock = any(step.kind == "now" for step in met)
    for hide in (Paths.hiding(cwd), Paths({})):
        for clock in (Clock(), None) if reads_clock else (None,):
            host, arguments = _Transcriber(met, hide, clock), hide(journal.run.arguments)
            with suppress(DivergenceError), anyio.move_on_after(_MOST_SECONDS):
                ending = sources(ending_of(await play(module, arguments, host, Path(PROJECT), Environment())))
                is_alike = ending.keys() == real.keys() if clock else same(hide(ending), hide(real))
                if is_alike and not host.unmet:
                    return text_of(arguments, sources(host.steps), ending)
    raise DivergenceError("the run does not replay as it ran", None)


class _Transcriber(Host):
    def __init__(self, sites: Mapping[Step, Span], hide: Paths, clock: Clock | None) -> None:
        self.steps: list[Fields] = []
        self.unmet = {step.place: (step, span) for step, span in sites.items()}
        self._hide, self._clock = hide, clock

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        request, step = effect.request, self._meet(effect.place, effect.span)
        if not step:
            self.steps.append({**asked_by(request), "unfinished": True})
            raise SuspensionError
        if self._clock:
            self._clock.see(request)
        if self._clock and isinstance(request, Now):
            given = {"value": self._clock.read()}
        else:
            given = self._hide(given_by(request, step.outcome))
            self.steps.append(asked_by(request) | given)
        return outcome_in(given, request)  # type: ignore[no-any-return]

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        if step := self._meet(call.place, call.span):
            reason = {"error": step.failure} if step.cause == "undelivered" else {}
            self.steps.append({"stopped": call.name, "place": call.place, **reason})
            raise step.why_closed()
        return await run_here()

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        is_expired = self._meet(limit.place, limit.span) is not None
        self.steps.append({**asked_by(limit.request), "expired": is_expired})
        if not is_expired:
            await work()
        return not is_expired

    def _meet(self, place: str, span: Span) -> Step | None:
        step, was_at = self.unmet.pop(place, (None, span))
        if was_at != span:
            raise DivergenceError("the stand-ins send the run another way", span)
        return step
