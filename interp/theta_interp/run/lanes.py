"""Runs the lanes of a `par for`. races.py and graphs.py build on it."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

import anyio
from anyio.abc import TaskGroup

from .. import codes
from ..containers import Array
from ..diagnostics import Diagnostic
from ..host import InterruptionError, Part, SuspensionError
from ..limits import MAX_LANE_DEPTH, MAX_LANES
from ..pace import breathe
from ..panics import Ending, PanicError
from ..slots import Slots
from ..source import Span
from ..values import Err, Ok, Result, Value
from .failures import contained, downgraded, past_limit
from .frame import Frame
from .text import summary

Lane = Callable[[Frame, Value, float], Awaitable[Value]]
ANY_NUMBER = 2.0**53


@dataclass(frozen=True, slots=True)
class Head:
    """What the first line of a loop says."""

    items: Array
    most: Value = ANY_NUMBER
    names_queue: bool = False  # a call in its body has `on`


async def par_for(frame: Frame, span: Span, lane: Lane, head: Head) -> Value:
    loop = Loop(frame, span, lane, head)
    await loop.run(range(len(head.items)))
    return loop.results


class Loop:
    """One `par for`. A race and a task graph are subclasses, which decide what follows a lane's end."""

    def __init__(self, frame: Frame, span: Span, lane: Lane, head: Head) -> None:
        self.results: list[Value] = [None] * len(head.items)
        self.place, self.frame, self.span = frame.next_place(), frame, span
        self.ready: deque[int] = deque()  # the positions of the lanes that may start
        self._lane, self._items = lane, head.items
        self._interruptions: list[InterruptionError | PanicError] = []
        self._suspensions: dict[int, SuspensionError] = {}
        self._tasks: TaskGroup
        run = frame.run
        # The panic takes a turn of the event loop for each level, in which thousands of other lanes would go deeper.
        run.is_too_deep |= len(frame.lanes) >= MAX_LANE_DEPTH
        if run.is_too_deep:
            reason = f"`par for` is nested more than {MAX_LANE_DEPTH} deep"
            raise past_limit(reason, "check that the recursion ends", ends_run=True)
        room = max(1, MAX_LANES - run.lanes)
        width = min(len(head.items), _width(head.most, frame, span), run.host.most_lanes(head.names_queue), room)
        self._slots = Slots(width, frame.slots, self._fill)

    async def run(self, positions: Iterable[int]) -> None:
        run, slots = self.frame.run, self._slots
        self.ready += positions
        is_crowded = run.lanes >= MAX_LANES
        run.lanes += slots.width
        try:
            async with anyio.create_task_group() as self._tasks:
                if is_crowded and self.ready:  # depth first, so that recursion meets its limit before it has spread
                    slots.busy += 1
                    await self._work(self.ready.popleft())
                else:
                    self._fill()
        finally:
            run.lanes -= slots.width
        if self._interruptions:
            raise self._interruptions[0]
        if self._suspensions:
            ordered = [self._suspensions.pop(position) for position in sorted(self._suspensions)]
            reason = next((str(each) for each in ordered if str(each)), "")  # a question has none
            raise SuspensionError(reason, [question for each in ordered for question in each.questions])

    def part(self, position: int) -> Part:
        return Part("lane", f"{self.place}/{position}", self.span, self._items[position], len(self._items))

    async def body(self, part: Part, position: int) -> Value:
        own = self.frame.below(part.place)
        own.in_lane, own.lanes, own.slots = True, (*own.lanes, part.place), self._slots
        await breathe()
        return await self._lane(own, part.item, float(position))

    def ended(self, position: int, result: Result, turned_back: str | None) -> None:
        """Takes a lane's result. One whose work was `turned_back` has not succeeded, even if it is `Ok`."""
        self.results[position] = result

    def stop(self) -> None:
        self.ready.clear()
        self._tasks.cancel_scope.cancel()

    def _fill(self) -> None:
        while self.ready and self._slots.busy < self._slots.width and not self._tasks.cancel_scope.cancel_called:
            self._slots.busy += 1
            self._tasks.start_soon(self._work, self.ready.popleft())

    async def _work(self, position: int) -> None:
        """Runs lanes one after another in a slot, which costs less than a task for each."""
        try:
            await self._run_lane(position)
            while self.ready and not self._slots.is_wanted:
                position = self.ready.popleft()
                self._fill()
                await self._run_lane(position)
        except (InterruptionError, PanicError) as fatal:
            self.frame.run.cleanup.is_off |= isinstance(fatal, InterruptionError)
            self._interruptions.append(fatal)
            self.stop()
        except anyio.get_cancelled_exc_class():
            self.ready.clear()
            raise
        finally:
            self._slots.release()

    async def _run_lane(self, position: int) -> None:
        run, part = self.frame.run, self.part(position)
        try:
            ending = await run.host.part(part, partial(self._run_here, part, position))
        except SuspensionError as suspension:
            self._suspensions[position] = suspension
            return
        if isinstance(ending, Ok):
            run.shortfalls.has_sound_lane = True
            self.ended(position, ending, part.turned_back)
            return
        if isinstance(ending, PanicError):
            run.shortfalls.panics[part.place] = ending, self.frame.call
            ending = downgraded(ending, str(self.span.source.path), self.span)
        run.shortfalls.failed[part.place] = unread = Err(ending.value, ending.span, ending.cause)
        self.ended(position, unread, None)

    async def _run_here(self, part: Part, position: int) -> Ending:
        ending = await contained(self.body(part, position))
        part.turned_back = self.frame.run.shortfalls.turned_back_in(part.place)
        return ending


def _width(most: Value, frame: Frame, span: Span) -> int:
    is_whole = type(most) is float and most.is_integer()
    if is_whole and most >= 1:
        return 1 if frame.run.in_order else int(most)
    code = codes.PAR_MAX_NON_POSITIVE if is_whole else codes.PAR_MAX_NON_INTEGER
    frame.run.host.warn(Diagnostic.of(code, span, value=summary(most)))
    return 1
