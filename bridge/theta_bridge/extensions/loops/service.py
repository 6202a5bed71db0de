"""Joins one session's loops and monitors to Pi. It is made when either is first used."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import anyio

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject
from theta_interp.diagnostics import count

from .changes import ChangeSignal
from .declarations import MANAGERS, STARTERS, default_tools
from .dispatcher import Dispatcher, command_in
from .monitors import Monitor, Monitors
from .records import LIFETIME, Loop
from .scheduler import Refusal, Scheduler
from .sources import SETTLED, Sources
from .store import Store, StoreError
from .times import DAY, SECOND, exactly, iso, parse_duration
from .triggers import ON_DONE
from .words import cut, joined

# Timers stand still while a laptop sleeps, so the wall clock is looked at this often.
_LONGEST_SLEEP_SECONDS = 30
_STATUS_SECONDS = 5
_STANDBY_SLEEP_SECONDS = 1
_LONGEST_LIFETIME = 366 * DAY
_COUNTER_ENTRY = "loop-counter"


class Service:
    def __init__(self, pi: Pi, path: Path, next_id: int) -> None:
        self.pi = pi
        warn = partial(pi.ui.notify, level="warning")
        self._store = Store(path, warn, next_id)
        self.scheduler = Scheduler(self._store, pi.events.emit, warn)
        self.monitors = Monitors(pi, self._monitor_ended)
        self.dispatcher = Dispatcher(pi, self.scheduler, self.reported, self.offer_tools)
        self.sources = Sources(pi, self.scheduler, lambda: self.dispatcher.running)
        self._last_error = ""
        self._has_offered_tools = False

    @classmethod
    async def open(cls, pi: Pi, path: Path) -> Service:
        counter = await pi.conversation.recall(_COUNTER_ENTRY)
        service = cls(pi, path, counter["nextId"] if counter and counter["session"] == pi.session.id else 1)
        with anyio.CancelScope(shield=True):
            await service._start()
        return service

    async def _start(self) -> None:
        pi = self.pi
        pi.on_shutdown.append(self._tidy_up)
        pi.start_soon(partial(pi.events.watch, SETTLED, self._agent_settled))
        if pi.session.has_ui:  # `pi -p` leaves when a run has settled, so only then is a wake sure to be answered
            pi.start_soon(self.dispatcher.serve)
            pi.start_soon(self._show_status)
        with self.reported():
            self.scheduler.is_on_standby = not self._store.claim()
            await self.scheduler.recover(is_same_pi=pi.session.reason in ("reload", "restart"))
        if self.scheduler.is_on_standby:
            pi.ui.notify("This session is open in another Pi, which runs its loops until it closes.", "warning")
        await self.offer_tools()
        # Pi takes a branch's tools from its transcript, but the loops belong to all branches.
        pi.start_soon(partial(pi.events.watch, "session_tree", lambda _: self.offer_tools()))
        pi.start_soon(self._keep_time)

    async def take_over(self) -> None:
        """Starts to run the loops, if the Pi that ran them has gone."""
        if self.scheduler.is_on_standby and not self.pi.is_stopping and self._store.claim():
            self.scheduler.is_on_standby = False
            await self.scheduler.recover(is_same_pi=False)

    async def offer_tools(self) -> None:
        """Gives the model the tools that manage loops and monitors, if there are any.

        They come together and they stay, because each change of the tools throws the provider's prompt cache away.
        """
        if not (self.scheduler.loops or self.scheduler.next_wake or self.monitors.listed):
            return
        pi = self.pi
        starters = STARTERS.keys() & {tool["name"] for tool in await pi.ask("pi", "getAllTools")}
        active = await pi.ask("pi", "getActiveTools")
        if starters and starters.isdisjoint(active):  # switched off, as by a mode for planning
            return
        if self._has_offered_tools and MANAGERS.keys() & active:  # whoever took the others away meant to
            return
        wanted = [name for name in MANAGERS if f"-{name}" not in default_tools(pi)]
        await pi.ask("pi", "setActiveTools", [*active, *wanted])  # Pi leaves out those that are excluded
        self._has_offered_tools = True

    def lifetime(self, asked: str | None) -> int:
        name = "expiresIn" if asked else "PI_LOOP_EXPIRES_IN"
        text = asked or os.environ.get(name)
        if not text:
            return LIFETIME
        span = parse_duration(text)
        if not span or span > _LONGEST_LIFETIME:
            raise Refusal(f'Invalid {name} "{cut(text)}". Give a time from 1s to {exactly(_LONGEST_LIFETIME)}.')
        return span

    def remarks(self, loop: Loop) -> list[str]:
        """What the maker of a loop may not expect."""
        remarks = []
        if self.dispatcher.runs_as_command(loop.prompt):
            remarks.append("Each fire runs the command itself, without waking the model.")
        elif command := command_in(loop.prompt):
            remarks.append(f"/{command[0]} is not a theta, so the model gets it as plain text.")
        first = self.scheduler.next_fire(loop)
        if first and first >= loop.expires_at:
            remarks.append(f"Warning: its schedule is first due at {iso(first)}, after the loop expires.")
        return remarks

    @contextmanager
    def reported(self) -> Iterator[None]:
        """Shows trouble with the file once, for work in the background that is tried again later."""
        try:
            yield
        except StoreError as error:
            if str(error) != self._last_error:
                self.pi.ui.notify(str(error), "error")
            self._last_error = str(error)
        else:
            self._last_error = ""

    async def _keep_time(self) -> None:
        changed, scheduler = ChangeSignal(), self.scheduler
        scheduler.watchers.append(changed.set)
        while True:
            pause: float | None = _LONGEST_SLEEP_SECONDS
            with self.reported():
                await self.take_over()
                await scheduler.step()
                moment = scheduler.next_moment()
                pause = None if moment is None else min((moment - scheduler.now()) / SECOND, _LONGEST_SLEEP_SECONDS)
            await changed.wait(_STANDBY_SLEEP_SECONDS if scheduler.is_on_standby else pause)

    async def _agent_settled(self, event: JsonObject) -> None:
        await self.sources.lifecycle_event(SETTLED, event)
        await self.dispatcher.agent_settled(event)

    async def _monitor_ended(self, monitor: Monitor) -> None:
        with self.reported():
            await self.scheduler.end_companion(monitor.id, monitor.outcome)

    async def _show_status(self) -> None:
        changed = ChangeSignal()
        shown: str | None = ""  # unknown: a Python that died may have left a text
        self.scheduler.watchers.append(changed.set)
        self.monitors.watchers.append(changed.set)
        while True:
            text = self._status()
            if text != shown:
                self.pi.ui.status("loops", text)
                shown = text
            await changed.wait(_STATUS_SECONDS if self.monitors.running else None)

    def _status(self) -> str | None:
        triggers = [loop.trigger for loop in self.scheduler.active]
        loops = sum(not (trigger.is_companion and trigger.source == ON_DONE) for trigger in triggers)
        running = self.monitors.running
        counts = joined(loops and f"↻ {count(loops, 'loop')}", running and f"▶ {count(len(running), 'monitor')}")
        progress = joined(cut(running[0].output.progress.brief), running[0].pace) if len(running) == 1 else ""
        return f"{counts} | {progress}" if progress else counts or None

    async def _tidy_up(self) -> None:
        """Removes a file with no loops. The session keeps the counter, so that no id is used twice."""
        self.pi.ui.status("loops", None)
        if self.scheduler.is_on_standby:
            return
        with self.reported(), closing(self._store):
            if await self._store.remove_if_empty():
                counter = {"version": 1, "session": self.pi.session.id, "nextId": self._store.state.next_id}
                await self.pi.ask("pi", "appendEntry", _COUNTER_ENTRY, counter)
