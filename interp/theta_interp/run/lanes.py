"""`par for`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

import anyio

from .. import codes
from ..containers import Array
from ..diagnostics import Diagnostic
from ..host import InterruptionError, SuspensionError
from ..limits import MAX_LANE_DEPTH, MAX_LANES, MAX_PARALLEL
from ..pace import breathe
from ..source import Span
from ..values import Value
from .failures import PanicError, contained, downgraded, past_limit
from .frame import Frame
from .text import summary

Lane = Callable[[Frame, Value, float], Awaitable[Value]]


async def par_for(frame: Frame, span: Span, lane: Lane, items: Array, most: Value = float(MAX_PARALLEL)) -> Value:
    place, path = frame.next_place(), str(span.source.path)
    results: list[Value] = [None] * len(items)
    waiting = enumerate(items)
    interruptions: list[InterruptionError | PanicError] = []
    if frame.lane_depth >= MAX_LANE_DEPTH:
        reason = f"`par for` is nested more than {MAX_LANE_DEPTH} deep"
        raise past_limit(reason, "check that the recursion ends", ends_run=True)

    async def start(own: Frame, item: Value, position: int) -> Value:
        await breathe()
        return await lane(own, item, float(position))

    async def work() -> None:
        for position, item in waiting:
            own = frame.below(f"{place}/{position}")
            own.in_lane, own.lane_depth = True, frame.lane_depth + 1
            try:
                ending = await contained(start(own, item, position))
                results[position] = downgraded(ending, path, span) if isinstance(ending, PanicError) else ending
            except SuspensionError as suspension:
                interruptions.append(suspension)
            except (InterruptionError, PanicError) as fatal:
                frame.run.cleanup.is_off |= isinstance(fatal, InterruptionError)
                interruptions.insert(0, fatal)
                workers.cancel_scope.cancel()
                return

    width = min(len(items), _width(most, frame, span), max(1, MAX_LANES - frame.run.lanes))
    frame.run.lanes += width
    try:
        async with anyio.create_task_group() as workers:
            for _ in range(width):
                workers.start_soon(work)
    finally:
        frame.run.lanes -= width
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
