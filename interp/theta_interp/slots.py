"""Shares the `max` of a `par for` among its lanes. A lane that waits for a person gives its slot up meanwhile."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio


class Slots:
    """The slots of one loop. A run has a single one, and a loop's lanes all work in the slot of its `parent`."""

    def __init__(self, width: int = 1, parent: Slots | None = None, fill: Callable[[], None] = lambda: None) -> None:
        """`fill` is called when a slot is free, and may start lanes."""
        self.width, self.busy = width, 0 if parent else 1
        self._parent, self._fill = parent, fill
        self._aside = 0  # lanes that wait with no slot
        self._is_idle = False  # all its lanes do
        self._returning: deque[anyio.Event] = deque()
        self._idleness = anyio.Event()  # only the run's is waited for

    @property
    def is_wanted(self) -> bool:
        """Whether a lane that has ended must release its slot, and not take the next item with it."""
        return bool(self._returning) or self.busy > self.width

    def release(self) -> None:
        if self._returning and self.busy <= self.width:
            self._returning.popleft().set()
            return
        self.busy -= 1
        self._fill()
        if self._aside and not self.busy:
            self._is_idle = True
            if self._parent:
                self._parent._step_aside()
            else:
                self._idleness.set()

    @asynccontextmanager
    async def aside(self) -> AsyncIterator[None]:
        """Gives up a slot while the block runs, and waits for one again. An exception does not wait."""
        self._step_aside()
        try:
            yield
        except BaseException:
            self._take_back()
            raise
        turns = self._take_back(waits=True)
        try:
            for _, turn in turns:
                await turn.wait()
        finally:
            for slots, turn in turns:
                if not turn.is_set():  # it was cancelled, and will release a slot as it ends
                    slots._returning.remove(turn)
                    slots.busy += 1

    async def until_run_is_idle(self) -> None:
        """Returns when every lane of the run that has not ended is aside."""
        root = self
        while root._parent:
            root = root._parent
        while not root._is_idle:
            if root._idleness.is_set():
                root._idleness = anyio.Event()
            await root._idleness.wait()

    def _step_aside(self) -> None:
        self._aside += 1
        self.release()

    def _take_back(self, waits: bool = False) -> list[tuple[Slots, anyio.Event]]:
        """Gives the events that are set once the slot is free, here and in each loop around this one."""
        turns = self._parent._take_back(waits) if self._is_idle and self._parent else []
        self._is_idle = False
        self._aside -= 1
        if waits and self.busy >= self.width:
            self._returning.append(anyio.Event())
            return [*turns, (self, self._returning[-1])]
        self.busy += 1
        return turns
