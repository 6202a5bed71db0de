"""Opens and closes the journals of a session's runs, and shows those that wait for a person among its activities."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from theta_interp.budget import Ledger
from theta_interp.diagnostics import count
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError, Writer

from ....pi import Pi
from ....pi.activities import Activity
from ....pi.link import Json
from .. import notes

if TYPE_CHECKING:
    from theta_interp.check.model import Environment, Module
    from theta_interp.journal.reading import Summary

_LOOK_AFTER_SECONDS = 1  # out of the way of Pi's start
_MOST_KEPT_CHARACTERS = 20_000  # of the text with which a run ends


class Journals:
    def __init__(self, pi: Pi) -> None:
        self.store = Store.of(pi.session.agent_dir)
        self._pi = pi
        self._waiting: dict[str, Activity] = {}
        if pi.session.mode == "tui":
            pi.start_soon(self._find_waiting)

    def start(self, module: Module, arguments: Json, environment: Environment) -> Writer | None:
        """A run whose journal cannot even be started goes ahead, as it then has nothing to lose."""
        session = self._pi.session
        try:
            return self.store.start(module.path, arguments, session.cwd, environment.roots or (), session.id)
        except JournalError as error:
            advice = 'Mend that, or set "theta": {"journal": false}.'
            notes.note(self._pi, f"theta /{module.path.stem} runs, but cannot be resumed: {error}\n{advice}", "warning")
            return None

    def end(self, writer: Writer, state: str, text: str, ledger: Ledger | None) -> None:
        usage = {"requests": ledger.requests, "tokens": ledger.tokens, "cost": ledger.cost} if ledger else {}
        writer.note("end", state=state, text=text[:_MOST_KEPT_CHARACTERS], usage=usage)
        if writer.failure:
            if str(writer.failure) not in text:
                notes.note(self._pi, f"theta: {writer.failure}", "warning")
        elif state == "finished":
            self.store.retire(writer.path)
        elif state == "waiting":
            from theta_interp.journal.reading import summarize

            self._show(summarize(writer.path), writer.path)

    def stop_showing(self, run_id: str) -> None:
        if activity := self._waiting.pop(run_id, None):
            self._pi.activities.remove(activity)

    async def _find_waiting(self) -> None:
        await anyio.sleep(_LOOK_AFTER_SECONDS)
        if not (paths := {path.stem: path for path in self.store.unfinished()}):
            return
        from theta_interp.journal.reading import summaries

        found, _ = await anyio.to_thread.run_sync(summaries, paths.values(), self._pi.session.cwd)
        if waiting := [run for run in found if run.state == "waiting" and run.id not in self._waiting]:
            for run in waiting:
                self._show(run, paths[run.id])
            latest = f"/theta-resume {waiting[0].id} continues /{waiting[0].run.name}"
            self._pi.ui.notify(f"Waiting for your answer: {count(len(waiting), 'theta run')}. {latest}.")

    def _show(self, run: Summary, path: Path) -> None:
        self.stop_showing(run.id)
        lines = [" ".join(run.end.text.split()) if run.end else "", f"To answer: /theta-resume {run.id}"]
        activity = Activity(f"/{run.run.name}", "suspended", run.run.time, lambda: lines, partial(self._give_up, path))
        self._waiting[run.id] = activity
        self._pi.activities.add(activity)

    def _give_up(self, path: Path) -> None:
        from theta_interp.journal.reading import read

        self.stop_showing(path.stem)
        try:
            with Writer(path) as writer, read(path, is_ours=True) as journal:
                if (end := journal.end) and end.state == "waiting":  # another Pi may have answered
                    writer.cut(journal.size)
                    usage = {"requests": end.usage.requests, "tokens": end.usage.tokens, "cost": end.usage.cost}
                    writer.write("end", state="cancelled", text="", usage=usage)
        except JournalError as error:
            self._pi.ui.notify(str(error), "warning")
