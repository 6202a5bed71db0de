"""Work under way that one extension owns and another shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class Activity:
    name: str
    state: str  # "running" or "suspended"
    started: float  # seconds since 1970
    describe: Callable[[], list[str]]  # the first line sums it up
    stop: Callable[[], object]


class Activities:
    def __init__(self) -> None:
        self.watchers: list[Callable[[], object]] = []  # called when one comes or goes
        self._all: list[Activity] = []

    def __iter__(self) -> Iterator[Activity]:
        return iter(self._all.copy())

    def add(self, activity: Activity) -> None:
        self._all.append(activity)
        self._changed()

    def remove(self, activity: Activity) -> None:
        if activity in self._all:
            self._all.remove(activity)
            self._changed()

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()
