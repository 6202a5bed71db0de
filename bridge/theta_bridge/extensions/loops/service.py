"""Joins one session's loops and monitors to Pi. It is made when either is first used."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import anyio

from ...pi import Pi
from ...pi.link import Json
from .bell import Bell
from .courier import Courier, command_in
from .monitors import Monitor, Monitors
from .records import LIFETIME, Loop
from .scheduler import Refusal, Scheduler
from .sources import SETTLED, Sources
from .store import Store, StoreError
from .times import DAY, SECOND, exactly, iso, parse_duration
from .triggers import ON_DONE
from .words import count, cut

# Timers stand still while a laptop sleeps, so the wall clock is looked at this often.
_LONGEST_NAP_SECONDS = 30
_STATUS_SECONDS = 5
_LONGEST_LIFETIME = 366 * DAY
_COUNTER_ENTRY = "loop-counter"


class Service:
    def __init__(self, pi: Pi, path: Path, next_id: int) -> None:
        self.pi = pi
        warn = partial(pi.ui.notify, level="warning")
        self._store = Store(path, warn, next_id)
        self.scheduler = Scheduler(self._store, pi.events.emit, warn)
        self.monitors = Monitors(pi, self._monitor_ended)
        self.courier = Courier(pi, self.scheduler, self.reported)
        self.sources = Sources(pi, self.scheduler, lambda: self.courier.running)
        self._trouble = ""

    @classmethod
    async def open(cls, pi: Pi, path: Path) -> Service:
        counter = await pi.conversation.recall(_COUNTER_ENTRY)
        service = cls(pi, path, counter["nextId"] if counter and counter["session"] == pi.session.id else 1)
        with anyio.CancelScope(shield=True):
            await service._start()
        return service

    async def _start(self) -> None:
        pi = self.pi
        pi.farewells.append(self._tidy_up)
        pi.start_soon(partial(pi.events.watch, SETTLED, self._agent_settled))
        if pi.session.has_ui:  # `pi -p` leaves when a run has settled, so only then is a wake sure to be answered
            pi.start_soon(self.courier.serve)
            pi.start_soon(self._show_status)
        with self.reported():
            await self.scheduler.recover(is_same_pi=pi.session.reason in ("reload", "restart"))
        pi.start_soon(self._keep_time)

    def lifetime(self, asked: str | None) -> int:
        name = "expiresIn" if asked else "PI_LOOP_EXPIRES_IN"
        if not (text := asked or os.environ.get(name)):
            return LIFETIME
        if not (span := parse_duration(text)) or span > _LONGEST_LIFETIME:
            raise Refusal(f'Invalid {name} "{cut(text)}". Give a time from 1s to {exactly(_LONGEST_LIFETIME)}.')
        return span

    def remarks(self, loop: Loop) -> list[str]:
        """What the maker of a loop may not expect."""
        remarks = []
        if self.courier.runs_as_command(loop.prompt):
            remarks.append("Each fire runs the command itself, without waking the model.")
        elif command := command_in(loop.prompt):
            remarks.append(f"/{command[0]} is not a theta, so the model gets it as plain text.")
        if (first := self.scheduler.next_fire(loop)) and first >= loop.expires_at:
            remarks.append(f"Warning: its schedule is first due at {iso(first)}, after the loop expires.")
        return remarks

    @contextmanager
    def reported(self) -> Iterator[None]:
        """For work in the background: trouble with the file is shown once, and the work is tried again later."""
        try:
            yield
        except StoreError as error:
            if str(error) != self._trouble:
                self.pi.ui.notify(str(error), "error")
            self._trouble = str(error)
        else:
            self._trouble = ""

    async def _keep_time(self) -> None:
        bell, scheduler = Bell(), self.scheduler
        scheduler.watchers.append(bell.ring)
        while True:
            nap: float | None = _LONGEST_NAP_SECONDS
            with self.reported():
                await scheduler.step()
                moment = scheduler.next_moment()
                nap = None if moment is None else min((moment - scheduler.now()) / SECOND, _LONGEST_NAP_SECONDS)
            await bell.wait(nap)

    async def _agent_settled(self, event: Json) -> None:
        await self.sources.lifecycle_event(SETTLED, event)
        await self.courier.agent_settled(event)

    async def _monitor_ended(self, monitor: Monitor) -> None:
        with self.reported():
            await self.scheduler.end_companion(monitor.id, monitor.outcome)

    async def _show_status(self) -> None:
        bell = Bell()
        shown: str | None = ""  # unknown: a Python that died may have left a text
        self.scheduler.watchers.append(bell.ring)
        self.monitors.watchers.append(bell.ring)
        while True:
            if (text := self._status()) != shown:
                self.pi.ui.status("loops", shown := text)
            await bell.wait(_STATUS_SECONDS if self.monitors.running else None)

    def _status(self) -> str | None:
        triggers = [loop.trigger for loop in self.scheduler.active]
        loops = sum(not (trigger.is_companion and trigger.source == ON_DONE) for trigger in triggers)
        running = self.monitors.running
        parts = [f"↻ {count(loops, 'loop')}"] * bool(loops) + [f"▶ {count(len(running), 'monitor')}"] * bool(running)
        tail = (cut(running[0].output.progress.brief), running[0].pace) if len(running) == 1 else ()
        return " | ".join(filter(None, (" · ".join(parts), " · ".join(filter(None, tail))))) or None

    async def _tidy_up(self) -> None:
        """A file with no loops goes. The session then keeps the counter, so that no id is used twice."""
        self.pi.ui.status("loops", None)
        with self.reported():
            if await self._store.remove_if_empty():
                counter = {"version": 1, "session": self.pi.session.id, "nextId": self._store.state.next_id}
                await self.pi.ask("pi", "appendEntry", _COUNTER_ENTRY, counter)
