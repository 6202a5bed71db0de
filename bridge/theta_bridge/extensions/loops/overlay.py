"""`/monitors`: a live view of monitors, loops and thetas, and the keys that act on them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import anyio
import wcwidth

from theta_bridge.pi import PiError
from theta_bridge.pi.activities import Activity
from theta_bridge.pi.pictures import Picture, Styled, styled

from .frame import MARGIN, fit, framed, visible
from .monitors import Monitor
from .records import Loop
from .rows import Row, loop_row, monitor_row, theta_row
from .scheduler import Refusal
from .service import Service
from .store import StoreError

_PLACE = {"anchor": "top-center", "width": "78%", "minWidth": 72, "maxHeight": "78%", "margin": {"top": 1}}
_HEIGHT_SHARE, _MOST_ROWS, _LEAST_COLUMNS = 0.78, 32, 24
_DETAIL_LINES, _FIXED_LINES = 5, 6  # the frame, the title, the counts, the message and the hints
_MESSAGE_SECONDS, _CONFIRM_SECONDS = 3, 4
_BINDINGS = {
    "tui.select.up": "up",
    "tui.select.down": "down",
    "tui.select.pageUp": "pageUp",
    "tui.select.pageDown": "pageDown",
    "tui.select.confirm": "enter",
    "tui.select.cancel": "escape",
}
_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "pageUp": -8, "pageDown": 8, "home": -math.inf, "end": math.inf}
_HINTS = "↑↓  enter details  p pause  s stop  d delete  r refresh  q close"


async def run(service: Service, text: str) -> None:
    if service.pi.session.mode != "tui":
        raise PiError("/monitors needs Pi's interactive terminal. Elsewhere, use MonitorList and LoopList.")
    board = Board(service)
    typed, keys = anyio.create_memory_object_stream[str](math.inf)

    def press(key: str, bindings: list[str]) -> None:
        typed.send_nowait(_BINDINGS[bindings[0]] if bindings else key)

    with typed, keys:
        async with service.pi.ui.overlay(board.draw, press, _PLACE, list(_BINDINGS)) as redraw:
            while True:
                key = ""
                with anyio.move_on_after(1):
                    key = await keys.receive()
                if key in ("escape", "ctrl+c", "q"):
                    return
                await board.press(key)
                redraw()


class Board:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._selected: object = None
        self._index = 0  # stands in when the selected row has gone
        self._top = 0
        self._shows_details = True
        self._can_act = False
        self._message, self._message_until = styled("", "muted"), 0.0
        self._asked: object = None  # the key and the row that wait for a second press
        self._asked_until = 0.0

    def _sections(self) -> dict[str, list[Row]]:
        service = self._service
        scheduler, now = service.scheduler, service.scheduler.now()
        loops = [(loop, scheduler.next_fire(loop)) for loop in scheduler.loops.values()]
        thetas = [theta_row(activity) for activity in service.pi.activities]
        return {
            "MONITORS": [monitor_row(monitor) for monitor in service.monitors.listed],
            "LOOPS": [loop_row(loop, due and due - now) for loop, due in loops],
            **({"THETAS": thetas} if thetas else {}),
        }

    def _select(self, sections: dict[str, list[Row]], move: float = 0) -> Row | None:
        if not (rows := [row for section in sections.values() for row in section]):
            return None
        index = next((index for index, row in enumerate(rows) if row.key == self._selected), self._index)
        self._index = int(max(0, min(index + move, len(rows) - 1)))
        self._selected = rows[self._index].key
        return rows[self._index]

    async def press(self, key: str) -> None:
        """Takes a key. An empty one stands for the passing of a second."""
        seen = self._selected
        row = self._select(self._sections(), _MOVES.get(key, 0))
        asked = self._asked if anyio.current_time() <= self._asked_until else None
        if key:
            self._asked = None
        try:
            if key in ("enter", "space"):
                self._shows_details = not self._shows_details
            elif key == "r":
                await self._service.scheduler.refresh()
                self._say("Refreshed.")
            elif key in ("p", "s", "d") and row:
                if not self._can_act:
                    raise Refusal("Enlarge the terminal first.")
                if row.key != seen:
                    raise Refusal("That row has gone.")
                await self._act(key, row, is_confirmed=asked == (key, row.key))
        except (Refusal, StoreError) as error:
            self._say(str(error), "error")

    async def _act(self, key: str, row: Row, *, is_confirmed: bool) -> None:
        scheduler, subject = self._service.scheduler, row.subject
        is_stoppable = isinstance(subject, Activity) or (isinstance(subject, Monitor) and subject.is_running)
        if key == "s" and not is_stoppable:
            raise Refusal("Select a running monitor or a theta to stop.")
        if key != "s" and not isinstance(subject, Loop):
            raise Refusal(f"Select a loop to {'delete' if key == 'd' else 'pause or resume'}.")
        if key != "p" and not is_confirmed:
            self._asked, self._asked_until = (key, row.key), anyio.current_time() + _CONFIRM_SECONDS
            name = row.name[0].lower() + row.name[1:]
            self._say(f"Press {key} again to {'stop' if key == 's' else 'delete'} {name}.", "warning")
            return
        match subject:
            case Loop() if key == "d":
                await scheduler.delete(subject.id)
                self._say(f"{row.name} deleted.")
            case Loop():
                await (scheduler.resume if subject.pause else scheduler.pause)(subject.id)
                self._say(f"{row.name} {'resumed' if subject.pause else 'paused'}.")
            case Monitor():
                subject.stop("manual")
                self._say(f"{row.name} is being stopped.")
            case Activity():
                subject.stop()
                self._say(f"{row.name} is being stopped.")

    def _say(self, text: str, color: str = "success") -> None:
        self._message, self._message_until = styled(visible(text), color), anyio.current_time() + _MESSAGE_SECONDS

    def draw(self, width: int, terminal_rows: int) -> Picture:
        sections = self._sections()
        selected = self._select(sections)
        room = min(_MOST_ROWS, int(terminal_rows * _HEIGHT_SHARE)) - _FIXED_LINES
        details: list[list[Styled]] = []
        if selected and self._shows_details and room > 4:
            shown = selected.details[: min(_DETAIL_LINES, room - 4)]
            details = [[_heading("DETAILS")], *([styled(visible(line[:1000]), "text")] for line in shown)]
        listing = self._listing(sections, width - MARGIN, room - len(details))
        self._can_act = width >= _LEAST_COLUMNS and room > 0
        monitors, scheduler = self._service.monitors, self._service.scheduler
        counts = f"{len(monitors.running)}/{len(monitors.listed)} monitors running"
        counts += f" · {len(scheduler.active)}/{len(scheduler.loops)} loops active · live"
        lines = [
            [styled("Monitors and loops", "accent", bold=True)],
            [styled(counts, "muted")],
            *listing,
            *details,
            [self._message] if anyio.current_time() < self._message_until else [],
            [styled(_HINTS, "dim")],
        ]
        return {"lines": framed(lines, width)}

    def _listing(self, sections: dict[str, list[Row]], width: int, room: int) -> Sequence[list[Styled]]:
        """The headings and rows that fit, scrolled no more than it takes to show the selection."""
        lines: list[list[Styled]] = []
        first = last = 0
        for title, rows in sections.items():
            lines.append([_heading(f"{title} ({len(rows)})")])
            for row in rows:
                if row.key == self._selected:
                    first, last = len(lines) - (row is rows[0]), len(lines)
                lines.append(_line(row, row.key == self._selected, width))
        self._top = max(0, last - room + 1, min(self._top if self._index else 0, first, len(lines) - room))
        return lines[self._top : self._top + max(room, 0)]


def _heading(text: str) -> Styled:
    return styled(text, "muted", bold=True)


def _line(row: Row, is_selected: bool, width: int) -> list[Styled]:
    facts = f" · {visible(row.facts)}"
    label = fit(visible(row.label[:1000]), max(width - 4 - wcwidth.width(facts), 16))
    return [
        styled("▶ " if is_selected else "  ", "accent"),
        styled(f"{row.mark} ", row.color),
        styled(label, "text", bold=is_selected),
        styled(facts, "dim"),
    ]
