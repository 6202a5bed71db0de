"""Makes a test of a journal."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from ..check.model import Environment, Module
from ..diagnostics import listing
from ..effects import Fields
from ..effects.agents import NewAgent, RaceOutcome
from ..effects.request import AnOutcome
from ..effects.tools import Now, TimeoutOutcome
from ..host import Call, Effect, Host, RunHere, RunLanes, SuspensionError
from ..journal.differences import DivergenceError, same
from ..journal.reading import Journal
from ..journal.rehearsal import Rehearsal, play
from ..journal.steps import Step
from ..panics import Ending
from ..run import Terms
from ..secrets import MASK, Secrets
from ..source import Span
from ..values import Json
from .format import asked_by, ending_of, given_by, outcome_in, text_of
from .portable import PROJECT, Clock, Paths

_MOST_SECONDS = 30  # with another clock, a loop that waits for a date may not end


class SecretError(Exception):
    """The run cannot be recorded without a secret. The message names it."""


async def transcribe(journal: Journal, module: Module) -> str:
    """The text of a test that repeats the run. Raises `DivergenceError` if the theta has changed, and `SecretError`.

    Secrets, paths and times flow into prompts and results, so the program is run again over their stand-ins. Where
    that sends it another way, the real paths and times stay. A secret never does.
    """
    cwd, sources = Path(journal.run.cwd), Paths.of_sources(module)
    rehearsal = await Rehearsal(journal).play(module, Environment())
    rehearsal.raise_if_changed()
    real = sources(ending_of(rehearsal.ending))
    # What lies beneath a turn is the model's doing, and the turn's outcome stands for it.
    met = {step: span for step, span in rehearsal.met.items() if all(each.kind != "turn" for each in step.holders())}
    reads_clock = any(step.kind == "now" for step in met)

    secrets = Secrets.of(cwd)
    inputs = [
        journal.run.arguments,
        *(given_by(step.request, step.outcome) for step in met if step.is_closed and step.traits),
    ]
    masked = secrets.mask(inputs)
    has_secrets = masked != inputs

    # Like another time, a mask may change the value, such as a length, and leave the steps as they are.
    for is_exact in (True, False) if has_secrets else (True,):
        for paths in (Paths.hiding(cwd), Paths({})):
            hide = partial(_hidden, paths, secrets)
            for clock in (Clock(), None) if reads_clock else (None,):
                host, arguments = _Transcriber(met, hide, clock), hide(journal.run.arguments)
                with suppress(DivergenceError), anyio.move_on_after(_MOST_SECONDS):
                    ending = sources(ending_of(await play(module, arguments, host, Path(PROJECT), Terms())))
                    is_alike = (
                        same(hide(ending), hide(real)) if is_exact and not clock else ending.keys() == real.keys()
                    )
                    if is_alike and not host.unmet:
                        return text_of(*secrets.mask([arguments, sources(host.steps), ending]))
    if has_secrets:
        names = listing(sorted(set(MASK.findall(json.dumps(masked)))))
        raise SecretError(f"it goes another way with {names} in place of the secret, and a recording holds no secret")
    raise DivergenceError("the run does not replay as it ran", None)


def _hidden(paths: Paths, secrets: Secrets, value: Json) -> Json:
    return paths(secrets.mask(value))


class _Transcriber(Host):
    def __init__(self, sites: Mapping[Step, Span], hide: Callable[[Json], Json], clock: Clock | None) -> None:
        self.steps: list[Fields] = []
        self.unmet = {step.place: (step, span) for step, span in sites.items() if step.cause != "lost"}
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
            if given or not isinstance(request, NewAgent):  # its queries name it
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

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        step = self._meet(race.place, race.span)
        self.steps.append(asked_by(race.request) | ({"winner": step.winner} if step else {}))
        return await run_lanes(step.winner if step else None)

    def _meet(self, place: str, span: Span) -> Step | None:
        step, was_at = self.unmet.pop(place, (None, span))
        if was_at != span:
            raise DivergenceError("the stand-ins send the run another way", span)
        return step
