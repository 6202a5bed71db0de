"""Runs that can go on: `/theta-resume`'s text and completions, and those that wait among the session's activities."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

import anyio

from theta_bridge.messages import ResumeRequest
from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.activities import Activity
from theta_bridge.pi.commands import Completion
from theta_interp.diagnostics import count
from theta_interp.journal import events
from theta_interp.journal.reading import Summary, open_questions, read, resumable, summarize
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError, JournalWriter
from theta_interp.report import one_line

_REDO = re.compile(r"(?<!\S)--redo(?!\S) ?")
_RETRY = re.compile(r"(?<!\S)--retry(?:[ =]+(\S+) ?|$)")


def request_in(text: str) -> ResumeRequest:
    rest, redo = _REDO.subn("", text)
    retry = _RETRY.findall(rest)
    if "" in retry:
        raise PiError("--retry takes `failed`, `changed` or a place, such as 4/17.")
    given, answer, *_ = *_RETRY.sub("", rest).strip().split(maxsplit=1), "", ""
    return ResumeRequest(id=given, answer=answer or None, redo=bool(redo), retry=retry)


def completions(store: Store, cwd: Path, text: str) -> list[Completion]:
    """The runs, and after an id the choices of its open question."""
    given, space, start = text.partition(" ")
    runs = [run for run in resumable(store.unfinished(), cwd) if run.id.startswith(given)]
    if not space:
        return [Completion(run.id, run.id, f"/{run.run.name}, {run.state}") for run in runs if run.id != given]
    if len(runs) != 1 or runs[0].state != "waiting":
        return []
    with read(store.find(runs[0].id)) as journal:
        choices = [choice for step in open_questions(journal)[:1] for choice in step.request.choices or ()]
    fitting = (one_line(choice, 200) for choice in choices)
    return [Completion(f"{given} {each}", each) for each in fitting if each.startswith(start) and each != start]


class WaitingRuns:
    def __init__(self, pi: Pi, store: Store) -> None:
        self._pi, self._store = pi, store
        self._shown: dict[str, Activity] = {}

    async def find(self) -> None:
        found = await anyio.to_thread.run_sync(resumable, self._store.unfinished(), self._pi.session.cwd)
        waiting = [run for run in found if run.state == "waiting" and run.id not in self._shown]
        for run in waiting:
            self._show(run)
        if waiting:
            latest = f"/theta-resume {waiting[0].id} continues /{waiting[0].run.name}"
            self._pi.ui.notify(f"Waiting for you: {count(len(waiting), 'theta run')}. {latest}.")

    def show(self, run_id: str) -> None:
        self._show(summarize(self._store.find(run_id)))

    def hide(self, run_id: str) -> None:
        if activity := self._shown.pop(run_id, None):
            self._pi.activities.remove(activity)

    def _show(self, run: Summary) -> None:
        self.hide(run.id)
        lines = [" ".join(run.end.text.split()) if run.end else "", f"To continue: /theta-resume {run.id}"]
        self._shown[run.id] = Activity(
            f"/{run.run.name}", "suspended", run.run.time, lambda: lines, partial(self._give_up, run.id)
        )
        self._pi.activities.add(self._shown[run.id])

    def _give_up(self, run_id: str) -> None:
        self.hide(run_id)
        try:
            path = self._store.find(run_id)
            with JournalWriter(path) as writer, read(path, is_ours=True) as journal:
                if journal.end and journal.end.state == "waiting":  # another Pi may have answered
                    writer.cut(journal.size)
                    writer.write(events.Ended, state="cancelled", text="", usage=journal.end.usage)
        except JournalError as error:
            self._pi.ui.notify(str(error), "warning")
