"""What `/monitors` says of each monitor, loop and theta."""

from __future__ import annotations

import time
from dataclasses import dataclass

from theta_bridge.pi.activities import Activity
from theta_interp.diagnostics import count

from .monitors import Monitor
from .records import Loop
from .times import SECOND, iso, roughly
from .words import joined


@dataclass(frozen=True, slots=True)
class Row:
    subject: Monitor | Loop | Activity
    key: object  # the same from one redraw to the next
    name: str
    mark: str
    color: str
    label: str  # gives way when the row is too long
    facts: str
    details: list[str]


def monitor_row(monitor: Monitor) -> Row:
    mark, color = {"running": ("●", "accent"), "completed": ("✓", "success")}.get(monitor.status, ("✕", "error"))
    output, name, elapsed = monitor.output, f"Monitor #{monitor.id}", roughly(monitor.elapsed)
    exit_code = monitor.exit_code is not None and f"exit {monitor.exit_code}"
    details = [
        joined(name, monitor.status, exit_code, monitor.stop_reason, monitor.error),
        f"Command: {monitor.command}",
        joined(f"Elapsed: {elapsed}", f"last activity {roughly(monitor.silence)} ago", str(output.progress)),
        *(f"| {line}" for line in output.last(2)),
    ]
    facts = joined(output.progress.brief[:30], count(output.count, "line"), elapsed)
    return Row(monitor, monitor, name, mark, color, f"#{monitor.id} {monitor.label}", facts, details)


def loop_row(loop: Loop, wait: float | None) -> Row:
    name, dynamic = f"Loop #{loop.id}", loop.dynamic
    fires = f"{loop.fire_count}/{loop.max_fires} fires" if loop.max_fires else count(loop.fire_count, "fire")
    due = wait is not None and f"next in {roughly(wait)}"
    details = [
        joined(name, loop.status, loop.trigger.brief, fires, due, loop.pause and loop.pause.reason),
        f"Prompt: {loop.prompt}",
        joined(f"Created {iso(loop.created_at)[:19]}Z", f"expires {iso(loop.expires_at)[:19]}Z"),
        *([f"State: {dynamic.state}"] if dynamic and dynamic.state else []),
        *([f"Metrics: {dynamic.metrics}"] if dynamic and dynamic.metrics else []),
    ]
    mark, color = ("○", "muted") if loop.pause else ("●", "success")
    label = f"#{loop.id} {dynamic.goal if dynamic else loop.prompt}"
    return Row(loop, loop.id, name, mark, color, label, joined(loop.trigger.brief, fires), details)


def theta_row(activity: Activity) -> Row:
    mark, color = ("●", "accent") if activity.state == "running" else ("○", "warning")
    name, lines = f"Theta {activity.name}", activity.describe()
    facts = joined(activity.state, roughly((time.time() - activity.started) * SECOND))
    details = [joined(name, facts), *lines]
    return Row(activity, activity, name, mark, color, joined(activity.name, *lines[:1]), facts, details)
