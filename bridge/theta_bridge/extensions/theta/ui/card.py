"""The live card above the prompt, and `/theta-status`, which says how much it shows."""

from __future__ import annotations

from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING

import anyio

from theta_interp.budget import Usage
from theta_interp.diagnostics import count

from ....pi import Pi, PiError
from ....pi.commands import Completion
from ....pi.pictures import Line, Picture, styled

if TYPE_CHECKING:
    from theta_interp.effects import Fields
    from theta_interp.host import Call

    from ..engine.status import Status

_VIEWS = ("off", "min", "tree")
_REFRESH_SECONDS = 0.25
_BAR_WIDTH, _MOST_ROWS = 20, 8


class Cards:
    def __init__(self, pi: Pi) -> None:
        self._pi = pi
        self._view = "tree"
        pi.commands.add("theta-status", self._choose, "off|min|tree — How much a running theta shows", self._complete)

    async def show(self, status: Status, detail: str) -> None:
        """Until cancelled. `detail` is the setting `theta.progress`."""

        def draw(columns: int, rows: int) -> Picture:
            if self._view == "off" or not status.root:
                return {"lines": []}
            lines = [_heading(status.root)]
            if self._view == "tree":
                lines += _body(status, detail == "names", min(_MOST_ROWS, max(2, rows // 4)))
            return {"lines": lines}

        async with self._pi.ui.widget(draw) as redraw:
            while True:
                await anyio.sleep(_REFRESH_SECONDS)
                redraw()

    async def _choose(self, text: str) -> None:
        if text.strip() not in ("", *_VIEWS):
            raise PiError(f"/theta-status takes off, min or tree. It is now {self._view}.")
        self._view = text.strip() or self._view
        self._pi.ui.notify(f"theta status: {self._view}")

    async def _complete(self, text: str) -> list[Completion]:
        return [Completion(view, view) for view in _VIEWS if view.startswith(text) and view != text]


def duration(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def spending(usage: Usage, seconds: float) -> str:
    tokens = count(usage.tokens, "token") if usage.tokens < 10_000 else f"{usage.tokens / 1000:,.0f}k tokens"
    return f"{duration(seconds)} · {count(usage.requests, 'request')} · {tokens} · ${usage.cost:.2f}"


def _heading(root: Call) -> Line:
    name = styled(f"θ /{root.name}", "accent", bold=True)
    return [
        name,
        styled(f"  {spending(root.ledger.usage, root.ledger.seconds)}", "muted"),
        styled(" · Esc stops", "dim"),
    ]


def _body(status: Status, with_names: bool, most_rows: int) -> list[Line]:
    lines: list[Line] = []
    if (span := status.span) and with_names:
        code = span.source.lines[span.line - 1].strip()[:200]
        lines.append([styled(f"  {span.source.path.name}:{span.line}  ", "dim"), code])
    lines += ([styled(f"  {wait}", "warning")] for wait in status.waits.values())
    lines += (_bar(report, with_names) for report in status.progress.values())
    if status.subagents or status.ended:
        tally = {"running": len(status.subagents), **status.ended}
        lines.append([styled(f"  subagents: {', '.join(f'{n} {state}' for state, n in tally.items())}", "muted")])
    shown = list(islice(status.subagents.items(), most_rows if with_names else 0))
    width = min(24, max((len(call.name) for call, _ in shown), default=0))
    for call, subagent in shown:
        age = styled(f" {duration(monotonic() - subagent.started):>6}  ", "dim")
        lines.append(["   ", styled(f"▸ {call.name[:width]:{width}}", "accent"), age, styled(subagent.doing, "muted")])
    if shown and len(status.subagents) > len(shown):
        lines.append([styled(f"     and {len(status.subagents) - len(shown)} more", "dim")])
    return lines


def _bar(report: Fields, with_names: bool) -> Line:
    line: Line = ["  "]
    if (total := report.get("total", 0)) > 0:
        done = report.get("done", 0)
        filled = int(_BAR_WIDTH * min(max(done / total, 0), 1))
        line += [styled("█" * filled, "success"), styled("░" * (_BAR_WIDTH - filled), "dim"), f" {done}/{total}  "]
    words = ": ".join(filter(None, (report.get("scope"), report["message"])))
    return [*line, words] if with_names else line
