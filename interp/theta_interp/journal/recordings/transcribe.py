"""Makes a test of a journal."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

import anyio

from ...check.model import Environment, Module
from ...host import Effect, Fields, SuspensionError
from ...source import Span
from ..differences import DivergenceError, same
from ..reading import Journal
from ..rehearsal import QuietHost, Rehearsal, play
from ..steps import Step
from .format import asked_by, ending_of, given_by, text_of
from .portable import PROJECT, Clock, Paths

_MOST_SECONDS = 30  # with another clock, a loop that waits for a date may not end


async def transcribe(journal: Journal, module: Module) -> str:
    """Raises `DivergenceError` if the theta has changed.

    Paths and times flow into prompts and results, so the program is run again over their stand-ins. Where that sends
    it another way, the real ones stay.
    """
    cwd, sources = Path(journal.run.cwd), Paths.of_sources(module)
    rehearsal = Rehearsal(journal)
    real = sources(ending_of(await rehearsal.play(module, Environment())))
    reads_clock = any(step.kind == "now" for step in rehearsal.met)
    for hide in (Paths.hiding(cwd), Paths({})):
        for clock in (Clock(), None) if reads_clock else (None,):
            host, arguments = _Transcriber(rehearsal.met, hide, clock), hide(journal.run.arguments)
            with suppress(DivergenceError), anyio.move_on_after(_MOST_SECONDS):
                ending = sources(ending_of(await play(module, arguments, host, Path(PROJECT), Environment())))
                is_alike = ending.keys() == real.keys() if clock else same(hide(ending), hide(real))
                if is_alike and not host.unmet:
                    return text_of(arguments, sources(host.steps), ending)
    raise DivergenceError("the run does not replay as it ran", None)


class _Transcriber(QuietHost):
    def __init__(self, sites: Mapping[Step, Span], hide: Paths, clock: Clock | None) -> None:
        self.steps: list[Fields] = []
        self.unmet = {step.place: (step, span) for step, span in sites.items()}
        self._hide, self._clock = hide, clock

    async def perform(self, effect: Effect) -> Fields:
        if not (step := self._meet(effect)):
            self.steps.append({**asked_by(effect), "unfinished": True})
            raise SuspensionError
        if self._clock:
            self._clock.see(effect)
            if effect.kind == "now":
                return {"value": self._clock.read()}
        outcome: Fields = self._hide({**step.outcome, "messages": None})
        self.steps.append(asked_by(effect) | given_by(effect.kind, outcome))
        return outcome

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        is_expired = self._meet(limit) is not None
        self.steps.append({**asked_by(limit), "expired": is_expired})
        if not is_expired:
            await work()
        return not is_expired

    def _meet(self, effect: Effect) -> Step | None:
        step, span = self.unmet.pop(effect.place, (None, effect.span))
        if span != effect.span:
            raise DivergenceError("the stand-ins send the run another way", effect.span)
        return step
