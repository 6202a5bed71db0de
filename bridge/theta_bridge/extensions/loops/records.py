"""What is stored about a session's loops, and its form in JSON, which is pi-loop-monitor's."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, field
from typing import Any

from theta_bridge.pi.link import JsonObject

from .times import DAY
from .triggers import DEBOUNCE, Trigger

VERSION = 1
LIFETIME = 7 * DAY
BY_HAND, AT_LIMIT = "administrative", "controller_limit"
_LAST_MOMENT = 253_000_000_000_000  # near the end of the year 9999, where dates stop


@dataclass(frozen=True, slots=True)
class Pause:
    kind: str
    at: int
    reason: str | None = None


@dataclass(slots=True)
class Dynamic:
    goal: str
    iteration: int = 0
    state: str | None = None
    metrics: str | None = None
    done_criteria: str | None = None
    next_wake_at: int | None = None
    awaiting_update: bool = False
    last_updated_at: int | None = None


@dataclass(slots=True)
class Loop:
    id: str
    prompt: str
    trigger: Trigger
    recurring: bool
    created_at: int
    updated_at: int
    expires_at: int
    read_only: bool = False
    max_fires: int | None = None
    fire_count: int = 0
    pause: Pause | None = None
    dynamic: Dynamic | None = None

    @property
    def status(self) -> str:
        return "paused" if self.pause else "active"

    @property
    def is_at_limit(self) -> bool:
        return self.max_fires is not None and self.fire_count >= self.max_fires


@dataclass(frozen=True, slots=True)
class Wake:
    """A message that waits for the agent to be free."""

    loop_id: str
    queued_at: int
    content: str
    details: JsonObject
    prompt: str = ""  # the loop's, in case it is a command; empty in a notice about the loop


@dataclass(slots=True)
class State:
    next_id: int = 1
    loops: dict[str, Loop] = field(default_factory=dict)
    last_wakes: list[Wake] = field(default_factory=list)  # nothing would bring these back, so they are stored


class NewerFormatError(Exception):
    pass


def _set_fields(**fields: object) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def trigger_to_json(trigger: Trigger) -> JsonObject:
    event = _set_fields(source=trigger.source, filter=trigger.filter)
    forms: dict[str, JsonObject] = {
        "cron": {"schedule": trigger.schedule},
        "event": event,
        "hybrid": {"cron": trigger.schedule, "event": event, "debounceMs": trigger.debounce},
        "dynamic": {},
    }
    return {"type": trigger.type, **forms[trigger.type]}


def dynamic_to_json(dynamic: Dynamic) -> JsonObject:
    return _set_fields(
        goal=dynamic.goal,
        state=dynamic.state,
        metrics=dynamic.metrics,
        doneCriteria=dynamic.done_criteria,
        iteration=dynamic.iteration,
        nextWakeAt=dynamic.next_wake_at,
        awaitingUpdate=dynamic.awaiting_update,
        lastUpdatedAt=dynamic.last_updated_at,
    )


def _loop_to_json(loop: Loop) -> JsonObject:
    return _set_fields(
        id=loop.id,
        prompt=loop.prompt,
        trigger=trigger_to_json(loop.trigger),
        status=loop.status,
        recurring=loop.recurring,
        createdAt=loop.created_at,
        updatedAt=loop.updated_at,
        expiresAt=loop.expires_at,
        readOnly=loop.read_only or None,
        maxFires=loop.max_fires,
        fireCount=loop.fire_count,
        pause=loop.pause and _set_fields(kind=loop.pause.kind, at=loop.pause.at, reason=loop.pause.reason),
        dynamic=loop.dynamic and dynamic_to_json(loop.dynamic),
    )


def to_json(state: State) -> JsonObject:
    loops = [_loop_to_json(loop) for loop in state.loops.values()]
    wakes = [
        _set_fields(
            loopId=wake.loop_id, queuedAt=wake.queued_at, content=wake.content, details=wake.details, prompt=wake.prompt
        )
        for wake in state.last_wakes
    ]
    return _set_fields(version=VERSION, nextId=state.next_id, loops=loops, wakes=wakes or None)


class _Reader:
    """One JSON object. Whatever is wrong in it is a `ValueError` that names the place."""

    def __init__(self, given: object, place: str) -> None:
        if not isinstance(given, dict):
            raise ValueError(f"{place} must be an object")
        self.given: JsonObject = given
        self._place = place

    def wrong(self, key: str, wanted: str) -> ValueError:
        return ValueError(f'"{key}" in {self._place} must be {wanted}')

    def get(self, key: str, kind: type, default: Any = ...) -> Any:
        value = self.given.get(key)
        if value is None and default is not ...:
            return default
        if kind is int and type(value) in (int, float) and abs(self.given[key]) <= sys.float_info.max:
            return math.floor(self.given[key])
        if kind is int or not isinstance(value, kind):
            names = {str: "a string", int: "a number", bool: "true or false", list: "a list", dict: "an object"}
            raise self.wrong(key, names[kind])
        return value

    def time(self, key: str, default: Any = ...) -> Any:
        if (moment := self.get(key, int, default)) is not None and not 0 <= moment < _LAST_MOMENT:
            raise self.wrong(key, "a time in milliseconds since 1970")
        return moment

    def name(self, key: str, *choices: str) -> str:
        value: str = self.get(key, str)
        if not value or (choices and value not in choices):
            raise self.wrong(key, " or ".join(choices) or "more than an empty string")
        return value

    def id(self, key: str) -> str:
        if not (value := self.name(key)).isdecimal():
            raise self.wrong(key, "made of digits")
        return value

    def part(self, key: str) -> _Reader:
        return _Reader(self.given.get(key), f"{self._place}.{key}")

    def each(self, key: str, default: Any = ...) -> list[_Reader]:
        return [_Reader(item, f"{key}[{index}]") for index, item in enumerate(self.get(key, list, default))]


def _read_trigger(trigger: _Reader) -> Trigger:
    kind = trigger.name("type", "cron", "event", "hybrid", "dynamic")
    if kind == "hybrid":
        event, debounce = trigger.part("event"), trigger.get("debounceMs", int, DEBOUNCE)
        return Trigger(trigger.name("cron"), event.name("source"), event.get("filter", str, None), debounce)
    if kind == "event":
        return Trigger(source=trigger.name("source"), filter=trigger.get("filter", str, None))
    return Trigger(trigger.name("schedule") if kind == "cron" else "")


def _read_dynamic(dynamic: _Reader, prompt: str) -> Dynamic:
    return Dynamic(
        goal=dynamic.get("goal", str, prompt),
        iteration=dynamic.get("iteration", int, 0),
        state=dynamic.get("state", str, None),
        metrics=dynamic.get("metrics", str, None),
        done_criteria=dynamic.get("doneCriteria", str, None),
        next_wake_at=dynamic.time("nextWakeAt", None),
        awaiting_update=dynamic.get("awaitingUpdate", bool, False),
        last_updated_at=dynamic.time("lastUpdatedAt", None),
    )


def _read_loop(entry: _Reader) -> Loop:
    created_at = entry.time("createdAt")
    loop = Loop(
        id=entry.id("id"),
        prompt=entry.get("prompt", str),
        trigger=_read_trigger(entry.part("trigger")),
        recurring=entry.get("recurring", bool, False),
        created_at=created_at,
        updated_at=entry.time("updatedAt", created_at),
        expires_at=entry.time("expiresAt", created_at + LIFETIME),
        read_only=entry.get("readOnly", bool, False),
        max_fires=entry.get("maxFires", int, None),
        fire_count=entry.get("fireCount", int, 0),
    )
    if entry.name("status", "active", "paused") == "paused":
        loop.pause = Pause(BY_HAND, loop.updated_at)
    if entry.get("pause", dict, None) is not None:
        if not loop.pause:
            raise entry.wrong("pause", "absent from an active loop")
        pause = entry.part("pause")
        at = pause.time("at", loop.updated_at)
        loop.pause = Pause(pause.name("kind", BY_HAND, AT_LIMIT), at, pause.get("reason", str, None))
    if loop.trigger.type == "dynamic":
        has_record = entry.get("dynamic", dict, None)
        loop.dynamic = _read_dynamic(entry.part("dynamic"), loop.prompt) if has_record else Dynamic(loop.prompt)
    return loop


def _read_wake(wake: _Reader) -> Wake:
    content, details = wake.get("content", str), wake.get("details", dict)
    return Wake(wake.id("loopId"), wake.time("queuedAt"), content, details, wake.get("prompt", str, ""))


def from_json(given: object) -> State:
    top = _Reader(given, "the file")
    if (version := top.get("version", int, VERSION)) > VERSION:
        raise NewerFormatError(f"it has format version {version}, and this package reads up to {VERSION}")
    # These two fields mark the controllers of pi-loop, which are not plain loops.
    entries = [entry for entry in top.each("loops") if not entry.given.keys() & {"workflow", "orchestration"}]
    loops = sorted(map(_read_loop, entries), key=lambda loop: int(loop.id))
    next_id = max([1, top.get("nextId", int, 1), *(int(loop.id) + 1 for loop in loops)])
    return State(next_id, {loop.id: loop for loop in loops}, [_read_wake(wake) for wake in top.each("wakes", [])])
