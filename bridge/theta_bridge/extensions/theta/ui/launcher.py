"""Starts and resumes the runs that a person in Pi asks for, and keeps track of them.

Pi's start waits for this module, so the engine is imported where it is first needed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import anyio

from theta_bridge.pi import Pi, PiError
from theta_interp.journal.store import Store

from .card import BACKGROUND_KEY, Cards

if TYPE_CHECKING:
    from theta_bridge.engine.runner import Engine
    from theta_bridge.messages import ResumeRequest, RunOutcome, RunRequest

    from ..discovery.loading import Loader
    from .waiting import WaitingRuns

_LOOK_FOR_WAITING_SECONDS = 1  # out of the way of Pi's start


class Launcher:
    def __init__(self, pi: Pi, loader: Callable[[], Loader]) -> None:
        """`loader` gives the settings and the thetas as they are now."""
        self.loader, self.store = loader, Store.of(pi.session.agent_dir)
        self._pi, self._cards = pi, Cards(pi)
        self._waiting: WaitingRuns | None = None
        self._leaving: set[str] = set()  # the runs that are on their way to the background
        if pi.session.mode == "tui":
            purpose = "Send the running thetas to the background"
            pi.ui.shortcut(BACKGROUND_KEY, purpose, self._send_all_to_background, in_dialogs=True)
            pi.start_soon(self._find_waiting)

    @cached_property
    def engine(self) -> Engine:
        from ..assembly import engine_for

        return engine_for(self._pi, self.loader)

    async def carry_out(
        self, request: RunRequest | ResumeRequest, started: Callable[[str], None] = lambda _: None
    ) -> RunOutcome:
        """Runs a request, and shows it to the person. `started` gets the run's id."""
        from .command_client import CommandClient

        def begin(run_id: str) -> None:
            started(run_id)
            if self._waiting:
                self._waiting.hide(run_id)

        client = CommandClient(self._pi, self._cards, self.loader().settings.values.progress, begin)
        outcome = await self.engine.run(request, client)
        if outcome.state == "waiting" and outcome.id in self._leaving:
            return outcome
        client.report(outcome)
        if outcome.state == "waiting" and outcome.id and self._pi.session.has_ui:
            self._waiting_runs().show(outcome.id)
        return outcome

    def send_to_background(self, run_id: str) -> None:
        """Hands a run of this Pi to another Pi, which needs no terminal. Notes tell how that goes."""
        from .background import hand_over

        run = next((each for each in self.engine.shared.runs if each.id == run_id), None)
        if not run:
            raise PiError("This Pi is not running that run.")

        async def send() -> None:
            try:
                await hand_over(self._pi, run)
            finally:
                self._leaving.discard(run_id)

        if run_id not in self._leaving:
            self._leaving.add(run_id)
            self._pi.start_soon(send)

    async def _send_all_to_background(self) -> None:
        runs = self.engine.shared.runs
        if not runs:
            self._pi.ui.notify("No theta is running.")
        for run in runs:
            if run.id:
                self.send_to_background(run.id)
            else:
                self._pi.ui.notify(f"/{run.name} stays here, as it has no journal; see `theta.journal`.", "warning")

    def _waiting_runs(self) -> WaitingRuns:
        from .waiting import WaitingRuns

        self._waiting = self._waiting or WaitingRuns(self._pi, self.store)
        return self._waiting

    async def _find_waiting(self) -> None:
        await anyio.sleep(_LOOK_FOR_WAITING_SECONDS)
        if self.store.unfinished():
            await self._waiting_runs().find()
