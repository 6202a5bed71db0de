"""Keeps computation from holding the event loop, so that an endless loop can be stopped and other work goes on.

Compiled code takes `next(TICKS)` at each call and each turn of a loop, and looks at the clock when that is true.
"""

from __future__ import annotations

from asyncio import AbstractEventLoop, get_running_loop
from itertools import cycle
from time import monotonic

import anyio

TICKS = cycle([False] * 63 + [True])
_SLICE_SECONDS = 0.01
_HURRIED_SECONDS = 0.05  # more, because giving up throws work away
_held_since: dict[AbstractEventLoop, float] = {}


class OverdueError(Exception):
    """Abandons a function without effects. Its caller starts it again in the slower form, which can pause."""


def _held_for() -> float:
    loop = get_running_loop()
    if loop not in _held_since:
        _held_since[loop] = monotonic()
        loop.call_soon(_held_since.pop, loop)
    return monotonic() - _held_since[loop]


async def breathe() -> None:
    if _held_for() > _SLICE_SECONDS:
        await anyio.lowlevel.checkpoint()


def hurry() -> None:
    if _held_for() > _HURRIED_SECONDS:
        raise OverdueError
