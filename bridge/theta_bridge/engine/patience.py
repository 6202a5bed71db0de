"""Waits out a model's limit or outage, for one run. One request probes, and the rest follow when it succeeds."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import anyio

from theta_interp.effects.turns import Failure
from theta_interp.host import SuspensionError
from theta_interp.report import one_line

_FIRST_SECONDS, _LONGEST_SECONDS = 1.0, 300.0  # between probes, where the provider names no time
_MOST_WORDS = 300  # characters of what a provider says


@dataclass(slots=True)
class _Trouble:
    failure: Failure
    deadline: float  # of the patience, in seconds since 1970, which go on while the machine sleeps
    next_probe: float = 0
    pause: float = _FIRST_SECONDS
    prober: object = None  # whose request is finding out
    is_told: bool = False
    changed: anyio.Event = field(default_factory=anyio.Event)

    @property
    def reason(self) -> str:
        return self.failure.kind.replace("_", " ")

    @property
    def words(self) -> str:
        return f": {one_line(self.failure.message, _MOST_WORDS)}" if self.failure.message else ""

    def wake_waiters(self) -> None:
        self.changed.set()
        self.changed = anyio.Event()


class Patience:
    """The patience of one run, which is renewed whenever a model has come back."""

    def __init__(self, seconds: float, waits: dict[str, str], tell: Callable[[str, bool], None]) -> None:
        """`waits` says what is waited for now. `tell` hears each wait, or "" for its end, and whether it is new."""
        self.troubles: dict[str, _Trouble] = {}  # by model
        self._seconds, self._waits, self._tell = seconds, waits, tell
        self._waiters: Counter[str] = Counter()

    def note(self, model: str, failure: Failure | None, asker: object) -> None:
        """Hears how a request has gone."""
        trouble = self.troubles.get(model)
        if trouble and trouble.prober is not asker:  # it left before the trouble was known
            if not failure:
                trouble.next_probe = 0
        elif failure and (failure.may_pass or failure.needs_person):
            trouble = self.troubles.setdefault(model, _Trouble(failure, time.time() + self._seconds))
            trouble.failure, trouble.prober = failure, None
            trouble.next_probe = time.time() + (max(failure.retry_after, 0.5) if failure.retry_after else trouble.pause)
            trouble.pause = min(2 * trouble.pause, _LONGEST_SECONDS)
        elif trouble:
            del self.troubles[model]
        if trouble:
            trouble.wake_waiters()

    def holds_back(self, model: str, asker: object) -> bool:
        return model in self.troubles and self.troubles[model].prober is not asker

    def withdraw(self, asker: object) -> None:
        """Lets another probe in the place of a request that never went, or never came back."""
        for trouble in self.troubles.values():
            if trouble.prober is asker:
                trouble.prober = None
                trouble.wake_waiters()

    async def until_open(self, model: str, asker: object) -> None:
        """Returns when a request may go. Raises `SuspensionError` when waiting cannot help, or has taken too long."""
        self._waiters[model] += 1
        try:
            await self._wait(model, asker)
        finally:
            self._waiters[model] -= 1
            if not self._waiters[model] and self._waits.pop(model, ""):
                self._tell("", False)

    async def _wait(self, model: str, asker: object) -> None:
        while trouble := self.troubles.get(model):
            if trouble.failure.needs_person:
                raise refusal_of(model, trouble.failure)
            now = time.time()
            form = "%H:%M:%S" if trouble.next_probe < now + 80_000 else "%b %d %H:%M"
            when = time.strftime(form, time.localtime(trouble.next_probe or now))
            if trouble.prober is None and now >= trouble.next_probe:
                trouble.prober = asker
                return
            if trouble.prober is None and now >= trouble.deadline:
                reason = f"{model}'s {trouble.reason} has outlasted the patience of {self._seconds:g} s"
                raise SuspensionError(f"{reason}; the next try is due at {when}{trouble.words}")
            wait = f"waiting out {model}'s {trouble.reason} until {when}{trouble.words}"
            if self._waits.get(model) != wait:
                self._waits[model] = wait
                self._tell(wait, not trouble.is_told)
                trouble.is_told = True
            with anyio.move_on_after(
                60 if trouble.prober else min(60, trouble.next_probe - now, trouble.deadline - now)
            ):
                await trouble.changed.wait()


def refusal_of(model: str, failure: Failure) -> SuspensionError:
    return SuspensionError(
        f"{model} is refused until you mend its key or account: {one_line(failure.message, _MOST_WORDS)}"
    )
