"""Waits out a provider's limit or outage. One request probes, and the rest follow when it succeeds."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import anyio

from theta_interp.effects.turns import Failure
from theta_interp.host import SuspensionError

_FIRST_SECONDS, _LONGEST_SECONDS = 1.0, 300.0  # between probes, where the provider names no time
_REASONS = {"rate_limit": "rate limit", "usage_limit": "usage limit", "outage": "outage"}


@dataclass(slots=True)
class _Trouble:
    reason: str = ""
    next_probe: float = 0  # seconds since 1970, which go on while the machine sleeps
    pause: float = _FIRST_SECONDS
    prober: object = None  # whose request is finding out
    changed: anyio.Event = field(default_factory=anyio.Event)

    def wake_waiters(self) -> None:
        self.changed.set()
        self.changed = anyio.Event()


class Providers:
    """Those that are in trouble. All the runs of a session share this, as they share the limits."""

    def __init__(self) -> None:
        self.troubles: dict[str, _Trouble] = {}

    def note(self, provider: str, failure: Failure | None, asker: object) -> None:
        """Hears how a request has gone."""
        trouble = self.troubles.get(provider)
        is_probe = trouble is not None and trouble.prober is asker
        if trouble and not is_probe:
            return  # it left before the trouble was known
        if failure and failure.may_pass:
            trouble = self.troubles.setdefault(provider, _Trouble())
            trouble.reason, trouble.prober = _REASONS[failure.kind], None
            trouble.next_probe = time.time() + (max(failure.retry_after, 0.5) if failure.retry_after else trouble.pause)
            trouble.pause = min(2 * trouble.pause, _LONGEST_SECONDS)
        elif trouble:
            del self.troubles[provider]
        if trouble:
            trouble.wake_waiters()

    def holds_back(self, provider: str, asker: object) -> bool:
        return provider in self.troubles and self.troubles[provider].prober is not asker

    def withdraw(self, asker: object) -> None:
        """Another must probe in the place of a request that never went, or never came back."""
        for trouble in self.troubles.values():
            if trouble.prober is asker:
                trouble.prober = None
                trouble.wake_waiters()


class Patience:
    """That of one run. It is renewed whenever the provider has come back."""

    def __init__(
        self, seconds: float, providers: Providers, waits: dict[str, str], tell: Callable[[str], None]
    ) -> None:
        """`waits` says what is waited for now, and `tell` hears each new wait, or "" for the end of one."""
        self.providers = providers
        self._seconds, self._waits, self._tell = seconds, waits, tell
        self._deadlines: dict[str, tuple[_Trouble, float]] = {}
        self._waiters: Counter[str] = Counter()  # by provider

    async def until_open(self, provider: str, asker: object) -> None:
        """Returns when a request may go. Raises `SuspensionError` when patience has run out."""
        self._waiters[provider] += 1
        try:
            await self._wait(provider, asker)
        finally:
            self._waiters[provider] -= 1
            if not self._waiters[provider] and self._waits.pop(provider, ""):
                self._tell("")

    async def _wait(self, provider: str, asker: object) -> None:
        while trouble := self.providers.troubles.get(provider):
            if provider not in self._deadlines or self._deadlines[provider][0] is not trouble:
                self._deadlines[provider] = trouble, time.time() + self._seconds
            deadline, now = self._deadlines[provider][1], time.time()
            when = time.strftime(
                "%H:%M:%S" if trouble.next_probe < now + 80_000 else "%b %d %H:%M", time.localtime(trouble.next_probe)
            )
            if trouble.prober is None and now >= trouble.next_probe:
                trouble.prober = asker
                return
            if trouble.prober is None and now >= deadline:
                reason = f"{provider}'s {trouble.reason} has outlasted the patience of {self._seconds:g} s"
                raise SuspensionError(f"{reason}; the next try is due at {when}")
            wait = f"waiting out {provider}'s {trouble.reason} until {when}"
            if self._waits.get(provider) != wait:
                self._waits[provider] = wait
                self._tell(wait)
            with anyio.move_on_after(60 if trouble.prober else min(60, trouble.next_probe - now, deadline - now)):
                await trouble.changed.wait()
