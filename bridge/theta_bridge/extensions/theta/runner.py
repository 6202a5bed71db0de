"""Takes a theta from its command to its end: checks it, binds its arguments, runs it, and tells how it went."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

import anyio

from theta_interp import codes
from theta_interp.check.header import takes_raw_text
from theta_interp.check.model import Environment, Module
from theta_interp.diagnostics import Diagnostic
from theta_interp.run import Ending, run
from theta_interp.run.endings import describe_failure
from theta_interp.run.text import display
from theta_interp.source import Source, Span
from theta_interp.values import Ok

from ...pi import Pi
from ...pi.activities import Activity
from ...pi.link import Json
from ...pi.pictures import lines_of, styled
from . import notes
from .arguments import BindingError, bind_pairs, split_pairs
from .binder import bind_by_model
from .card import Cards, spending
from .echo import echo
from .environment import check, environment_of, find_model
from .host import PiHost
from .settings import Settings
from .status import Status, plain

_MOST_SHOWN_LINES, _MOST_SHOWN_CHARACTERS = 200, 20_000


class Runner:
    def __init__(self, pi: Pi) -> None:
        # The catalog keeps these two up to date.
        self.settings = Settings()
        self.roots: list[Path] = []
        self._pi = pi
        self._cards = Cards(pi)
        self._floor = anyio.Lock()  # one prompt-mode theta at a time speaks in the user's conversation
        self._slots: dict[int, anyio.Semaphore] = {}  # by the setting's value, so that all runs share them

    async def run_command(self, path: Path, text: str) -> None:
        pi, name = self._pi, path.stem
        try:
            state = await pi.environment()
            environment = environment_of(state, self.roots)
            module, problems = check(path, environment)
            if module is None:
                for problem in problems:
                    notes.report(pi, problem)
                return notes.fail(pi, f"theta /{name} did not run")
            arguments = await self._bind(module, text.strip(), state["models"])
            await self._run(name, module, arguments, environment, state["models"])
        except BindingError as error:
            notes.fail(pi, f"theta /{name}: {' '.join(str(error).split())}")
        except anyio.get_cancelled_exc_class():
            if not (pi.is_stopping and pi.session.has_ui):
                notes.fail(pi, f"theta /{name} cancelled")
            raise

    async def _bind(self, module: Module, text: str, models: list[str]) -> Json:
        header = module.header
        if not header.params:
            if text:
                notes.note(
                    self._pi, f"theta /{module.path.stem}: ignoring extra arguments — this theta takes no parameters"
                )
            return {}
        if takes_raw_text(header):
            return {header.params[0].name: text}
        pairs = split_pairs(text, header.params)
        may_be_in_context = header.bind_context == "session" and header.params[0].default is None and not text
        if pairs is not None and not may_be_in_context:
            arguments = bind_pairs(pairs, header.params)
        else:
            wanted = header.bind_model or self.settings.values.get("binderModel")
            model = wanted and find_model(wanted, models)
            if wanted and not model:
                notes.report(
                    self._pi, Diagnostic.of(codes.BINDER_MODEL_UNRESOLVED, Span(Source(module.path)), value=wanted)
                )
                raise BindingError("free text needs a binder model; `name=value` pairs do not")
            arguments = await bind_by_model(self._pi, module, text, model)
        if header.bind_echo:
            notes.note(self._pi, echo(module, arguments))
        return arguments

    async def _run(
        self, name: str, module: Module, arguments: Json, environment: Environment, models: list[str]
    ) -> None:
        pi, values = self._pi, self.settings.values
        most = int(values.get("maxRequests", 0))
        slots = self._slots.setdefault(most, anyio.Semaphore(most)) if most else None
        host = PiHost(pi, models, slots, wants_progress=values["progress"] != "off")
        ending: Ending | None = None
        async with self._watched(name, host.status), self._its_turn(name, module):
            ending = await run(module, arguments, host, pi.session.cwd, environment, values.get("budget"))
        await self._tell(name, ending, host)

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

    async def _tell(self, name: str, ending: Ending | None, host: PiHost) -> None:
        """`ending` is None for a run that was stopped."""
        pi = self._pi
        value = display(ending.value) if isinstance(ending, Ok) and ending.value is not None else None
        if pi.session.mode == "print":
            reply = await pi.conversation.take_reply()
            for text in dict.fromkeys([reply if host.has_spoken else None, value]):
                if text:
                    await pi.ui.print(text if text.endswith("\n") else text + "\n")
        if not isinstance(ending, Ok):
            notes.fail(pi, describe_failure(name, ending, pi.session.cwd) if ending else f"theta /{name} cancelled")
        elif pi.session.mode != "print" and host.status.root:
            lines = lines_of(plain(value[:_MOST_SHOWN_CHARACTERS]))[:_MOST_SHOWN_LINES] if value else []
            if value and (len(value) > _MOST_SHOWN_CHARACTERS or value.count("\n") >= _MOST_SHOWN_LINES):
                lines.append([styled(f"… {len(value):,} characters in all", "dim")])
            heading = [
                styled(f"theta /{name} finished", "success"),
                styled(f"  {spending(host.status.root.ledger)}", "dim"),
            ]
            pi.ui.entry(notes.NOTE, [[*heading], *lines])
