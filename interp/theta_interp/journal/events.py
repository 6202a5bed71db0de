"""The lines of a journal, as they are written and read. docs/runs.md describes them."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from ..budget import NOTHING, Usage
from ..effects import REQUESTS, Fields, Outcome, Request
from ..effects.request import EffectKind, outcome_type
from ..effects.turns import Turn
from ..host import PartKind
from . import legacy

_T = TypeVar("_T")
_Place = Annotated[str, Meta(pattern=r"\A(?:(?:0|[1-9][0-9]{0,14})(?:/(?!\Z)|\Z))*\Z", max_length=20_000)]
_Path = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]
_At = tuple[int, Annotated[int, Meta(ge=1)]]  # a `SourceText`'s number, and a line
Action = Literal["steer", "stop", "restart", "pause", "unpause"]
Cause = Literal["failure", "unanswered", "cut_short", "undelivered", "turned_back"]


class _Event(Struct, tag_field="event"):
    time: Annotated[float, Meta(ge=0, le=1e11)]


class Header(_Event, tag="run"):
    theta: _Path
    cwd: _Path
    roots: list[_Path]
    arguments: Fields
    session: str
    version: int = 1
    terms: Fields = {}  # what the run was asked to keep to, which a resume keeps to as well
    traceparent: str = ""  # of the OpenTelemetry trace that it was started in

    @property
    def name(self) -> str:
        return Path(self.theta).stem


class SourceText(_Event, tag="source"):
    file: int
    path: _Path
    text: str


class Called(_Event, tag="call"):
    place: _Place
    name: str
    at: _At
    subagent: bool
    label: str = ""


class Entered(_Event, tag="part"):
    place: _Place
    kind: PartKind
    at: _At
    label: str = ""
    among: int = 1


class Graphed(_Event, tag="graph"):
    """The order among the lanes of a `par for` with `key`. It comes before the first of them."""

    place: _Place
    keys: list[str]
    after: list[list[Annotated[int, Meta(ge=0)]]]


class Returned(_Event, tag="return"):
    place: _Place
    failure: str | None
    cause: Cause | None = None  # None in version 1


class Sent(_Event, tag="sent"):
    """A try of a remote call. It is written when it is sent, when a worker takes it, and when it is over."""

    place: _Place
    queue: str
    number: int
    digest: str  # of what was asked
    worker: str = ""
    repository: _Path = ""  # from which its files were sent
    is_open: bool = True
    usage: Usage = NOTHING  # of work whose steps were lost
    key: str = ""  # opens what the worker sends back


class Started(_Event, tag="start"):
    place: _Place
    kind: EffectKind
    at: _At
    request: Fields


class Round(_Event, tag="round"):
    place: _Place
    messages: list[Fields]
    usage: Usage = NOTHING


class Controlled(_Event, tag="control"):
    place: _Place
    action: Action
    text: str = ""


class Waited(_Event, tag="wait"):
    text: str  # the providers that the run waits for, and until when. Empty once it waits for none.


class Logged(_Event, tag="log"):
    place: _Place  # of the call or lane in which it happens
    at: _At
    text: str


class Diffed(_Event, tag="diff"):
    """What a `merge` has tried to land, or what is left unmerged in a `worktree`."""

    place: _Place
    text: str


class Used(_Event, tag="use"):
    """Only in version 1, which has no rounds."""

    place: _Place
    name: str
    arguments: Any


class Finished(_Event, tag="finish"):
    place: _Place
    outcome: Fields


class Ended(_Event, tag="end"):
    state: Literal["finished", "failed", "cancelled", "waiting"]
    text: str = ""  # the value, the failure or the first open question
    usage: Usage = NOTHING
    shortfall: str = ""  # why a run that has finished is no success
    warnings: list[str] = []


class Resumed(_Event, tag="resume"):
    session: str
    retry: list[_Place]
    void: list[_Place] = []
    version: int = 1


Event = (
    Header | SourceText | Called | Entered | Returned | Started | Round | Used | Finished | Controlled | Ended | Resumed
    | Diffed | Sent | Waited | Graphed | Logged
)  # fmt: skip


@cache
def _decoder() -> msgspec.json.Decoder[Event]:
    return msgspec.json.Decoder(Event)


def parse(line: bytes) -> Event:
    """Raises `ValueError`, as do the other functions here."""
    event: Event
    try:
        event = _decoder().decode(line)
    except (msgspec.DecodeError, ValueError, RecursionError):
        event = convert(load(line), Event)  # type: ignore[arg-type]
    return event


def request_of(kind: str, fields: Fields) -> Request[Any]:
    return convert(fields, REQUESTS[kind])


def outcome_of(kind: str, fields: Fields) -> Outcome[Any]:
    outcome = convert(fields, outcome_type(REQUESTS[kind]))
    if kind == Turn.kind and outcome.ending in ("error", "overflow") and "failure" not in fields:
        outcome.failure = legacy.failure_in(fields)
    return outcome  # type: ignore[no-any-return]


def load(line: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(line)
        except (msgspec.DecodeError, ValueError):  # msgspec is the faster, but it refuses lone surrogates
            return json.loads(line.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def convert(given: object, type_: type[_T]) -> _T:
    try:
        return msgspec.convert(given, type_)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
