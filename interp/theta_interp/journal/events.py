"""The lines of a journal, as a reader checks them. docs/runs.md describes them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, Required, TypedDict, TypeVar

import msgspec
from msgspec import Meta, Struct

from ..host import EffectKind, Fields
from .writer import VERSION, JournalError

_T = TypeVar("_T")
_Place = Annotated[str, Meta(pattern=r"\A(?:(?:0|[1-9][0-9]{0,14})(?:/(?!\Z)|\Z))*\Z", max_length=20_000)]
_Path = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]
_Count = Annotated[int, Meta(ge=0, le=2**53)]
_At = tuple[int, Annotated[int, Meta(ge=1)]]  # a `SourceText`'s number, and a line


class Usage(Struct, frozen=True):
    requests: _Count = 0
    tokens: _Count = 0
    cost: Annotated[float, Meta(ge=0, le=1e15)] = 0.0

    def __add__(self, other: Usage) -> Usage:
        return Usage(self.requests + other.requests, self.tokens + other.tokens, self.cost + other.cost)


class _Event(Struct, tag_field="event"):
    time: Annotated[float, Meta(ge=0, le=1e11)]


class Run(_Event, tag="run"):
    theta: _Path
    cwd: _Path
    roots: list[_Path]
    arguments: Fields
    session: str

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


class Returned(_Event, tag="return"):
    place: _Place
    failure: str | None


class Started(_Event, tag="start"):
    place: _Place
    kind: EffectKind
    at: _At
    request: Fields


class Used(_Event, tag="use"):
    place: _Place
    name: str
    arguments: Any


class Finished(_Event, tag="finish"):
    place: _Place
    outcome: Fields


class Ended(_Event, tag="end"):
    state: Literal["finished", "failed", "cancelled", "waiting"]
    text: str = ""  # the value, the failure or the first open question
    usage: Usage = Usage()


class Resumed(_Event, tag="resume"):
    session: str
    retry: list[_Place]


Event = Run | SourceText | Called | Returned | Started | Used | Finished | Ended | Resumed


class _TurnRequest(TypedDict):
    prompt: str
    tools: dict[str, str]
    served: list[Fields]


class _ToolRequest(TypedDict):
    name: str
    arguments: Any


class _Question(TypedDict):
    question: str
    choices: NotRequired[list[str]]


class _TurnOutcome(TypedDict, total=False):
    ending: Required[str]
    text: str
    error: str
    usage: Usage
    messages: list[Fields]


_DECODER = msgspec.json.Decoder(Event)
_REQUESTS = {"turn": _TurnRequest, "tool": _ToolRequest, "ask_human": _Question}


def parse(line: bytes) -> Event:
    """Raises `ValueError`, as do the other functions here."""
    event: Event
    try:
        event = _DECODER.decode(line)
    except (msgspec.DecodeError, ValueError, RecursionError):
        event = _convert(load(line), Event)  # type: ignore[arg-type]
    if isinstance(event, Started) and event.kind in _REQUESTS:
        _convert(event.request, _REQUESTS[event.kind])
    return event


def parse_header(line: bytes, path: Path) -> Run:
    given = load(line)
    if isinstance(given, dict) and given.get("event") == "run" and given.get("version") != VERSION:
        found = json.dumps(given.get("version"))[:20]
        raise JournalError(f"{path} has format version {found}, and this Theta reads {VERSION}; update Theta")
    return _convert(given, Run)


def usage_in(turn_outcome: Fields) -> Usage:
    return _convert(turn_outcome, _TurnOutcome).get("usage", Usage())


def load(line: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(line)
        except (msgspec.DecodeError, ValueError):  # msgspec is the faster, but it refuses lone surrogates
            return json.loads(line.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _convert(given: object, type_: type[_T]) -> _T:
    try:
        return msgspec.convert(given, type_)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
