"""The live card above the prompt, and `/theta-status`, which says how much it shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING

import anyio

from theta_bridge.figures import duration, spending
from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.commands import Completion
from theta_bridge.pi.pictures import Line, Picture, styled
from theta_interp.diagnostics import count
from theta_interp.report import one_line

if TYPE_CHECKING:
    from theta_bridge.engine.run import Run
    from theta_bridge.engine.status import Status
    from theta_interp.effects import Fields
    from theta_interp.host import Call
    from theta_interp.source import Span

BACKGROUND_KEY = "ctrl+alt+b"
_VIEWS = ("off", "min", "tree")
_REFRESH_SECONDS = 0.25
_BAR_WIDTH, _MOST_LINES, _MOST_HELD = 12, 14, 2


class Cards:
    """The cards of all runs. They share one widget, which takes less than half of the screen."""

    def __init__(self, pi: Pi) -> None:
        self.has_dialog = False  # a run's question has the keyboard
        self._pi = pi
        self._view = "tree"
        self._runs: dict[Run, bool] = {}  # with whether names may be shown
        self._showing = anyio.CancelScope()
        pi.commands.add("theta-status", self._choose, "off|min|tree — How much a running theta shows", self._complete)

    async def show(self, run: Run, detail: str) -> None:
        """Shows a run's card until cancelled. `detail` is the setting `theta.progress`."""
        if not self._runs:
            self._showing = anyio.CancelScope()
            self._pi.start_soon(partial(self._keep_drawing, self._showing))
        self._runs[run] = detail == "names"
        try:
            await anyio.sleep_forever()
        finally:
            del self._runs[run]
            if not self._runs:
                self._showing.cancel()

    async def _keep_drawing(self, scope: anyio.CancelScope) -> None:
        with scope:
            async with self._pi.ui.widget(self._draw) as redraw:
                while True:
                    await anyio.sleep(_REFRESH_SECONDS)
                    redraw()

    def _draw(self, columns: int, rows: int) -> Picture:
        runs = [run for run in self._runs if run.status.root and self._view != "off"]
        room = min(_MOST_LINES, max(3, rows // 2 - 1))
        shown = runs if len(runs) <= room else runs[: room - 1]
        lines: list[Line] = []
        for number, run in enumerate(shown):
            share = (room - len(lines)) // (len(shown) - number)  # what one leaves is for the next
            lines.append(_heading(run, "" if number else self._keys(run)))
            if self._view == "tree" and shown is runs:
                lines += _body(run.status, self._runs[run], columns, share - 1)
        if shown is not runs:
            lines.append([styled(f"and {len(runs) - len(shown)} more runs", "dim")])
        return {"lines": lines}

    def _keys(self, run: Run) -> str:
        keys = " · Esc puts the question off" if self.has_dialog else " · /theta-runs · Esc stops"
        return keys + (f" · {BACKGROUND_KEY} background" if run.id else "")

    async def _choose(self, text: str) -> None:
        if text.strip() not in ("", *_VIEWS):
            raise PiError(f"/theta-status takes off, min or tree. It is now {self._view}.")
        self._view = text.strip() or self._view
        self._pi.ui.notify(f"theta status: {self._view}")

    async def _complete(self, text: str) -> list[Completion]:
        return [Completion(view, view) for view in _VIEWS if view.startswith(text) and view != text]


def _heading(run: Run, keys: str) -> Line:
    root = run.status.root
    assert root
    line: Line = [styled(f"θ /{root.name}", "accent", bold=True)]
    if run.status.is_paused:
        line.append(styled("  paused", "warning"))
    line.append(styled(f"  {spending(root.ledger.usage, root.ledger.seconds)}", "muted"))
    return [*line, styled(keys, "dim")]


def _body(status: Status, with_names: bool, columns: int, room: int) -> list[Line]:
    """The lines under a card's heading. What matters most comes first, as the rest may not fit."""
    lines: list[Line] = [[styled(f"  {wait}", "warning")] for wait in status.waits.values()]
    if status.questions:
        first = f": {one_line(next(iter(status.questions.values())), 200)}" if with_names else ""
        lines.append([styled(f"  {count(len(status.questions), 'open question')} in /theta-runs{first}", "warning")])
    loops = _loops(status)
    if with_names and status.span and room > len(lines) + len(loops):
        code = status.span.source.lines[status.span.line - 1].strip()[:200]
        lines.append([styled(f"  {_where(status.span)}  ", "dim"), code])
    lines += (_loop(tally, span if with_names and len(loops) > 1 else None) for span, tally in loops.items())
    lines += (_report(report, with_names) for report in status.progress.values())
    if not loops and (status.subagents or status.ended):
        tally = {"running": len(status.subagents), **status.ended}
        lines.append([styled(f"  subagents: {', '.join(f'{n} {state}' for state, n in tally.items())}", "muted")])
    if with_names:
        if status.winner and not any(lanes.is_race for lanes in status.loops.values()):
            lines.append([styled(f"  the race was won by {status.winner}", "muted")])
        held: list[Line] = [[styled(f"   … {text}", "dim")] for text in islice(_held(status), _MOST_HELD)]
        lines += [*_subagents(status, columns, room - len(lines) - len(held)), *held]
    return lines[:room]


def _loops(status: Status) -> dict[Span, Counter[str]]:
    """The lanes of each `par for` by state. One that lies in the lanes of another counts once."""
    loops: dict[Span, Counter[str]] = {}
    for lanes in status.loops.values():
        tally = loops.setdefault(lanes.span, Counter())
        tally.update(done=lanes.done, failed=lanes.failed, running=lanes.running, waiting=lanes.waiting)
    return loops


def _held(status: Status) -> Iterator[str]:
    """The lanes of task graphs that wait for others, with what they wait for."""
    for lanes in status.loops.values():
        keys, after = lanes.graph or ((), ())
        for key, needs in zip(keys, after, strict=True):
            if unmet := [keys[needed] for needed in needs if not lanes.has_ended.get(needed)]:
                yield f"{key} waits for {', '.join(unmet[:_MOST_LINES])}"


def _name(call: Call, label: str) -> str:
    name = f"{call.name or 'agent'}, a fork of {call.forked_from.name}" if call.forked_from else call.name
    return f"{name} ({label})" if call.is_agent else f"{name}({label})" if label else name


def _loop(tally: Counter[str], span: Span | None) -> Line:
    line = _bar(tally["done"], tally.total(), tally["failed"])
    for state, number in tally.items():
        if number:
            line.append(styled(f"{number} {state}  ", "error" if state == "failed" else "muted"))
    return [*line, styled(_where(span), "dim")] if span else line


def _subagents(status: Status, columns: int, room: int) -> list[Line]:
    """A line for each of the subagents that have been running longest."""
    total = len(status.subagents)
    shown = list(islice(status.subagents.items(), total if total <= room else max(0, room - 1)))
    if not shown:
        return []
    from theta_bridge.columns import fitted, width_of  # slow to import, and Pi's start waits for this module

    names = [_name(call, subagent.label) for call, subagent in shown]
    width = min(columns // 2, max(map(width_of, names)))
    lines: list[Line] = []
    for name, (_, subagent) in zip(names, shown, strict=True):
        age = styled(f" {duration(monotonic() - subagent.started):>6}  ", "dim")
        doing = f"on {subagent.worker}  {subagent.doing}" if subagent.worker else subagent.doing
        lines.append(["   ", styled(f"▸ {fitted(name, width)}", "accent"), age, styled(doing, "muted")])
    return lines if len(shown) == total else [*lines, [styled(f"     and {total - len(shown)} more", "dim")]]


def _report(report: Fields, with_names: bool) -> Line:
    total = report.get("total", 0)
    line: Line = _bar(report.get("done", 0), total) if total > 0 else ["  "]
    words = ": ".join(filter(None, (report.get("scope"), report["message"])))
    return [*line, words] if with_names else line


def _bar(done: float, total: float, failed: int = 0) -> Line:
    def cells(number: float) -> int:
        return int(_BAR_WIDTH * min(max(number / total, 0), 1))

    good, ended = cells(done), cells(done + failed)
    bar = (
        styled("█" * good, "success"),
        styled("▒" * (ended - good), "error"),
        styled("░" * (_BAR_WIDTH - ended), "dim"),
    )
    return ["  ", *bar, f" {done + failed}/{total}  "]


def _where(span: Span) -> str:
    return f"{span.source.path.name}:{span.line}"
