"""`par for`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from .. import codes
from ..containers import Array
from ..diagnostics import Diagnostic
from ..host import InterruptionError, Part, SuspensionError
from ..limits import MAX_LANE_DEPTH, MAX_LANES
from ..pace import breathe
from ..source import Span
from ..values import Value
from .failures import Ending, PanicError, contained, downgraded, past_limit
from .frame import Frame
from .text import summary

Lane = Callable[[Frame, Value, float], Awaitable[Value]]
_ANY_NUMBER = 2.0**53


async def par_for(
    frame: Frame, span: Span, lane: Lane, names_queue: bool, items: Array, most: Value = _ANY_NUMBER
) -> Value:
    place, path = frame.next_place(), str(span.source.path)
    results: list[Value] = [None] * len(items)
    waiting = enumerate(items)
    interruptions: list[InterruptionError | PanicError] = []
    suspensions: dict[int, SuspensionError] = {}
    # The panic takes a turn of the event loop for each level, in which thousands of other lanes would go deeper.
    frame.run.is_too_deep |= frame.lane_depth >= MAX_LANE_DEPTH
    if frame.run.is_too_deep:
        reason = f"`par for` is nested more than {MAX_LANE_DEPTH} deep"
        raise past_limit(reason, "check that the recursion ends", ends_run=True)

    async def run_lane(place: str, item: Value, position: int) -> Value:
        own = frame.below(place)
        own.in_lane, own.lane_depth = True, frame.lane_depth + 1
        await breathe()
        return await lane(own, item, float(position))

    def run_here(part: Part, position: int) -> Awaitable[Ending]:
        return contained(run_lane(part.place, part.item, position))

    async def work() -> None:
        for position, item in waiting:
            part = Part("lane", f"{place}/{position}", span, item, len(items))
            try:
                ending = await frame.run.host.part(part, partial(run_here, part, position))
                results[position] = downgraded(ending, path, span) if isinstance(ending, PanicError) else ending
            except SuspensionError as suspension:
                suspensions[position] = suspension
            except (InterruptionError, PanicError) as fatal:
                frame.run.cleanup.is_off |= isinstance(fatal, InterruptionError)
                interruptions.append(fatal)
                workers.cancel_scope.cancel()
                return

    width = min(
        len(items),
        _width(most, frame, span),
        frame.run.host.most_lanes(names_queue),
        max(1, MAX_LANES - frame.run.lanes),
    )
    is_crowded = frame.run.lanes >= MAX_LANES
    frame.run.lanes += width
    try:
        async with anyio.create_task_group() as workers:
            if is_crowded:  # depth first, so that recursion that branches meets its limit before it has spread
                await work()
            else:
                for _ in range(width):
                    workers.start_soon(work)
    finally:
        frame.run.lanes -= width
    if interruptions:
        raise interruptions[0]
    if suspensions:
        ordered = [suspensions[position] for position in sorted(suspensions)]
        reason = next((str(each) for each in ordered if str(each)), "")  # a question has none
        raise SuspensionError(reason, [question for each in ordered for question in each.questions])
    return results


def _width(most: Value, frame: Frame, span: Span) -> int:
    is_whole = type(most) is float and most.is_integer()
    if is_whole and most >= 1:
        return 1 if frame.run.in_order else int(most)
    code = codes.PAR_MAX_NON_POSITIVE if is_whole else codes.PAR_MAX_NON_INTEGER
    frame.run.host.warn(Diagnostic.of(code, span, value=summary(most)))
    return 1
