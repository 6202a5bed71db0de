"""What makes a loop fire: reading a trigger from text, naming it, and matching an event against it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from .schedule import parse_schedule
from .times import DURATION, SECOND, parse_duration

DEBOUNCE = 30 * SECOND
ON_DONE, ON_TIMEOUT = "monitor:done", "monitor:timeout"
# Pi gives these to handlers, and does not put them on the bus.
LIFECYCLE = frozenset(
    {
        "input",
        "before_agent_start",
        "agent_start",
        "turn_start",
        "message_start",
        "message_end",
        "tool_execution_start",
        "tool_call",
        "tool_result",
        "tool_execution_end",
        "turn_end",
        "agent_end",
        "agent_settled",
        "session_compact",
        "session_tree",
        "model_select",
        "user_bash",
    }
)
_HYBRID_PART = re.compile(
    rf"\bcron:?\s*[\"']?(?P<cron>(?:[0-9*/,-]+\s+){{4}}[0-9*/,-]+|{DURATION}\b|\S+)|\bevent:?\s*(?P<event>[^\s,]*)"
)


@dataclass(frozen=True, slots=True)
class Trigger:
    """A schedule, an event's source, both (a hybrid), or neither (a dynamic loop)."""

    schedule: str = ""
    source: str = ""
    filter: str | None = None
    debounce: float = DEBOUNCE

    @classmethod
    def of_monitor(cls, source: str, monitor_id: str) -> Trigger:
        return cls(source=source, filter=_compact({"monitorId": monitor_id}))

    @property
    def type(self) -> str:
        return ("hybrid" if self.source else "cron") if self.schedule else "event" if self.source else "dynamic"

    @property
    def is_companion(self) -> bool:
        """Whether the loop belongs to a monitor, which fires it."""
        return self.source in (ON_DONE, ON_TIMEOUT) and self.filter is not None and not self.schedule

    @property
    def brief(self) -> str:
        parts = " + ".join(filter(None, (self.schedule, self.source)))
        kind = "interval" if self.type == "cron" and parse_duration(self.schedule) else self.type
        return f"{kind}: {parts}" if parts else kind

    @property
    def full(self) -> str:
        return {
            "cron": f"schedule: {self.schedule}",
            "event": f"event: {self.source}",
            "hybrid": f"hybrid: cron {self.schedule} + event {self.source}",
            "dynamic": "idle-driven",
        }[self.type]

    def accepts(self, payload: Any) -> bool:
        if not self.filter or self.schedule:
            return True
        if self.filter.startswith("regex:"):
            try:
                return bool(re.search(self.filter.removeprefix("regex:"), _compact(payload)))
            except re.error:
                return False
        try:
            wanted = json.loads(self.filter).items()
        except (ValueError, AttributeError):
            return True
        given = payload if isinstance(payload, dict) else {}
        return all(key in given and _as_text(given[key]) == _as_text(value) for key, value in wanted)


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else _compact(value)


class TriggerError(ValueError):
    pass


def parse_trigger(text: str, kind: str | None = None, debounce: float = DEBOUNCE) -> Trigger:
    """Reads a trigger. `kind` is a `triggerType` of `LoopCreate`. A bad schedule is a `ScheduleError`."""
    text = text.strip()
    match kind or _infer_kind(text):
        case "idle" if text != "idle":
            raise TriggerError('Idle loops need trigger="idle". For a schedule or an event, change triggerType.')
        case "idle":
            return Trigger()
        case "cron":
            return Trigger(parse_schedule(text))
        case "hybrid":
            parts = {part.lastgroup: part[part.lastgroup or 0] for part in _HYBRID_PART.finditer(text)}
            rest = _HYBRID_PART.sub("", text).removeprefix("hybrid")
            schedule = parse_schedule(parts.get("cron", rest).strip(":, +"))
            return Trigger(schedule, _named(parts.get("event", "tool_execution_start")), debounce=debounce)
        case _:
            return Trigger(source=_named(text))


def _named(source: str) -> str:
    if not source:
        raise TriggerError('Invalid event trigger: the event name is empty. Give a source, such as "monitor:done".')
    return source


def _infer_kind(text: str) -> str:
    if "hybrid" in text or ("cron" in text and "event" in text):
        return "hybrid"
    is_cron = len(text.split()) == 5 and text[0] in "0123456789*"
    return "cron" if is_cron or re.fullmatch(DURATION, text) else "event"
