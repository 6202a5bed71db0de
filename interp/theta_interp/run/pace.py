"""Keeps computation from holding the event loop, so that an endless loop can be stopped and other work goes on.

At each call and each turn of a loop, compiled code compares the clock with `NEXT_LOOK`, and calls here if it is later.
"""

from __future__ import annotations

from asyncio import AbstractEventLoop, get_running_loop
from time import monotonic

import anyio

NEXT_LOOK = [0.0]
_LOOK_SECONDS = 0.001
_SLICE_SECONDS = 0.01
_HURRIED_SECONDS = 0.05  # more, because giving up throws work away
_held_since: dict[AbstractEventLoop, float] = {}


class OverdueError(Exception):
    """Abandons a function without effects. Its caller starts it again in the slower form, which can pause."""


def _held_for() -> float:
    loop, now = get_running_loop(), monotonic()
    NEXT_LOOK[0] = now + _LOOK_SECONDS
    if loop not in _held_since:
        _held_since[loop] = now
        loop.call_soon(_held_since.pop, loop)
    return now - _held_since[loop]


async def breathe() -> None:
    if _held_for() > _SLICE_SECONDS:
        await anyio.lowlevel.checkpoint()


def hurry() -> None:
    if _held_for() > _HURRIED_SECONDS:
        raise OverdueError
