"""The inspector's list of runs."""

from __future__ import annotations

import time
from pathlib import Path

import anyio

from theta_bridge.columns import fitted
from theta_bridge.pi.commands import Completion
from theta_bridge.pi.link import Session
from theta_bridge.pi.pictures import Line, styled
from theta_interp.journal.reading import Summary, summaries
from theta_interp.journal.store import Store
from theta_interp.run.text import label_for

from .cursor import Cursor, color_of, state_of_run

_REFRESH_SECONDS = 2


def runs_of(store: Store, session: Session) -> list[Summary]:
    """The runs of the folder or of the session. Those that are running come first, and then the latest."""
    everywhere, _ = summaries(store.all(), None)
    ours = (each for each in everywhere if Path(each.run.cwd) == session.cwd or each.run.session == session.id)
    return sorted(ours, key=lambda each: (each.state != "running", -each.run.time))


def completions(store: Store, session: Session, text: str) -> list[Completion]:
    fitting = (run for run in runs_of(store, session) if run.id.startswith(text) and run.id != text)
    return [Completion(run.id, run.id, f"/{run.run.name}, {run.state}") for run in fitting]


class RunList:
    hints = "↑↓  enter open  q close"

    def __init__(self, store: Store, session: Session) -> None:
        self.all: list[Summary] = []
        self._store, self._session = store, session
        self._cursor, self._fresh_until = Cursor(), 0.0

    @property
    def selected(self) -> str:
        self.move(0)
        return self._cursor.key if self.all else ""

    def select(self, run_id: str) -> None:
        self._cursor.key = run_id

    def move(self, by: float) -> None:
        self._cursor.move([run.id for run in self.all], by)

    async def refresh(self) -> None:
        if anyio.current_time() >= self._fresh_until:
            self.all = await anyio.to_thread.run_sync(runs_of, self._store, self._session)
            self._fresh_until = anyio.current_time() + _REFRESH_SECONDS

    def heading(self, columns: int) -> list[Line]:
        position = self._cursor.position([run.id for run in self.all])
        return [[styled("Theta runs", "accent", bold=True), styled(f"  {position}", "muted")]]

    def body(self, columns: int, room: int) -> list[Line]:
        if not self.all:
            return [[styled("No run in this folder has a journal. `theta runs --all` lists the others.", "muted")]]
        return [self._line(run, columns) for run in self.all[self._cursor.window([run.id for run in self.all], room)]]

    def _line(self, summary: Summary, columns: int) -> Line:
        run, state = summary.run, state_of_run(summary.state, summary.end)
        cost = f"${summary.end.usage.cost:.2f}" if summary.end else ""
        facts = f"  {time.strftime('%b %d %H:%M', time.localtime(run.time))} {cost:>8}"
        name = f"/{run.name} {label_for(*run.arguments.values())}"
        return [
            self._cursor.pointer(summary.id),
            styled(f"{summary.id:10}  ", "dim"),
            styled(f"{state:11}", color_of(state)),
            styled(fitted(name, columns - 25 - len(facts)), "text", bold=summary.id == self._cursor.key),
            styled(facts, "dim"),
        ]
