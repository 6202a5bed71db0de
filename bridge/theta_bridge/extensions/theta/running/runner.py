"""Takes a theta from its command to its end: checks it, binds its arguments, runs it, and tells how it went."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import anyio

from theta_interp.check.model import Environment, Module
from theta_interp.host import Host, InterruptionError
from theta_interp.journal.journaling import JournalingHost
from theta_interp.journal.writer import Writer
from theta_interp.run import Ending, run

from ....pi import Pi
from ....pi.activities import Activity
from ....pi.link import Json
from .. import notes
from ..binding import bind
from ..binding.pairs import BindingError
from ..display.card import Cards, spending
from ..display.status import Status
from ..display.telling import Verdict, print_output, tell, verdict_on
from ..environment import check, environment_of, may_yet_connect
from ..resuming.journals import Journals
from ..settings import Settings
from .asking import Asker
from .host import PiHost


@dataclass(frozen=True, slots=True)
class Program:
    """A theta that can run in Pi as it is now."""

    name: str
    module: Module
    environment: Environment
    models: list[str]


class Runner:
    def __init__(self, pi: Pi, journals: Journals, cards: Cards) -> None:
        # The catalog keeps these two up to date.
        self.settings = Settings()
        self.roots: list[Path] = []
        # The `theta` command changes these two.
        self.resume_command = "/theta-resume"
        self.prepared_answers: list[Json] = []
        self.journals = journals
        self._pi = pi
        self._cards = cards
        self._floor = anyio.Lock()  # one prompt-mode theta at a time speaks in the user's conversation
        self._dialog = anyio.Lock()
        self._slots: dict[int, anyio.Semaphore] = {}  # by the setting's value, so that all runs share them

    async def run_command(self, path: Path, text: str) -> None:
        async def from_text(program: Program) -> Json:
            return await self.bind(program, text)

        await self.run_file(path, from_text)

    async def run_file(self, path: Path, arguments_for: Callable[[Program], Awaitable[Json]]) -> None:
        try:
            with self.preparing(path.stem):
                if not (program := await self.load(path)):
                    return
                arguments = await arguments_for(program)
        except BindingError as error:
            notes.fail(self._pi, f"theta /{path.stem}: {' '.join(str(error).split())}")
            return
        wants_journal = self.settings.values["journal"]
        writer = self.journals.start(program.module, arguments, program.environment) if wants_journal else None
        with writer or nullcontext():
            host = self.new_host(program)
            await self.carry_out(program, arguments, host, JournalingHost(host, writer) if writer else host, writer)

    @contextmanager
    def preparing(self, name: str) -> Iterator[None]:
        """Tells of a cancellation that comes before the run."""
        try:
            yield
        except anyio.get_cancelled_exc_class():
            if self._is_heard:
                notes.fail(self._pi, f"theta /{name} cancelled")
            raise

    async def load(self, path: Path, more_roots: Sequence[Path] = ()) -> Program | None:
        """None once the reason has been told."""
        while True:
            state = await self._pi.environment()
            environment = environment_of(state, dict.fromkeys([*self.roots, *more_roots]))
            module, problems = check(path, environment)
            if module:
                return Program(path.stem, module, environment, state["models"])
            if not all(map(may_yet_connect, problems)):
                break
            await anyio.sleep(0.1)
        for problem in problems:
            notes.report(self._pi, problem)
        notes.fail(self._pi, f"theta /{path.stem} did not run")
        return None

    async def bind(self, program: Program, text: str) -> Json:
        binder_model = self.settings.values.get("binderModel")
        return await bind(self._pi, program.module, text.strip(" \t\n\v\f\r"), program.models, binder_model)

    def new_host(self, program: Program) -> PiHost:
        most = int(self.settings.values.get("maxRequests", 0))
        slots = self._slots.setdefault(most, anyio.Semaphore(most)) if most else None
        asker = Asker(self._pi, self._dialog, self.prepared_answers)
        return PiHost(self._pi, program.models, slots, asker, self.settings)

    async def carry_out(
        self,
        program: Program,
        arguments: Json,
        pi_host: PiHost,
        host: Host,
        writer: Writer | None,
        afterwards: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`host` is `pi_host`, or wraps it and writes to `writer`."""
        pi, name, module, status = self._pi, program.name, program.module, pi_host.status
        pi_host.wants_messages = writer is not None
        budget = self.settings.values.get("budget")
        ending: Ending | InterruptionError | None = None
        try:
            async with self._watched(name, status), self._its_turn(name, module):
                try:
                    ending = await run(module, arguments, host, pi.session.cwd, program.environment, budget)
                except InterruptionError as interruption:
                    ending = interruption
                if afterwards:
                    await afterwards()
        except anyio.get_cancelled_exc_class():
            verdict = self._close(name, ending, status, writer)
            if self._is_heard:
                tell(pi, name, verdict, pi_host)
            raise
        verdict = self._close(name, ending, status, writer)
        if pi.session.mode == "print":
            await print_output(pi, verdict, pi_host)
        tell(pi, name, verdict, pi_host)

    def _close(
        self, name: str, ending: Ending | InterruptionError | None, status: Status, writer: Writer | None
    ) -> Verdict:
        verdict = verdict_on(name, ending, writer, self._pi.session.cwd, self.resume_command)
        if writer:
            self.journals.end(writer, verdict.state, verdict.text, status.root.ledger if status.root else None)
        return verdict

    @property
    def _is_heard(self) -> bool:
        return not (self._pi.is_stopping and self._pi.session.has_ui)

    @asynccontextmanager
    async def _its_turn(self, name: str, module: Module) -> AsyncIterator[None]:
        if module.header.mode == "prompt" and self._floor.locked():
            notes.note(self._pi, f"theta /{name} waits for the theta that is using this conversation")
        async with self._floor if module.header.mode == "prompt" else nullcontext():
            yield

    @asynccontextmanager
    async def _watched(self, name: str, status: Status) -> AsyncIterator[None]:
        """Shows the run while it lasts. Whoever sees it among the activities can stop it."""
        pi, detail = self._pi, self.settings.values["progress"]

        def describe() -> list[str]:
            place = [f"at {status.span.describe(pi.session.cwd)}"] if status.span else []
            subagents = (f"{call.name}: {subagent.doing}" for call, subagent in status.subagents.items())
            return [spending(status.root.ledger) if status.root else "waiting", *place, *subagents]

        async def show_card() -> None:
            with card:
                await self._cards.show(status, detail)

        card = anyio.CancelScope()
        with anyio.CancelScope() as running:
            pi.activities.add(activity := Activity(f"/{name}", "running", time.time(), describe, running.cancel))
            if pi.session.mode == "tui" and detail != "off":
                pi.start_soon(show_card)
            try:
                yield
            finally:
                card.cancel()
                pi.activities.remove(activity)
