"""Reads a journal: all of it as a tree, or its two ends as a summary."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, assert_never

from ..check.workspace import collector_paused
from ..source import Source, reason_of
from . import events
from .events import Usage
from .steps import HOLDERS, Step, Stored, failure_in, label_of
from .writer import JournalError, is_being_written


class Summary(NamedTuple):
    id: str
    run: events.Run
    state: str  # that of `events.Ended`, or "running" or "crashed"
    updated: float
    end: events.Ended | None


def summarize(path: Path) -> Summary:
    with _opened(path) as file, _reading(path, "its first or last line"):
        is_running = is_being_written(file.fileno())
        run = events.parse_header(file.readline(), path)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            end = text.rfind(b"\n")
            last = events.parse(text[text.rfind(b"\n", 0, end) + 1 : end]) if end >= file.tell() else run
    ended = last if isinstance(last, events.Ended) else None
    return Summary(path.stem, run, _state(ended, is_running), last.time, ended)


def summaries(paths: Iterable[Path], cwd: Path | None) -> tuple[list[Summary], list[JournalError]]:
    """The runs that were started in `cwd`, or all of them, the latest first; and why others could not be read."""
    found, problems = [], []
    for path in paths:
        try:
            found.append(summarize(path))
        except JournalError as problem:
            if os.path.exists(path) and os.path.getsize(path):  # else it is just now starting or finishing
                problems.append(problem)
    ours = (each for each in found if cwd is None or Path(each.run.cwd) == cwd)
    return sorted(ours, key=lambda each: -each.updated), problems


@contextmanager
def read(path: Path, *, is_ours: bool = False) -> Iterator[Journal]:
    """`is_ours` says that the caller holds the lock, so the run is not running."""
    with _opened(path) as file:
        yield Journal(path, file, is_ours)


class Journal:
    def __init__(self, path: Path, file: BinaryIO, is_ours: bool) -> None:
        self.id, self._path, self._file = path.stem, path, file
        self.root = Step("", "call", None, 0)
        self.steps = {"": self.root}
        self.end: events.Ended | None = None
        self.usage = Usage()  # of every turn, those that were given up too
        self.seconds = 0.0  # at the latest event
        self._sources: dict[int, Source] = {}
        with _reading(path, "line 1"):
            is_running = not is_ours and is_being_written(file.fileno())
            self.run = events.parse_header(first := file.readline(), path)
            if not first.endswith(b"\n"):
                raise ValueError("it is cut short")
        self.root.name, self._session, self._origin = self.run.name, self.run.session, self.run.time
        self.size = len(first)  # without a torn last line
        with collector_paused():
            self.catch_up()
        self.state = _state(self.end, is_running)

    def catch_up(self) -> None:
        """Takes in the lines that have been added."""
        self._file.seek(self.size)
        try:
            for line in self._file:
                if not line.endswith(b"\n"):
                    break
                self._take(events.parse(line), partial(self._load, self.size, len(line)))
                self.size += len(line)
        except (OSError, ValueError):
            self._file.seek(0)
            number = self._file.read(self.size).count(b"\n") + 1
            with _reading(self._path, f"line {number}"):
                raise

    def reopen(self, places: Iterable[str]) -> None:
        """Makes steps unfinished again, and those that hold them."""
        for place in places:
            step = self.steps.get(place)
            while step:
                step.ended = step.failure = step.finish_line = None
                step = step.parent

    def under_way(self) -> list[Step]:
        return [step for step in self.root.effects() if step.ended is None]

    def _take(self, event: events.Event, line: Stored) -> None:
        if isinstance(event, events.Resumed) or self.end:
            self._origin = event.time - self.seconds
        self.seconds, self.end = max(self.seconds, event.time - self._origin), None
        match event:
            case events.Started():
                self._start(event, line)
            case events.Finished():
                self._finish(self._known(event.place), event.outcome, line)
            case events.Called():
                step = self._put(event.place, "call", event.at)
                step.name, step.is_subagent = event.name, event.subagent
            case events.Returned():
                step = self._known(event.place)
                step.ended, step.failure = self.seconds, event.failure
            case events.Used() if event.place in self.steps:
                self.steps[event.place].uses.append((event.name, label_of(event.arguments)))
            case events.Used() | events.Run():
                raise ValueError("it is out of place")
            case events.SourceText():
                self._sources[event.file] = Source(Path(event.path), event.text)
            case events.Ended():
                self.end = event
            case events.Resumed():
                self._session = event.session
                self.reopen(event.retry)
                for step in self.under_way():
                    self._remove(step)
            case _:
                assert_never(event)

    def _start(self, event: events.Started, line: Stored) -> None:
        if not event.place:
            raise ValueError("an effect needs a place")
        step, request = self._put(event.place, event.kind, event.at), event.request
        step.name = request["name"] if event.kind == "tool" else event.kind
        step.label = label_of(request["arguments"] if event.kind == "tool" else request)
        step.start_line, step.session = line, self._session

    def _finish(self, step: Step, outcome: dict[str, Any], line: Stored) -> None:
        if step.kind == "turn":
            step.usage = events.usage_in(outcome)
            self.usage += step.usage
        step.ended, step.failure, step.finish_line = self.seconds, failure_in(step.kind, outcome), line

    def _put(self, place: str, kind: str, at: tuple[int, int]) -> Step:
        """A holder that a resumed run enters again keeps its steps."""
        if place in self.steps and kind not in HOLDERS:
            self._remove(self.steps[place])
        step = self.steps.get(place) or self._add(place)
        step.kind, step.source, step.line = kind, self._sources.get(at[0]), at[1]
        step.ended = step.failure = step.finish_line = None
        return step

    def _add(self, place: str) -> Step:
        missing = []
        while place not in self.steps:
            missing.append(place)
            place = place.rpartition("/")[0]
        step = self.steps[place]
        for place in reversed(missing):
            kind = {"par": "lane", "turn": "served"}.get(step.kind, "par")
            self.steps[place] = step.children[_number(place)] = Step(place, kind, step, self.seconds)
            step = self.steps[place]
        return step

    def _remove(self, step: Step) -> None:
        for each in step.walk():
            del self.steps[each.place]
        if step.parent:
            step.parent.children.pop(_number(step.place), None)

    def _known(self, place: str) -> Step:
        if place not in self.steps:
            raise ValueError(f"step {place} ends, but it never began")
        return self.steps[place]

    def _load(self, offset: int, length: int) -> Any:
        return events.load(os.pread(self._file.fileno(), length, offset))


def _number(place: str) -> int:
    return int(place.rpartition("/")[2])


def _state(end: events.Ended | None, is_running: bool) -> str:
    return end.state if end else "running" if is_running else "crashed"


def _opened(path: Path) -> BinaryIO:
    with _reading(path, ""):
        if path.exists() and not path.is_file():
            raise OSError("it is not a regular file")
        return path.open("rb")


@contextmanager
def _reading(path: Path, part: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JournalError(f"the journal {path} cannot be read: {reason_of(error)}") from None
    except ValueError as error:
        raise JournalError(f"the journal {path} is damaged at {part}: {str(error)[:200]}") from None
