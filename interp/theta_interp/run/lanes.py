"""`par for`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

import anyio

from .. import codes
from ..diagnostics import Diagnostic
from ..host import InterruptionError, SuspensionError
from ..limits import MAX_PARALLEL
from ..source import Span
from ..values import Value
from .boundary import contained, downgraded
from .frame import Frame
from .pace import breathe
from .panics import PanicError
from .text import summary

Lane = Callable[[Frame, Value, float], Awaitable[Value]]


async def par_for(frame: Frame, span: Span, lane: Lane, items: list[Value], most: Value = float(MAX_PARALLEL)) -> Value:
    place, path = frame.next_place(), str(span.source.path)
    results: list[Value] = [None] * len(items)
    waiting = enumerate(items)
    interruptions: list[InterruptionError] = []

    async def work() -> None:
        for position, item in waiting:
            own = frame.below(f"{place}/{position}")
            own.in_lane = True
            try:
                ending = await contained(lane(own, item, float(position)))
            except SuspensionError as suspension:
                interruptions.append(suspension)
            except InterruptionError as interruption:
                interruptions.insert(0, interruption)
                workers.cancel_scope.cancel()
                return
            else:
                results[position] = downgraded(ending, path, span) if isinstance(ending, PanicError) else ending
            await breathe()

    async with anyio.create_task_group() as workers:
        for _ in range(min(len(items), _width(most, frame, span))):
            workers.start_soon(work)
    if interruptions:
        raise interruptions[0]
    return results


def _width(most: Value, frame: Frame, span: Span) -> int:
    is_whole = type(most) is float and most.is_integer()
    if is_whole and most >= 1:
        return 1 if frame.run.in_order else min(int(most), MAX_PARALLEL)
    code = codes.PAR_MAX_NON_POSITIVE if is_whole else codes.PAR_MAX_NON_INTEGER
    frame.run.host.warn(Diagnostic.of(code, span, value=summary(most)))
    return 1
