"""Keeps count of what has gone wrong in a run that its value need not show."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..diagnostics import count
from ..host import Call
from ..panics import PanicError
from ..values import Err
from .explaining import describe


class TurnedBack(NamedTuple):
    """A tree's latest `merge`, which did not land its work."""

    place: str
    lane: str  # the place of the innermost lane that made it, or ""
    reason: str


@dataclass(slots=True)
class Shortfalls:
    """Running the program fills this in, so a resumed run has the same as one that was never broken off."""

    failed: dict[str, Err] = field(default_factory=dict)  # lanes, by place
    errors: dict[tuple[str, int], Err] = field(default_factory=dict)  # of queries and calls, by the place around each
    failed_calls: set[str] = field(default_factory=set)  # places
    has_sound_lane: bool = False
    turned_back: dict[str, TurnedBack] = field(default_factory=dict)  # by the tree's path
    panics: dict[str, tuple[PanicError, Call]] = field(default_factory=dict)  # that ended a lane or a callee, by place
    forced: int = 0  # queries whose model had to answer, since its rounds were spent
    refused: int = 0  # queries for which the budget was spent

    @property
    def failed_lanes(self) -> int:
        return len(self.failed.keys() | {each.lane for each in self.turned_back.values() if each.lane})

    def turned_back_in(self, lane: str) -> str | None:
        return next((each.reason for each in self.turned_back.values() if each.lane == lane), None)

    def forget(self, place: str) -> None:
        """Drops all that lies at or beneath a place whose work no longer counts."""

        def counts(other: str) -> bool:
            return not f"{other}/".startswith(f"{place}/")

        self.failed = {lane: err for lane, err in self.failed.items() if counts(lane)}
        self.errors = {key: err for key, err in self.errors.items() if counts(key[0])}
        self.failed_calls = set(filter(counts, self.failed_calls))
        self.panics = {other: panic for other, panic in self.panics.items() if counts(other)}
        self.turned_back = {tree: each for tree, each in self.turned_back.items() if counts(each.place)}

    def _has_failed(self, place: str) -> bool:
        """Whether a lane or a call at or around a place has failed, whose own error then stands for those in it."""
        while place and place not in self.failed and place not in self.failed_calls:
            place = place.rpartition("/")[0]
        return bool(place)

    def describe(self) -> str:
        """Says why a run that has finished is no success, or nothing if it is one."""
        reasons = []
        if self.failed and not self.has_sound_lane:
            reasons.append("every lane has failed")
        elif unread := sum(not err.is_seen for err in self.failed.values()):
            reasons.append(f"{count(unread, 'lane')} failed, and the program never looked at the error")
        if dropped := [err for (place, _), err in self.errors.items() if not (err.is_seen or self._has_failed(place))]:
            first = dropped[0]
            where = f" at {first.span.source.path.name}:{first.span.line}" if first.span else ""
            calls = count(len(dropped), "call")
            reason = describe(first.value)[:200]
            reasons.append(f"{calls} failed, and the program never looked at the error (first{where}: {reason})")
        if self.turned_back:
            reasons.append(f"the work of {count(len(self.turned_back), 'tree')} was turned back, and has not landed")
        return "; ".join(reasons)
