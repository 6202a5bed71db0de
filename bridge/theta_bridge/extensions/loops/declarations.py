"""The tools as the model sees them."""

from __future__ import annotations

from ...pi.link import Json


def _field(kind: str, description: str, **more: object) -> Json:
    return {"type": kind, "description": description, **more}


def _tool(description: str, required: str = "", /, **fields: Json) -> tuple[str, Json]:
    return description, {"type": "object", "properties": fields, "required": required.split()}


TOOLS = {
    "LoopCreate": _tool(
        "Store a prompt that wakes you on a schedule, on an event, on both (hybrid), or whenever you are idle until "
        "a goal is met. Use it to wait or to repeat; never use a shell sleep loop. Prefer an event to polling, and "
        "give polling a maxFires. To wait for a command, use MonitorCreate with onDone. At most 25 loops.",
        "trigger prompt",
        trigger=_field(
            "string",
            'An interval ("45m"), five cron fields in local time, an event ("monitor:done", "tool_execution_end"), '
            '"cron:5m event:build:done", or "idle"',
        ),
        prompt=_field("string", "What to do at each wake. A theta's /command is run without waking you."),
        triggerType=_field(
            "string", "Inferred from trigger, except for idle", enum=["cron", "event", "hybrid", "idle"]
        ),
        recurring=_field("boolean", "Default: false for an event loop, otherwise true"),
        debounceMs=_field("number", "Hybrid: least time between fires caused by events. Default 30000"),
        readOnly=_field("boolean", "Allow only tools that read during each wake"),
        maxFires=_field("integer", "Delete the loop after this many fires", minimum=1),
        expiresIn=_field("string", 'Lifetime, such as "12h" or "30d". Default "7d"'),
    ),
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
    "MonitorCreate": _tool(
        "Run a shell command in the background and return at once. Give onDone to be woken when it ends, then carry "
        "on or end your turn; do not sleep or poll. At most 25 run at a time.",
        "command",
        command=_field("string", "Run by sh -c"),
        description=_field("string", "A short label"),
        timeout=_field("number", "Stop it after this many ms without output. Default 300000; 0 for never", minimum=0),
        onDone=_field("string", "A prompt that wakes you when it succeeds, fails or times out"),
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
TOOLS["MonitorUpdate"][1]["additionalProperties"] = False
