"""Reads a journal: all of it as a tree, or its two ends as a summary."""

from __future__ import annotations

import json
import mmap
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, assert_never

from ..budget import NOTHING, Usage
from ..effects.agents import RaceOutcome
from ..effects.request import LABEL_LENGTH, label_of
from ..effects.tools import AskHuman
from ..effects.turns import Turn, text_in
from ..host import Graph
from ..limits import collector_paused
from ..locks import is_locked
from ..source import Source, reason_of
from . import events, legacy
from .steps import HOLDERS, Log, Step, StepKind, Stored
from .writer import VERSION, JournalError


class Summary(NamedTuple):
    id: str
    run: events.Header
    state: str  # that of `events.Ended`, or "running" or "crashed"
    updated: float
    end: events.Ended | None


def summarize(path: Path) -> Summary:
    with _opened(path) as file, _reading(path, "its first or last line"):
        is_running = is_locked(file.fileno())
        run = _parse_header(file.readline(), path)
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


def resumable(paths: Iterable[Path], cwd: Path) -> list[Summary]:
    """The runs of a folder that nobody is running, the latest first."""
    return [run for run in summaries(paths, cwd)[0] if run.state != "running"]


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
        self.usage = NOTHING  # of every turn, those that were given up too
        self.paid: dict[str, Usage] = {}  # the same for each call and lane, by its place
        self.seconds = 0.0  # at the latest event
        self.sent: dict[str, events.Sent] = {}  # the latest try of each remote call, even of one that is void
        self.logs: list[Log] = []
        self.warnings: dict[str, None] = {}  # of each time that it has ended
        self.is_paused = False
        self._wait = ""
        self.controls: dict[str, list[events.Controlled]] = {}  # by place. They outlast a step that starts afresh.
        self._now = 0.0  # at this event, which is earlier than `seconds` for the lines that a worker has sent
        self._is_steered = False
        self._sources: dict[int, Source] = {}
        with _reading(path, "line 1"):
            is_running = not is_ours and is_locked(file.fileno())
            self.run = _parse_header(first := file.readline(), path)
            if not first.endswith(b"\n"):
                raise ValueError("it is cut short")
        self.root.name, self._session, self._origin = self.run.name, self.run.session, self.run.time
        self._version = self.run.version
        self.size = len(first)  # without a torn last line
        with collector_paused():
            self.catch_up()
        self.state = _state(self.end, is_running)

    @property
    def wait(self) -> str:
        """In words, the providers whose trouble the run is waiting out now."""
        return self._wait if self.state == "running" else ""

    @property
    def elapsed(self) -> float:
        """`seconds`, but up to now for a run that is running."""
        return max(self.seconds, time.time() - self._origin) if self.state == "running" else self.seconds

    def refresh(self, heard: Callable[[events.Event], object] | None = None) -> None:
        """For one who watches a run: `catch_up`, and `state` too."""
        is_running = is_locked(self._file.fileno())
        self.catch_up(heard)
        self.state = _state(self.end, is_running)

    def catch_up(self, heard: Callable[[events.Event], object] | None = None) -> None:
        """Takes in the lines that have been added. `heard` gets each, once it is taken in."""
        self._file.seek(self.size)
        try:
            for line in self._file:
                if not line.endswith(b"\n"):
                    break
                event = events.parse(line)
                self._take(event, partial(self._load, self.size, len(line)))
                self.size += len(line)
                if heard:
                    heard(event)
        except (OSError, ValueError):
            self._file.seek(0)
            number = self._file.read(self.size).count(b"\n") + 1
            with _reading(self._path, f"line {number}"):
                raise

    def rewind(self, retry: Iterable[str], void: Iterable[str]) -> None:
        """Makes steps unfinished again, with those that hold them. Of `void` ones, nothing is kept."""
        for step in filter(None, map(self.steps.get, retry)):
            for child in step.in_order() if step.cause == "undelivered" else ():  # their files never came back
                self._remove(child)
            if step.kind == Turn.kind and step.finish_line:
                can_go_on = step.outcome.can_go_on
                step.round_lines = [*(step.round_lines or ()), step.finish_line] if can_go_on else None
            self._reopen(step)
        for step in filter(None, map(self.steps.get, void)):
            self._reopen(step)
            self._remove(step)

    def under_way(self) -> list[Step]:
        """The unfinished effects. Those beneath a turn count if that turn will go on."""
        found = []
        pending = [self.root]
        while pending:
            for step in pending.pop().effects():
                if step.ended is None:
                    found.append(step)
                    pending += step.children.values() if step.rounds() else ()
        return sorted(found, key=lambda step: step.position)

    def _take(self, event: events.Event, line: Stored) -> None:
        if self.end or type(event) is events.Resumed:
            self._origin = event.time - self.seconds
        self.seconds, self.end = max(self.seconds, event.time - self._origin), None
        self._now = max(0.0, event.time - self._origin) if self.sent else self.seconds
        match event:
            case events.Started():
                self._start(event, line)
            case events.Finished():
                self._finish(self._known(event.place), event.outcome, line)
            case events.Called():
                step = self._put(event.place, "call", event.at)
                step.name, step.label, step.is_subagent = event.name, event.label, event.subagent
            case events.Returned():
                self._return(self._known(event.place), event)
            case events.Sent():
                self._send(self._known(event.place), event)
            case events.Entered():
                step = self._put(event.place, event.kind, event.at)
                step.label = event.label
                if step.parent and event.kind == "lane":
                    step.parent.among, step.parent.source, step.parent.line = event.among, step.source, step.line
            case events.Graphed():
                (self.steps.get(event.place) or self._add(event.place)).graph = Graph(event.keys, event.after)
            case events.Round():
                self._round(self._known(event.place), event, line)
            case events.Controlled():
                self._control(event)
            case events.Waited():
                self._wait = event.text
            case events.Logged():
                self.logs.append(Log(event.place, self._now, self._sources.get(event.at[0]), event.at[1], event.text))
            case events.Diffed():
                if event.place in self.steps:  # a retry may have dropped the step, though its tree is still there
                    self.steps[event.place].diff_line = line
            case events.Used():
                self._known(event.place).uses += ((event.name, label_of(event.arguments)),)
            case events.Header():
                raise ValueError("it is out of place")
            case events.SourceText():
                self._sources[event.file] = Source(Path(event.path), event.text)
            case events.Ended():
                self.end = event
                self.warnings |= dict.fromkeys(event.warnings)
            case events.Resumed():
                self._resume(event)
            case _:
                assert_never(event)

    def _start(self, event: events.Started, line: Stored) -> None:
        if not event.place:
            raise ValueError("an effect needs a place")
        request = events.request_of(event.kind, event.request)
        step = self._put(event.place, event.kind, event.at)
        step.name, arguments = request.call()
        step.label, step.is_risky = label_of(arguments), request.is_risky()
        step.agent = event.request.get("agent") or event.request.get("parent") or ""
        step.start_line, step.session, step.version = line, self._session, self._version

    def _round(self, step: Step, event: events.Round, line: Stored) -> None:
        step.round_lines = step.round_lines or []
        step.round_lines.append(line)
        self._count(step, event.usage, event.messages)

    def _finish(self, step: Step, fields: dict[str, Any], line: Stored) -> None:
        if not step.traits:
            raise ValueError(f"step {step.place} is no effect")
        outcome = events.outcome_of(step.kind, fields)
        problem = step.traits.problem_in(outcome)
        step.ended, step.failure, step.finish_line = self._now, problem and problem[:LABEL_LENGTH], line
        if isinstance(outcome, RaceOutcome) and outcome.winner is not None:
            step.winner = outcome.winner
            for lane in (lane for lane in _lanes_of(step) if lane.number != step.winner):
                lane.ended, lane.failure, lane.cause = lane.ended or self._now, None, "lost"
        self._count(step, outcome.usage, fields.get("messages", ()) if self._is_steered else ())

    def _count(self, step: Step, usage: Usage, messages: Iterable[dict[str, Any]]) -> None:
        step.usage += usage
        self._pay(step, usage)
        if not self._is_steered:
            return
        subagents = (each for each in step.holders() if each.is_subagent)
        if owner := self.steps.get(step.agent) if step.agent else next(subagents, None):
            heard = [text_in(message) for message in messages if message.get("role") == "user"]
            owner.steering = tuple(text for text in owner.steering if text not in heard)

    def _pay(self, step: Step, usage: Usage) -> None:
        if usage is not NOTHING:
            self.usage += usage
            payer: Step | None = step
            while payer:
                if payer.kind in ("call", "lane"):
                    self.paid[payer.place] = usage + self.paid.get(payer.place, NOTHING)
                payer = payer.parent

    def _return(self, step: Step, event: events.Returned) -> None:
        step.ended, step.failure, step.cause = self._now, event.failure, event.cause
        if event.failure and not event.cause:
            is_unanswered = legacy.says_unanswered(event.failure)
            step.cause = (
                "cut_short" if legacy.says_cut_short(event.failure) else "unanswered" if is_unanswered else "failure"
            )

    def _send(self, step: Step, event: events.Sent) -> None:
        self.sent[step.place], step.queue, step.worker = event, event.queue, event.worker
        self._pay(step, event.usage)

    def _control(self, event: events.Controlled) -> None:
        step = self._known(event.place)
        self.controls.setdefault(step.place, []).append(event)
        match event.action:
            case "steer":
                step.steering += (event.text,)
                self._is_steered = True
            case "stop":
                step.ended, step.failure, step.cause = self.seconds, "stopped by the person", "stopped"
            case "restart":
                self.rewind((), [step.place])
            case "pause" | "unpause":
                self.is_paused = event.action == "pause"

    def _resume(self, event: events.Resumed) -> None:
        self._session, self.is_paused, self._wait = event.session, False, ""
        self._version = event.version
        self.rewind(event.retry, event.void)
        for step in self.under_way():
            if step.place in self.steps and not (event.version > 1 and step.rounds()):
                self._remove(step)

    def _put(self, place: str, kind: StepKind, at: tuple[int, int]) -> Step:
        """A holder that a resumed run enters again keeps its steps."""
        if place in self.steps and kind not in HOLDERS:
            self._remove(self.steps[place])
        step = self.steps.get(place) or self._add(place)
        step.kind, step.source, step.line = kind, self._sources.get(at[0]), at[1]
        step.ended = step.failure = step.cause = step.finish_line = None
        return step

    def _add(self, place: str) -> Step:
        missing = []
        while place not in self.steps:
            missing.append(place)
            place = place.rpartition("/")[0]
        step = self.steps[place]
        for place in reversed(missing):
            kind: StepKind = "lane" if step.kind == "par" else "served" if step.kind == "turn" else "par"
            self.steps[place] = child = Step(place, kind, step, self._now)
            step.children[child.number] = child
            step = child
        return step

    def _remove(self, step: Step) -> None:
        for each in step.walk():
            self.steps.pop(each.place, None)
        if step.parent:
            step.parent.children.pop(step.number, None)

    def _reopen(self, step: Step) -> None:
        for each in (step, *step.holders()):
            if each.winner is not None:  # its losers have left nothing to go on from
                for lane in [lane for lane in _lanes_of(each) if lane.cause == "lost"]:
                    self._remove(lane)
            each.ended = each.failure = each.cause = each.finish_line = each.winner = None

    def _known(self, place: str) -> Step:
        if place not in self.steps:
            raise ValueError(f"step {place} is named, but it never began")
        return self.steps[place]

    def _load(self, offset: int, length: int) -> Any:
        return events.load(os.pread(self._file.fileno(), length, offset))


def open_questions(journal: Journal) -> list[Step]:
    """The questions that have no answer, in the order of their lanes."""
    beneath = (each for step in journal.under_way() for each in step.walk(lambda each: not each.is_closed))
    return list(dict.fromkeys(step for step in beneath if step.kind == AskHuman.kind and step.ended is None))


def _parse_header(line: bytes, path: Path) -> events.Header:
    given = events.load(line)
    if isinstance(given, dict) and given.get("event") == "run" and given.get("version") not in range(1, VERSION + 1):
        found = json.dumps(given.get("version"))[:20]
        raise JournalError(f"{path} has format version {found}, and this Theta reads up to {VERSION}; update Theta")
    return events.convert(given, events.Header)


def _lanes_of(race: Step) -> list[Step]:
    return [lane for loop in race.children.values() for lane in loop.children.values()]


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
