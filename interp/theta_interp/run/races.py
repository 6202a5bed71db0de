"""`race for`: the first lane that succeeds gives the value, and the others are stopped."""

from __future__ import annotations

from ..effects.agents import Race
from ..host import Part, SuspensionError
from ..source import Span
from ..values import Err, Result, is_err
from .explaining import describe
from .failures import error
from .frame import Frame
from .lanes import Head, Lane, Loop

_MOST_NAMED = 3


async def race_for(frame: Frame, span: Span, lane: Lane, head: Head) -> Result:
    effect = frame.effect(Race(len(head.items)), span)
    race = _Race(frame.below(effect.place), span, lane, head)
    frame.run.races.add(race.place)
    winner = await frame.run.host.race(effect, race.run_lanes)
    if winner is None:
        return frame.watched(_all_failed([result for result in race.results if is_err(result)], span))
    for position in range(len(head.items)):
        if position != winner:
            frame.run.shortfalls.forget(f"{race.place}/{position}")
    result: Result = race.results[winner]
    return result


class _Race(Loop):
    _winner: int | None = None

    async def run_lanes(self, only: int | None) -> int | None:
        """Runs all the lanes, or just the one that is known to win. Gives the winner's position."""
        self._winner = None
        try:
            await self.run([each for each in range(len(self.results)) if only in (None, each)])
        except SuspensionError:
            if self._winner is None:
                raise
        return self._winner

    def part(self, position: int) -> Part:
        part = super().part(position)
        part.is_racing = True
        return part

    def ended(self, position: int, result: Result, turned_back: str | None) -> None:
        self.results[position] = result
        if self._winner is None and not isinstance(result, Err):
            self._winner = position
            self.stop()


def _all_failed(failures: list[Err], span: Span) -> Err:
    reasons = "; ".join(dict.fromkeys(describe(each.value) for each in failures[:_MOST_NAMED]))
    failed = error(
        "all_failed", f"every lane of the race has failed: {reasons}" if failures else "the race has no lane", span
    )
    return Err(failed.value | {"errors": [each.value for each in failures]}, span)
