"""Keeps computation from holding the event loop, so that it can be stopped and other work goes on.

At each call and each turn of a loop, compiled code compares the clock with `NEXT_LOOK`, and calls here if it is later.
Built-ins do the same through `check` and `paced`. Work that cannot pause is given a moment by `attempt`. If that is not
enough, it is started again in a form that can: a function as a coroutine, and a built-in in a thread.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import partial
from itertools import chain, islice
from time import monotonic
from typing import Any, Literal, TypeVar

import anyio
from anyio.lowlevel import RunVar

_T = TypeVar("_T")
NEXT_LOOK = [0.0]
OVERDUE = object()
_LOOK_SECONDS = 0.001
_SLICE_SECONDS = 0.01
_HURRIED_SECONDS = 0.05  # more, because giving up throws work away
_BATCH = 4096
_THREADS = 2  # each takes the interpreter from the event loop in its turn
_held_since: dict[object, float] = {}  # by event loop
_manner: ContextVar[Literal["hurried", "apart", None]] = ContextVar("manner", default=None)
_limiter: RunVar[anyio.CapacityLimiter] = RunVar("limiter")


class _OverdueError(Exception):
    pass


class MemoryLimitError(Exception):
    pass


class MemoryWatch:
    """Runs share a process, so each is charged with what the process grows by while that run computes."""

    current: ContextVar[MemoryWatch | None] = ContextVar("memory", default=None)
    _GAP_SECONDS = 0.02
    _size, _weighed_at = 0, 0.0  # of the process

    def __init__(self, most_mb: float) -> None:
        self._most_mb, self._taken = most_mb, 0
        self._from = monotonic() + 0.2  # a short run is spared the import of psutil

    def weigh(self, now: float) -> None:
        if now < max(self._from, MemoryWatch._weighed_at + self._GAP_SECONDS):
            return
        size = _resident_bytes()
        self._taken = max(0, self._taken + size - (MemoryWatch._size or size))
        MemoryWatch._size, MemoryWatch._weighed_at = size, now
        if min(self._taken, size) > self._most_mb * 2**20:
            self._taken = 0  # what a `defer` needs is not refused too
            raise MemoryLimitError(f"the run has taken more than its {self._most_mb:,.0f} MB of memory")


def _resident_bytes() -> int:
    if sys.platform == "linux":  # psutil reads the same, but takes 20 ms to import
        with open("/proc/self/statm") as counts:
            return int(counts.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    import psutil

    return psutil.Process().memory_info().rss


def _look() -> float:
    now = monotonic()
    NEXT_LOOK[0] = now + _LOOK_SECONDS
    if memory := MemoryWatch.current.get():
        memory.weigh(now)
    return now


def _held_for() -> float:
    import asyncio  # slow to import, for a command that only reads a journal

    loop, now = asyncio.get_running_loop(), _look()
    if loop not in _held_since:
        _held_since[loop] = now
        loop.call_soon(_held_since.pop, loop)
    return now - _held_since[loop]


async def breathe() -> None:
    if _held_for() > _SLICE_SECONDS:
        await anyio.lowlevel.checkpoint()


def hurry() -> None:
    manner = _manner.get()
    if manner == "hurried" and _held_for() > _HURRIED_SECONDS:
        raise _OverdueError
    _look()
    if manner == "apart":
        anyio.from_thread.check_cancelled()


def check() -> None:
    if monotonic() > NEXT_LOOK[0]:
        hurry()


def expect_delay() -> None:
    """For a built-in that is about to spend long in a library's code, which has no checks."""
    if _manner.get() == "hurried":
        raise _OverdueError


def paced(items: Iterable[_T]) -> Iterable[_T]:
    if type(items) is list and len(items) < _BATCH:
        check()
        return items
    return chain.from_iterable(_batches(iter(items)))


def _batches(items: Iterator[_T]) -> Iterator[list[_T]]:
    while batch := list(islice(items, _BATCH)):
        check()
        yield batch


def attempt(work: Callable[..., _T], *arguments: object) -> _T | object:
    """The result, or `OVERDUE`."""
    token = _manner.set("hurried")
    try:
        return work(*arguments)
    except _OverdueError:
        return OVERDUE
    finally:
        _manner.reset(token)


async def patiently(work: Callable[..., _T], *arguments: object) -> _T:
    """For work without effects, which may be done twice."""
    result: Any = attempt(work, *arguments)
    if result is OVERDUE:
        if _limiter.get(None) is None:
            _limiter.set(anyio.CapacityLimiter(_THREADS))
        apart = partial(_apart, work, arguments)
        result = await anyio.to_thread.run_sync(apart, abandon_on_cancel=True, limiter=_limiter.get())
    return result  # type: ignore[no-any-return]


def _apart(work: Callable[..., _T], arguments: tuple[object, ...]) -> _T:
    _manner.set("apart")
    return work(*arguments)
