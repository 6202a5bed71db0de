"""The runs of an MCP server. They share one Pi, which starts at the first of them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import anyio

from theta_interp.journal.reading import open_questions, read
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.packages import agent_dir

from ..client import PiProcess, PiProcessError
from ..messages import Event, ResumeRequest, RunOutcome, RunRequest

_T = TypeVar("_T")
_MOST_PRINTED = 100  # a run's latest prints and warnings are kept


class Question(NamedTuple):
    place: str
    question: str
    choices: list[str] | None


class Run:
    """A run from its start, or from a resume, to its outcome."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.id: str | None = None  # None without a journal
        self.has_begun = False
        self.outcome: RunOutcome | None = None
        self.latest: Event | None = None  # step or progress
        self.printed: list[str] = []
        self.stop: Callable[[], None] = lambda: None
        self.questions: list[Question] = []  # those that are open
        self._warn, self._changed = warn, anyio.Event()

    def take(self, message: Event | RunOutcome) -> None:
        if isinstance(message, RunOutcome):
            self.outcome, self.stop = message, lambda: None
            self._read_questions(message.state == "waiting")
        elif message.kind == "question":
            self._read_questions(True)
        elif message.kind == "start":
            self.id, self.has_begun = message.text or None, True
        elif message.kind in ("print", "warning", "error"):
            self.printed = [*self.printed, message.text][-_MOST_PRINTED:]
        elif message.kind in ("step", "progress"):
            self.latest = message
        else:
            self._warn(message.text)
        self._changed.set()
        self._changed = anyio.Event()

    def _read_questions(self, may_ask: bool) -> None:
        with suppress(JournalError):
            self.questions = questions_of(self.id) if self.id and may_ask else []

    async def change(self) -> None:
        await self._changed.wait()

    async def beginning(self) -> None:
        """Waits until it has begun, or has been refused. A cancellation stops it, as nobody would know its id."""
        try:
            while not (self.has_begun or self.outcome):
                await self.change()
        except BaseException:
            self.stop()
            raise


class Runs:
    def __init__(self, flags: Sequence[str], warn: Callable[[str], None]) -> None:
        self.by_id: dict[str, Run] = {}
        self._flags, self._warn = flags, warn
        self._pi: PiProcess | None = None
        self._starting = anyio.Lock()

    async def discovered(self) -> list[Path]:
        """Gives the thetas that Pi has found and trusts. Raises `PiProcessError`."""
        return await self._with_pi(PiProcess.thetas)

    async def start(self, request: RunRequest | ResumeRequest) -> Run:
        """Gives the run once it has begun, or has been refused. Raises `PiProcessError`."""
        run, loop = Run(self._warn), asyncio.get_running_loop()

        def receive(message: Event | RunOutcome) -> None:
            with suppress(RuntimeError):  # the server has ended
                loop.call_soon_threadsafe(run.take, message)

        def begin(pi: PiProcess) -> None:
            run.stop = pi.start(request, receive, wants_steps=True)

        await self._with_pi(begin)
        await run.beginning()
        if run.id:
            self.by_id[run.id] = run
        return run

    async def _with_pi(self, use: Callable[[PiProcess], _T]) -> _T:
        async with self._starting:
            if self._pi:
                try:
                    return await anyio.to_thread.run_sync(use, self._pi)
                except PiProcessError:  # it has died since it was last used
                    await self.close()
            self._pi = await anyio.to_thread.run_sync(PiProcess, None, self._flags)
            return await anyio.to_thread.run_sync(use, self._pi)

    async def close(self) -> None:
        """Stops the runs that are under way, and Pi."""
        pi, self._pi = self._pi, None
        if pi:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(pi.close)


def journal_of(run_id: str) -> Path:
    """Raises `JournalError`, as do the functions below."""
    return Store.of(agent_dir()).find(run_id)


def questions_of(run_id: str) -> list[Question]:
    with read(journal_of(run_id)) as journal:
        return [Question(step.place, step.request.question, step.request.choices) for step in open_questions(journal)]


def last_reply_of(run_id: str) -> str:
    """The model's last words in the run's own conversation, which are all that some thetas give."""
    with read(journal_of(run_id)) as journal:
        own = journal.root.walk(lambda step: not (step.place and step.is_subagent))
        turns = [step for step in own if step.kind == "turn" and step.ended is not None]
        return str(turns[-1].outcome.text) if turns else ""


def status_of(run_id: str) -> dict[str, Any]:
    """How a run stands by its journal, whichever process runs it."""
    with read(journal_of(run_id)) as journal:
        shortfall = journal.end.shortfall if journal.end else ""
        status = {"id": journal.id, "state": journal.state, "shortfall": shortfall, "usage": journal.usage.totals()}
        return status | {"text": journal.end.text if journal.end else journal.wait}
