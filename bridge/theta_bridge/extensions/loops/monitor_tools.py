"""MonitorCreate, MonitorList, MonitorUpdate and MonitorStop. A refusal is an ordinary result."""

from __future__ import annotations

from functools import partial

import anyio

from theta_bridge.engine.backend import Command
from theta_bridge.pi import PiError
from theta_bridge.pi.tools import ToolCall, ToolResult
from theta_interp.diagnostics import count

from . import cards
from .monitors import MAX_RUNNING, Monitor
from .output import Progress
from .scheduler import Refusal
from .service import Service
from .store import StoreError
from .times import MINUTE, SECOND, roughly
from .triggers import ON_DONE, ON_TIMEOUT, Trigger
from .words import cut, figure, joined

_DEFAULT_TIMEOUT = 5 * MINUTE
_SHOWN_LINES, _SHOWN_LENGTH = 5, 100
_result = partial(cards.result, "monitor")


async def create(service: Service, call: ToolCall) -> ToolResult:
    given = call.arguments
    command, timeout = given["command"], given.get("timeout", _DEFAULT_TIMEOUT)
    if not command.strip():
        return _result("create", "error", ["The command is empty. Give a shell command to run."])
    try:
        admitted = await service.pi.gate.admit(Command(command, call.cwd), service.pi.conversation)
    except PiError as refusal:
        return _result("create", "error", [f"The monitor was not started: {refusal}"])
    if len(service.monitors.running) >= MAX_RUNNING:
        return _result("create", "error", [f"Maximum of {MAX_RUNNING} running monitors reached. Stop one first."])
    monitor = service.monitors.start(admitted, given.get("description", ""), timeout)
    try:
        with anyio.CancelScope(shield=True):
            companion = await _add_companion(service, monitor, given.get("onDone", ""))
    except (Refusal, StoreError) as error:
        monitor.stop("manual")
        await monitor.ended.wait()
        reason = f"Monitor #{monitor.id} was stopped, because its wake loop could not be stored. {error}"
        return _result("create", "error", [reason])
    lines = [
        f"Monitor #{monitor.id} started: {cut(command)}",
        'Progress: MonitorList shows it. The command may print {"progress":{"current":1,"total":9,"message":"…"}}.',
        f"Inactivity timeout: {f'{figure(timeout / SECOND)}s' if timeout else 'none'}",
    ]
    return _result("create", "success", lines + companion)


async def _add_companion(service: Service, monitor: Monitor, on_done: str) -> list[str]:
    """The scheduler takes requests in order, so this is stored before even the quickest command's end is told."""
    if on_done:
        source, prompt, told = ON_DONE, on_done, "Completion wake loop #{}: wakes you when the command ends"
    elif monitor.timeout and not service.scheduler.is_on_standby:
        source, told = ON_TIMEOUT, "Timeout alert loop #{}: wakes you only if the command goes silent"
        prompt = (
            f"Monitor #{monitor.id} ({monitor.label}) timed out after {roughly(monitor.timeout)} without output. "
            "Inspect it with MonitorList, report what happened, and decide whether to retry."
        )
    else:
        return []
    loop = await service.scheduler.create(Trigger.of_monitor(source, monitor.id), prompt, recurring=False)
    return [told.format(loop.id), *service.remarks(loop)]


async def show(service: Service, call: ToolCall) -> ToolResult:
    if not (monitors := service.monitors.listed):
        return _result("list", "info", ["No monitors."])
    summary = f"{count(len(monitors), 'monitor')}, {len(service.monitors.running)} running"
    return _result("list", "info", [line for monitor in monitors for line in _lines_of(monitor)], summary)


def _lines_of(monitor: Monitor) -> list[str]:
    mark = {"running": ">", "completed": "ok"}.get(monitor.status, "x")
    head = f"{mark} #{monitor.id} [{monitor.status}] {cut(monitor.command)}"
    head += f" — {monitor.output.count} lines ({roughly(monitor.elapsed)})"
    if monitor.exit_code is not None:
        head += f" exit={monitor.exit_code}"
    if monitor.status == "stopped":
        head += f" reason={monitor.stop_reason}"
    head = joined(head, str(monitor.output.progress), monitor.pace, monitor.error)
    return [head, *(f"  | {line[:_SHOWN_LENGTH]}" for line in monitor.output.last(_SHOWN_LINES))]


async def update(service: Service, call: ToolCall) -> ToolResult:
    if not (progress := Progress.from_json(call.arguments)):
        return _result("update", "error", ["Give at least one of current, total and message."])
    if not (monitor := service.monitors.find_running(call.arguments["monitorId"])):
        return _missing("update", call)
    service.monitors.report_progress(monitor, progress)
    return _result("update", "success", [f"Monitor #{monitor.id} progress updated: {monitor.output.progress}"])


async def stop(service: Service, call: ToolCall) -> ToolResult:
    if not (monitor := service.monitors.find_running(call.arguments["monitorId"])):
        return _missing("stop", call)
    monitor.stop("manual")
    await monitor.ended.wait()
    return _result("stop", "success", [f"Monitor #{monitor.id} stopped"])


def _missing(action: str, call: ToolCall) -> ToolResult:
    return _result(action, "error", [f"Monitor #{call.arguments['monitorId']} not found or not running"])
