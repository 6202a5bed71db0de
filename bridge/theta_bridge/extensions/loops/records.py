"""What is stored about a session's loops. Its form in JSON is pi-loop-monitor's."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, to_builtins

from theta_bridge.pi.link import JsonObject

from .times import DAY
from .triggers import DEBOUNCE, Trigger

VERSION = 1
LIFETIME = 7 * DAY
PauseKind = Literal["administrative", "controller_limit"]
BY_HAND: PauseKind = "administrative"
AT_LIMIT: PauseKind = "controller_limit"

_Moment = Annotated[int, Meta(ge=0, lt=253_000_000_000_000)]  # milliseconds since 1970; dates stop in the year 9999
_Id = Annotated[str, Meta(pattern=r"^\d+\Z")]
_Name = Annotated[str, Meta(min_length=1)]
_UNKNOWN = -1  # a moment that the file leaves out, and that is worked out from another
_Entry = TypeVar("_Entry")


class _Record(Struct, rename="camel", omit_defaults=True):
    """A stored object. A field that has its default is left out, unless that comes from a factory."""


class Pause(_Record):
    kind: PauseKind
    at: _Moment = _UNKNOWN
    reason: str | None = None


class Dynamic(_Record):
    goal: str = ""
    state: str | None = None
    metrics: str | None = None
    done_criteria: str | None = None
    iteration: int = msgspec.field(default_factory=int)
    next_wake_at: _Moment | None = None
    awaiting_update: bool = msgspec.field(default_factory=bool)
    last_updated_at: _Moment | None = None


class Loop(_Record, kw_only=True):
    id: _Id
    prompt: str
    trigger: Trigger
    recurring: bool = msgspec.field(default_factory=bool)
    created_at: _Moment
    updated_at: _Moment = _UNKNOWN
    expires_at: _Moment = _UNKNOWN
    read_only: bool = False
    max_fires: int | None = None
    fire_count: int = msgspec.field(default_factory=int)
    pause: Pause | None = None
    dynamic: Dynamic | None = None

    @property
    def status(self) -> str:
        return "paused" if self.pause else "active"

    @property
    def is_at_limit(self) -> bool:
        return self.max_fires is not None and self.fire_count >= self.max_fires


class Wake(_Record):
    """A message that waits for the agent to be free."""

    loop_id: _Id
    queued_at: _Moment
    content: str
    details: JsonObject
    prompt: str = msgspec.field(default_factory=str)  # the loop's, in case it is a command; empty in a notice


@dataclass(slots=True)
class State:
    next_id: int = 1
    loops: dict[str, Loop] = field(default_factory=dict)
    last_wakes: list[Wake] = field(default_factory=list)  # nothing would bring these back, so they are stored


class NewerFormatError(Exception):
    pass


class _Source(_Record):
    source: _Name
    filter: str | None = None


class _Event(_Source, tag="event"):
    pass


class _Cron(_Record, tag="cron"):
    schedule: _Name


class _Hybrid(_Record, tag="hybrid"):
    cron: _Name
    event: _Source
    debounce_ms: float = msgspec.field(default_factory=lambda: DEBOUNCE)


class _Idle(_Record, tag="dynamic"):
    pass


class _Head(_Record):
    """The fields of a loop whose stored form is not that of `Loop`."""

    trigger: _Cron | _Event | _Hybrid | _Idle
    status: Literal["active", "paused"]


class _File(_Record, Generic[_Entry]):
    loops: list[_Entry]
    next_id: int = 1
    wakes: list[Wake] | None = None


def trigger_to_json(trigger: Trigger) -> Any:
    forms = {
        "cron": _Cron(trigger.schedule),
        "event": _Event(trigger.source, trigger.filter),
        "hybrid": _Hybrid(trigger.schedule, _Source(trigger.source, trigger.filter), trigger.debounce),
        "dynamic": _Idle(),
    }
    return to_builtins(forms[trigger.type])


def to_json(state: State) -> JsonObject:
    loops = []
    for loop in state.loops.values():
        head = {"id": loop.id, "prompt": loop.prompt, "trigger": trigger_to_json(loop.trigger), "status": loop.status}
        loops.append(head | to_builtins(loop) | head)  # the head comes first in the file, and its values stand
    wakes = {"wakes": to_builtins(state.last_wakes)} if state.last_wakes else {}
    return {"version": VERSION, "nextId": state.next_id, "loops": loops, **wakes}


def from_json(given: object) -> State:
    """Reads a state. Raises a `ValueError` that names the place of what is wrong."""
    try:
        top = msgspec.convert(given, JsonObject)
        if (version := msgspec.convert(top.get("version") or VERSION, float)) > VERSION:
            raise NewerFormatError(f"it has format version {version:g}, and this package reads up to {VERSION}")
        # These two fields mark the controllers of pi-loop, which are not plain loops.
        entries = msgspec.convert(top, _File[JsonObject]).loops
        top["loops"] = [_tidied(entry) for entry in entries if not entry.keys() & {"workflow", "orchestration"}]
        heads, file = msgspec.convert(top, _File[_Head]).loops, msgspec.convert(top, _File[Loop])
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    loops = sorted(map(_completed, file.loops, heads), key=lambda loop: int(loop.id))
    next_id = max([1, file.next_id, *(int(loop.id) + 1 for loop in loops)])
    return State(next_id, {loop.id: loop for loop in loops}, file.wakes or [])


def _tidied(value: object) -> object:
    """An entry without nulls, and with whole numbers, as JavaScript may not have written it."""
    if isinstance(value, dict):
        return {key: _tidied(each) for key, each in value.items() if each is not None}
    return math.floor(value) if isinstance(value, float) and math.isfinite(value) else value


def _completed(loop: Loop, head: _Head) -> Loop:
    match head.trigger:
        case _Cron(schedule):
            loop.trigger = Trigger(schedule)
        case _Event(source, filter_):
            loop.trigger = Trigger("", source, filter_)
        case _Hybrid(schedule, event, debounce):
            loop.trigger = Trigger(schedule, event.source, event.filter, int(debounce))
        case _Idle():
            loop.trigger, loop.dynamic = Trigger(), loop.dynamic or Dynamic()
            loop.dynamic.goal = loop.dynamic.goal or loop.prompt
    if not isinstance(head.trigger, _Idle):
        loop.dynamic = None
    if loop.updated_at == _UNKNOWN:
        loop.updated_at = loop.created_at
    if loop.expires_at == _UNKNOWN:
        loop.expires_at = loop.created_at + LIFETIME
    if head.status == "paused":
        loop.pause = loop.pause or Pause(BY_HAND)
        loop.pause.at = loop.updated_at if loop.pause.at == _UNKNOWN else loop.pause.at
    elif loop.pause:
        raise ValueError(f"loop {loop.id} is active, and has a `pause`")
    return loop
