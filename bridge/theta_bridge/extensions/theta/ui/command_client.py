"""A run that a slash command has started, as the person sees it: its notes, its dialogs, its card and its end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic

import anyio

from theta_bridge.engine.run import Client, Run
from theta_bridge.figures import spending
from theta_bridge.messages import Event, RunOutcome
from theta_bridge.pi import Pi
from theta_bridge.pi.activities import Activity
from theta_bridge.pi.pictures import lines_of, styled
from theta_bridge.pi.ui import Level
from theta_interp.report import without_escapes

from . import notes
from .card import Cards

_MOST_SHOWN_LINES, _MOST_SHOWN_CHARACTERS = 200, 20_000
_PROGRESS_ENTRY = "theta-progress-entry"
_PROGRESS_GAP_SECONDS = 0.2
_LONG_RUN_SECONDS = 60  # after which the person may have turned to something else


class CommandClient(Client):
    resume_command = "/theta-resume"

    def __init__(self, pi: Pi, cards: Cards, detail: str, started: Callable[[str], None]) -> None:
        """`detail` is the setting `theta.progress`. `started` gets the run's id."""
        self._pi, self._cards, self._detail, self._started = pi, cards, detail, started
        self._last_entry, self._dropped = -_PROGRESS_GAP_SECONDS, 0
        self._dialog, self._is_left = anyio.CancelScope(), False

    def hear(self, event: Event) -> None:
        pi = self._pi
        match event.kind:
            case "start":
                self._started(event.text)
            case "print" if pi.session.mode == "print":
                pi.ui.print(event.text if event.text.endswith("\n") else event.text + "\n")
            case "print":
                pi.ui.entry(notes.PRINTED, lines_of(event.text))
            case "progress" if self._detail != "off":
                self._record_progress(event)
            case "question":
                pi.ui.ring()
            case "note":
                notes.note(pi, event.text)
            case "warning" | "error":
                notes.note(pi, event.text, event.kind)

    def watch(self, run: Run) -> None:
        self._pi.start_soon(partial(self._show, run))

    async def ask(self, title: str, choices: Sequence[str] | None) -> str | None:
        if self._is_left or not self._pi.session.has_ui:
            return None
        self._cards.has_dialog = True  # the engine opens one at a time
        try:
            with anyio.CancelScope() as self._dialog:
                return await (self._pi.ui.select(title, choices) if choices else self._pi.ui.input(title))
        finally:
            self._cards.has_dialog = False
        return None

    def put_questions_off(self) -> None:
        """Closes the open dialog, and opens no other."""
        self._is_left = True
        self._dialog.cancel()

    async def confirm(self, title: str, message: str) -> bool:
        return self._pi.session.has_ui and await self._pi.ui.confirm(title, message)

    def report(self, outcome: RunOutcome) -> None:
        pi = self._pi
        if pi.is_stopping and pi.session.has_ui:
            return
        if outcome.seconds > _LONG_RUN_SECONDS and outcome.state != "cancelled":
            pi.ui.ring()
        if pi.session.mode == "print":
            for text in outcome.output:
                pi.ui.print(text if text.endswith("\n") else text + "\n")
        elif outcome.state == "finished":
            self._show_value(outcome)
        if outcome.report:
            level: Level = "warning" if outcome.state in ("finished", "waiting") else "error"
            level = level if outcome.status or outcome.failed_lanes else "info"
            notes.note(pi, without_escapes(outcome.report[: 2 * _MOST_SHOWN_CHARACTERS]), level)
        if outcome.state != "finished" and not pi.session.has_ui:  # as in pi-theta, where a run that ends has succeeded
            pi.ui.set_exit_status(outcome.status)

    def _show_value(self, outcome: RunOutcome) -> None:
        text = "".join(outcome.output)
        lines = lines_of(without_escapes(text[:_MOST_SHOWN_CHARACTERS]))[:_MOST_SHOWN_LINES] if text else []
        if len(text) > _MOST_SHOWN_CHARACTERS or text.count("\n") >= _MOST_SHOWN_LINES:
            lines.append([styled(f"… {len(text):,} characters in all", "dim")])
        color = "warning" if outcome.shortfall else "success"
        spent = styled(f"  {spending(outcome.usage, outcome.seconds)}", "dim")
        self._pi.ui.entry(notes.NOTE, [[styled(f"theta /{outcome.name} finished", color), spent], *lines])

    def _record_progress(self, event: Event) -> None:
        """Keeps a progress report in the session, at most five a second. The card gets them all."""
        if monotonic() - self._last_entry < _PROGRESS_GAP_SECONDS:
            self._dropped += 1
        else:
            self._pi.ui.record(_PROGRESS_ENTRY, {"version": 1, **event.details, "dropped": self._dropped})
            self._last_entry, self._dropped = monotonic(), 0

    async def _show(self, run: Run) -> None:
        """Shows a run on the card and among the activities, where it can be stopped, until it has ended."""
        pi, status = self._pi, run.status

        def describe() -> list[str]:
            place = [f"at {status.span.describe(pi.session.cwd)}"] if status.span else []
            subagents = (f"{call.name}: {subagent.doing}" for call, subagent in status.subagents.items())
            spent = spending(status.root.ledger.usage, status.root.ledger.seconds) if status.root else "waiting"
            return [spent, *place, *subagents]

        activity = Activity(f"/{run.name}", "running", run.started, describe, run.stop)
        pi.activities.add(activity)
        async with anyio.create_task_group() as tasks:
            if pi.session.mode == "tui" and self._detail != "off":
                tasks.start_soon(self._cards.show, run, self._detail)
            await run.is_over.wait()
            tasks.cancel_scope.cancel()
        pi.activities.remove(activity)
