"""LoopCreate, LoopList, LoopUpdate and LoopDelete. A refusal is an ordinary result."""

from __future__ import annotations

from functools import partial

from theta_bridge.pi import PiError
from theta_bridge.pi.tools import ToolCall, ToolResult
from theta_interp.diagnostics import count

from . import cards
from .records import Loop
from .schedule import ScheduleError
from .scheduler import FullError, Refusal, Scheduler, Update
from .service import Service
from .times import iso, parse_duration, roughly
from .triggers import DEBOUNCE, TriggerError, parse_trigger
from .words import cut

_result = partial(cards.result, "loop")


async def create(service: Service, call: ToolCall) -> ToolResult:
    given = call.arguments
    try:
        trigger = parse_trigger(given["trigger"], given.get("triggerType"), max(given.get("debounceMs", DEBOUNCE), 0))
        if not given["prompt"].strip():
            raise Refusal("The prompt is empty. Say what to do at each wake.")
        loop = await service.scheduler.create(
            trigger,
            given["prompt"],
            recurring=given.get("recurring", trigger.type != "event"),
            read_only=given.get("readOnly", False),
            max_fires=given.get("maxFires"),
            lifetime=service.lifetime(given.get("expiresIn")),
        )
    except (ScheduleError, FullError) as error:
        raise PiError(str(error)) from None
    except (TriggerError, Refusal) as error:
        return _result("create", "error", [str(error)])
    await service.sources.start_listening(loop, call.id)
    lines = [
        f"Loop #{loop.id} created: {cut(loop.prompt)}",
        f"Trigger: {trigger.full}",
        f"Recurring: {str(loop.recurring).lower()}",
        *(["Wake: as soon as you are idle. End each wake with LoopUpdate."] if loop.dynamic else []),
        *service.remarks(loop),
        f"ID: {loop.id} (expires at {iso(loop.expires_at)}; LoopDelete ends it sooner)",
    ]
    return _result("create", "success", lines)


async def show(service: Service, call: ToolCall) -> ToolResult:
    scheduler = service.scheduler
    await scheduler.refresh()
    if not scheduler.loops:
        return _result("list", "info", ["No loops configured. LoopCreate makes one."])
    summary = f"{count(len(scheduler.loops), 'loop')}, {len(scheduler.active)} active"
    return _result("list", "info", [line_of(loop, scheduler) for loop in scheduler.loops.values()], summary)


def line_of(loop: Loop, scheduler: Scheduler) -> str:
    line = f"#{loop.id} [{loop.status}] {cut(loop.prompt)} ({loop.trigger.brief}) expiresAt: {iso(loop.expires_at)}"
    if loop.pause:
        return f"- {line} [pause:{loop.pause.kind}]"
    now, due = scheduler.now(), scheduler.next_fire(loop)
    if due:
        line += f" next: {roughly(due - now)}"
    return f"* {line} age: {roughly(now - loop.created_at)}"


async def update(service: Service, call: ToolCall) -> ToolResult:
    given, wake = call.arguments, service.dispatcher.running
    loop_id, status = given["id"], given["status"]
    texts = (given.get(name) for name in ("state", "metrics", "doneCriteria", "prompt", "nextInterval"))
    try:
        if wake and wake.details.get("readOnly") and wake.loop_id != loop_id:
            raise Refusal(f"This wake is read-only, so LoopUpdate is blocked for any loop but #{wake.loop_id}.")
        before = await service.scheduler.update(loop_id, Update(status, *texts))
    except Refusal as refusal:
        return _result("update", "error", [str(refusal)])
    if status == "completed":
        return _result("update", "success", [f"Dynamic loop #{loop_id} completed and deleted"])
    if status == "paused":
        return _result("update", "warning", [f"Dynamic loop #{loop_id} paused"])
    assert before.dynamic
    wait = parse_duration(given.get("nextInterval", ""))
    lines = [
        f"Dynamic loop #{loop_id} {'resumed and updated' if before.pause else 'updated'}",
        f"Iteration: {before.dynamic.iteration + 1}",
        f"Next wake: {roughly(wait) if wait else 'when idle'}",
    ]
    return _result("update", "success", lines)


async def delete(service: Service, call: ToolCall) -> ToolResult:
    loop_id, action = call.arguments["id"], call.arguments.get("action", "delete")
    try:
        await (service.scheduler.pause if action == "pause" else service.scheduler.delete)(loop_id)
    except Refusal as refusal:
        return _result(action, "error", [str(refusal)])
    return _result(action, "warning" if action == "pause" else "success", [f"Loop #{loop_id} {action}d"])
