"""The context of one run, and the client that has asked for it."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import anyio
from msgspec import convert

from theta_interp.journal.store import temp_folder
from theta_interp.journal.writer import JournalWriter
from theta_interp.report import without_escapes
from theta_interp.run import Cleanup

from ..messages import Conditions, Event
from ..settings import Values
from .backend import MainBackend
from .status import Status


class RefusalError(Exception):
    """The run does not start. The message is for the person."""


class Client:
    """A client hears a run's events and answers its questions. This one has no person to ask."""

    resume_command = "theta resume"  # as advice names it
    wants_steps = False
    takes_reply = True  # under `pi -p`, it prints the conversation's last reply in Pi's place
    is_gone = False  # its process has died

    def hear(self, event: Event) -> None:
        pass

    def watch(self, run: Run) -> None:
        """Hears that the run begins. `run.is_over` tells when it has ended."""

    async def ask(self, title: str, choices: Sequence[str] | None) -> str | None:
        """Asks the person. None puts the question off."""
        return None

    async def confirm(self, title: str, message: str) -> bool:
        return False


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """All that the parts of a run share. It knows none of them."""

    name: str
    backend: MainBackend
    settings: Values
    conditions: Conditions
    client: Client
    writer: JournalWriter | None = None
    is_listed: bool = False  # by `theta runs`; the runs of an eval and a worker's calls are not
    scratch: Path | None = None  # in place of the run's own folder, for a worker's call
    status: Status = field(default_factory=Status)
    warnings: dict[str, None] = field(default_factory=dict)  # in the order in which they were shown
    started: float = field(default_factory=time.time)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    cleanup: Cleanup = field(default_factory=Cleanup)
    is_over: anyio.Event = field(default_factory=anyio.Event)
    _stand_in_id: str = field(default_factory=lambda: os.urandom(5).hex())

    @property
    def own_id(self) -> str:
        """What `run_id()` gives, which a run with no journal has too."""
        return self.id or self._stand_in_id

    @property
    def temp(self) -> Path:
        """What `temp_dir()` gives."""
        return self.scratch or temp_folder(self.backend.session.agent_dir, self.own_id)

    @property
    def id(self) -> str | None:
        return self.writer.path.stem if self.writer else None

    def stop(self) -> None:
        """Stops the run. A second time, this also ends what it has deferred."""
        if self.cleanup.is_stopping:
            self.cleanup.end_within(0)
        self.scope.cancel()

    def warn(self, text: str) -> None:
        """Shows a warning, unless it has been shown."""
        if text not in self.warnings:
            self.warnings[text] = None
            self.client.hear(Event("warning", without_escapes(f"theta /{self.name}: {text}")))

    def tell(self, event: Literal["question", "wait"], text: str, place: str = "") -> None:
        """Sends a notice in the background."""
        self.backend.start_soon(partial(self.send_notice, event, text, place))

    async def send_notice(
        self, event: Literal["question", "wait", "end"], text: str, place: str = "", state: str = ""
    ) -> None:
        if self.is_listed and self.settings.notify:
            from ..notify import Notice, NotifySettings, notify  # few runs need it

            notice = Notice(event, self.id or "", self.name, text, place, state)
            for warning in await notify(
                convert(self.settings.notify, NotifySettings), notice, self.backend.session.cwd
            ):
                self.warn(warning)
