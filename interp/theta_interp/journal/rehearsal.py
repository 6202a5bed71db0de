"""Runs a program over its journal, with no effect, to learn whether the two still agree."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path

from ..check.model import Environment, Module
from ..diagnostics import Diagnostic
from ..host import Call, Effect, Fields, Host, SuspensionError
from ..run import Ending, run
from ..schema.validation import InvalidError
from ..source import Span
from .differences import DivergenceError, same
from .journaling import request_of
from .reading import Journal
from .steps import Step


def _recorded(journal: Journal, effect: Effect) -> Step | None:
    """The step that gives an effect its outcome, if there is one. Raises `DivergenceError`."""
    step = journal.steps.get(effect.place)
    if not (step and step.is_closed):
        return None
    before, now = {"effect": step.kind, **step.request}, {"effect": effect.kind, **request_of(effect)}
    if not same(before, now):
        raise DivergenceError(f"step {step.place} is not what it was", effect.span, before, now)
    return step


class QuietHost:
    """The part of a host that has nothing to do when no one watches."""

    def begin(self, call: Call) -> None:
        pass

    def end(self, call: Call, failure: str | None) -> None:
        pass

    def warn(self, diagnostic: Diagnostic) -> None:
        pass


class Rehearsal(QuietHost):
    """Each lane goes as far as the journal does, and is suspended there."""

    def __init__(self, journal: Journal) -> None:
        self.met: dict[Step, Span] = {}  # with the code that makes each now
        self._journal = journal

    async def play(self, module: Module, environment: Environment) -> Ending | None:
        """None if the program goes further than the journal. Raises `DivergenceError`."""
        header = self._journal.run
        ending = await play(module, header.arguments, self, Path(header.cwd), environment)
        for step in self._journal.root.effects():
            if step.is_closed and step not in self.met:
                reason = f"step {step.place} is no longer made; this is the line as it was"
                raise DivergenceError(reason, step.span, {step.name: step.label})
        return ending

    async def perform(self, effect: Effect) -> Fields:
        if not (step := _recorded(self._journal, effect)):
            raise SuspensionError
        self.met[step] = effect.span
        return step.outcome

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        if step := _recorded(self._journal, limit):
            self.met[step] = limit.span
        else:
            await work()
        return step is None


async def play(module: Module, arguments: Fields, host: Host, cwd: Path, environment: Environment) -> Ending | None:
    """A run in which the lanes go in order. None if it is suspended."""
    try:
        return await run(module, arguments, host, cwd, environment, in_order=True)
    except SuspensionError:
        return None
    except InvalidError as problem:
        raise DivergenceError(f"the arguments do not fit the theta's `params:`: {problem}", None) from None
