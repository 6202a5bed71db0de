"""The tools as the model sees them."""

from __future__ import annotations

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject


def default_tools(pi: Pi) -> list[object]:
    """Applies the setting `defaultTools` to our tools, which do not exist yet when Pi applies it."""
    entries = pi.session.settings.get("defaultTools")
    return entries if isinstance(entries, list) else []


def _field(kind: str, description: str, **more: object) -> JsonObject:
    return {"type": kind, "description": description, **more}


def _tool(description: str, required: str = "", /, **fields: JsonObject) -> tuple[str, JsonObject]:
    return description, {"type": "object", "properties": fields, "required": required.split()}


# Every request pays for these two, so each word counts. Their results and refusals teach the rest.
STARTERS = {
    "LoopCreate": _tool(
        'Wake yourself later with a prompt. trigger: "45m", cron, an event name, or "idle" (with that triggerType) '
        'to go on until a goal is met. expiresIn: "7d".',
        "trigger prompt",
        trigger={"type": "string"},
        prompt={"type": "string"},
        triggerType={"type": "string", "enum": ["cron", "event", "hybrid", "idle"]},
        recurring={"type": "boolean"},
        debounceMs={"type": "number"},
        readOnly={"type": "boolean"},
        maxFires={"type": "integer", "minimum": 1},
        expiresIn={"type": "string"},
    ),
    "MonitorCreate": _tool(
        "Run a shell command in the background; don't poll. onDone: a prompt to wake you at its end. "
        "timeout: ms of silence, 0 for none.",
        "command",
        command={"type": "string"},
        description={"type": "string"},
        timeout={"type": "number", "minimum": 0},
        onDone={"type": "string"},
    ),
}
# The model gets these once there is a loop or a monitor.
MANAGERS = {
    "LoopList": _tool("List the loops, with their triggers, next fires and expiry."),
    "LoopUpdate": _tool(
        "Record the progress of a dynamic (idle) loop and say what comes next. Call it exactly once in each wake.",
        "id status",
        id=_field("string", "The loop's id"),
        status=_field("string", "completed deletes the loop", enum=["continue", "completed", "paused"]),
        state=_field("string", "Where the work stands, for the next wake"),
        metrics=_field("string", "Measured progress"),
        doneCriteria=_field("string", "How to tell that the goal is met"),
        nextInterval=_field("string", 'Time until the next wake, such as "5m". Default: when idle'),
        prompt=_field("string", "Replaces the goal"),
    ),
    "LoopDelete": _tool(
        "Delete or pause a loop when the user asks or its purpose is served. Do not delete a loop because one "
        "round found nothing.",
        "id",
        id=_field("string", "The loop's id"),
        action=_field("string", "Default: delete", enum=["delete", "pause"]),
    ),
    "MonitorList": _tool("List the monitors, with their status, progress and last lines of output."),
    "MonitorUpdate": _tool(
        "Set a running monitor's progress. Give at least one of current, total and message.",
        "monitorId",
        monitorId=_field("string", "The monitor's id"),
        current=_field("number", "Work done"),
        total=_field("number", "Work in all"),
        message=_field("string", "What it is doing"),
    ),
    "MonitorStop": _tool(
        "Stop a running monitor and all its processes. Its onDone does not wake you.",
        "monitorId",
        monitorId=_field("string", "The monitor's id"),
    ),
}
MANAGERS["MonitorUpdate"][1]["additionalProperties"] = False
TOOLS = STARTERS | MANAGERS
