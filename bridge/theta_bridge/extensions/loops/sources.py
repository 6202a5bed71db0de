"""Listens for the events that active loops wait for, on the bus and among Pi's own, and for no others."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import anyio

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject

from . import wakes
from .records import Loop, Wake
from .scheduler import Scheduler
from .triggers import LIFECYCLE

_OMITTED_KEYS = ("type", "systemPrompt", "systemPromptOptions", "context")
SETTLED = "agent_settled"  # always watched, so that its loops fire before the next wake is chosen


class _Listener(NamedTuple):
    scope: anyio.CancelScope
    is_ready: anyio.Event

    async def become_ready(self) -> None:
        """Tasks start in order, so those before this one have sent their requests."""
        self.is_ready.set()


class Sources:
    def __init__(self, pi: Pi, scheduler: Scheduler, running: Callable[[], Wake | None]) -> None:
        self._creating_calls: dict[str, str] = {}  # by loop, the tool call that made it
        self._pi, self._scheduler, self._running = pi, scheduler, running
        self._listeners: dict[str, _Listener] = {}
        scheduler.watchers.append(self._follow_loops)

    async def start_listening(self, loop: Loop, call_id: str = "") -> None:
        """Returns when the new loop is listening. The end of the call that made it is not what it waits for."""
        if loop.trigger.source:
            self._creating_calls[loop.id] = call_id
            await self._listeners[loop.trigger.source].is_ready.wait()

    def _follow_loops(self) -> None:
        triggers = [loop.trigger for loop in self._scheduler.active]
        wanted = {trigger.source for trigger in triggers if trigger.source and not trigger.is_companion}
        for source in self._listeners.keys() - wanted:
            self._listeners.pop(source).scope.cancel()
        for source in wanted - self._listeners.keys():
            self._listeners[source] = listener = _Listener(anyio.CancelScope(), anyio.Event())
            self._pi.start_soon(partial(self._listen, listener, source))

    async def _listen(self, listener: _Listener, source: str) -> None:
        with listener.scope:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._pi.events.listen, source, partial(self._hear, source))
                if source in LIFECYCLE and source != SETTLED:
                    tasks.start_soon(self._pi.events.watch, source, partial(self.lifecycle_event, source))
                tasks.start_soon(listener.become_ready)

    async def lifecycle_event(self, source: str, event: JsonObject) -> None:
        """The run of a loop that listens to Pi makes such events too. Hearing those, it would never end."""
        wake = self._running()
        if not (wake and _source_of(wake.details) in LIFECYCLE):
            self._hear(source, {key: value for key, value in event.items() if key not in _OMITTED_KEYS})

    def _hear(self, source: str, payload: Any) -> None:
        facts = payload if isinstance(payload, dict) else {}
        if source == "loop:fire" and _source_of(facts) == source:
            return
        for loop in self._scheduler.active:
            trigger = loop.trigger
            is_own_creation = "toolCallId" in facts and facts["toolCallId"] == self._creating_calls.get(loop.id)
            if trigger.source == source and not (trigger.is_companion or is_own_creation) and trigger.accepts(payload):
                self._scheduler.note_event(loop.id, wakes.heard(source, payload))


def _source_of(details: JsonObject) -> str | None:
    match details:
        case {"trigger": {"source": str(source)} | {"event": {"source": str(source)}}}:
            return source
    return None
