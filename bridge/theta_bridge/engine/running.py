"""Takes a run from its request to its outcome."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from msgspec import to_builtins
from msgspec.structs import replace

from theta_interp import codes
from theta_interp.check.model import Module
from theta_interp.diagnostics import listing
from theta_interp.host import Host, InterruptionError
from theta_interp.journal.journaling import JournalingHost
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError, JournalWriter
from theta_interp.report import render
from theta_interp.run import Cleanup, Ending, Terms
from theta_interp.run import run as run_module
from theta_interp.source import real_path
from theta_interp.values import Ok

from ..extensions.theta.discovery.loading import Loader, Program
from ..messages import Conditions, Event, RunOutcome, RunRequest
from ..pi import Pi
from ..pi.link import JsonObject
from .arguments import bind
from .asking import Asker
from .client import Client
from .control_channel import taking_orders
from .controls import Controls
from .host import PiHost
from .outcomes import outcome_of
from .patience import Patience, Providers
from .status import Status
from .trees import RunTrees
from .turns import Throttle

_MOST_KEPT_CHARACTERS = 20_000  # of the text with which a run ends
_OF_IGNORED_SETTINGS = (codes.UNKNOWN_FRONTMATTER_FIELD.name, codes.FRONTMATTER_VALUE_OUT_OF_RANGE.name)


class RefusalError(Exception):
    """The run does not start. The message is for the person."""


@dataclass(slots=True)
class Shared:
    """What the runs of a session have in common."""

    pi: Pi
    runs: list[Run] = field(default_factory=list)  # those that are under way
    floor: anyio.Lock = field(default_factory=anyio.Lock)  # one theta at a time speaks in the user's conversation
    dialog: anyio.Lock = field(default_factory=anyio.Lock)
    providers: Providers = field(default_factory=Providers)
    slots: dict[int, anyio.Semaphore] = field(default_factory=dict)  # by the value of `theta.maxRequests`


class Run:
    def __init__(self, shared: Shared, loader: Loader, client: Client) -> None:
        self.shared, self.loader, self.client = shared, loader, client
        self.pi, self.settings = shared.pi, loader.settings.values
        self.name, self.started = "", time.time()
        self.conditions = Conditions()
        self.store = Store.of(self.pi.session.agent_dir)
        self.writer: JournalWriter | None = None
        self.is_listed = True  # by `theta runs`, whose --delete can clear up after it
        self.status, self.scope, self.cleanup = Status(), anyio.CancelScope(), Cleanup()
        self.trees = RunTrees(self)
        self.is_over = anyio.Event()
        self.outcome: RunOutcome | None = None
        self.controls: Controls | None = None  # once it has begun

    @property
    def id(self) -> str | None:
        return self.writer.path.stem if self.writer else None

    def stop(self) -> None:
        """A second time, this also ends what it has deferred."""
        if self.cleanup.is_stopping:
            self.cleanup.end_within(0)
        self.scope.cancel()

    def refused(self, reason: str) -> RunOutcome:
        return RunOutcome(name=self.name, state="refused", text=reason)

    def use_journals_in(self, folder: str) -> None:
        self.store, self.is_listed = Store(Path(folder)), False

    async def load(self, theta: Path, more_roots: Sequence[Path]) -> tuple[Program, Module]:
        self.name = theta.stem
        program = await self.loader.load(theta, more_roots, any_model=self.conditions.model is not None)
        if not program.module:
            problems = [render(problem, self.pi.session.cwd) for problem in program.problems]
            raise RefusalError("\n".join([*problems, f"theta /{self.name} did not run"]))
        if self.conditions.model and not program.models.find(self.conditions.model):
            raise RefusalError(
                f"`{self.conditions.model}` does not name exactly one available model; see `pi --list-models`"
            )
        if self.conditions.tools is not None:
            listed = (tool for module in program.module.reachable(invokes=True) for tool in module.tools())
            if beyond := {tool.real_name for tool in listed if tool.kind != "theta"} - {*self.conditions.tools}:
                raise RefusalError(f"theta /{self.name} may not use {listing(sorted(beyond))} here")
        if not self.pi.session.has_ui:  # a UI has shown them. A misspelt `budget` must not pass in silence.
            for problem in program.problems:
                if problem.code in _OF_IGNORED_SETTINGS:
                    self.client.hear(Event("warning", render(problem, self.pi.session.cwd)))
        return program, program.module

    def new_host(self, program: Program, answers: Sequence[JsonObject] = ()) -> tuple[PiHost, Throttle]:
        most = int(self.settings.get("maxRequests", 0))
        slots = self.shared.slots.setdefault(most, anyio.Semaphore(most)) if most else None
        own = program.module and program.module.header.patience
        seconds = self.settings.get("patience") if own is None else own
        patience = Patience(seconds, self.shared.providers, self.status.waits, self._tell_of_wait) if seconds else None
        throttle = Throttle(slots, patience)
        asker = Asker(self.client, self.shared.dialog, answers)
        host = PiHost(self.pi, self.client, self.status, program.models, throttle, asker, self.conditions, self.trees)
        return host, throttle

    def _tell_of_wait(self, wait: str) -> None:
        if self.writer:
            self.writer.note("wait", text=self.status.wait)
        if wait and self.client.wants_steps:  # it has no card, and would seem to hang
            self.client.hear(Event("note", f"theta /{self.name} is {wait}"))

    async def carry_out(
        self,
        program: Program,
        arguments: JsonObject,
        cwd: Path,
        wrap: Callable[[PiHost], Host],
        answers: Sequence[JsonObject] = (),
        afterwards: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`wrap` puts the journal around Pi's host. This sets `outcome`, in a cancelled run too."""
        assert program.module
        pi_host, throttle = self.new_host(program, answers)
        host = wrap(pi_host)
        note = host.control if isinstance(host, JournalingHost) else lambda *_: None
        # A worker has guards and tools of its own, which would give the model more than it has here.
        if "address" in self.settings.get("temporal", {}) and not self.conditions.is_delegated:
            from ..workers.remote import RemoteHost  # few runs need it

            host = RemoteHost(host, self, program, throttle)
        self.controls = Controls(host, pi_host, throttle, note)
        budgets = self.settings.get("budget", {}), self.conditions.budget
        terms = Terms(program.environment, *budgets, self.settings["memoryMb"], self.cleanup)
        ending: Ending | InterruptionError | None = None
        try:
            async with self._under_way(program.module):
                try:
                    ending = await self._within_its_time(
                        run_module(program.module, arguments, self.controls, cwd, terms)
                    )
                except InterruptionError as interruption:
                    ending = interruption
                except Exception as error:  # or the journal would say that the person had stopped it
                    ending = InterruptionError(f"internal error: {type(error).__name__}: {error}")
                    raise
                finally:
                    await self.trees.conclude(may_stay=self.is_listed and not isinstance(ending, Ok))
                if afterwards:
                    await afterwards()
        finally:
            self.outcome = outcome_of(self, ending, cwd)
            self._close_journal(self.outcome)
        takes_reply = self.client.takes_reply and self.pi.session.mode == "print"
        reply = await self.pi.conversation.take_reply() if takes_reply else None
        texts = [reply if pi_host.has_spoken else None, self.outcome.text if self.outcome.state == "finished" else None]
        self.outcome.output = [text for text in dict.fromkeys(texts) if text and text != pi_host.last_printed]

    async def _within_its_time(self, work: Awaitable[Ending]) -> Ending:
        """A budget only keeps queries from starting, and a model's code that loops for ever makes none."""
        seconds = self.conditions.budget.get("seconds") if self.conditions.is_delegated else None
        with anyio.move_on_after(seconds):
            return await work
        raise InterruptionError(f"its time was up after {seconds:g} s, as `theta.runBudget` says")

    @asynccontextmanager
    async def _under_way(self, module: Module) -> AsyncIterator[None]:
        needs_floor = module.header.mode == "prompt" and not self.conditions.is_isolated
        self.shared.runs.append(self)
        try:
            with taking_orders(self):
                self.client.hear(Event("start", self.id or ""))
                self.client.watch(self)
                if needs_floor and self.shared.floor.locked():
                    note = f"theta /{self.name} waits for the theta that is using this conversation"
                    self.client.hear(Event("note", note))
                async with self.shared.floor if needs_floor else nullcontext():
                    yield
        finally:
            self.shared.runs.remove(self)
            self.is_over.set()

    def _close_journal(self, outcome: RunOutcome) -> None:
        if not self.writer:
            return
        self.writer.note("end", state=outcome.state, text=outcome.text[:_MOST_KEPT_CHARACTERS], usage=outcome.usage)
        if self.writer.failure and outcome.state == "finished":
            self.client.hear(Event("warning", f"theta: {self.writer.failure}"))
        elif outcome.state == "finished":
            self.store.retire(self.writer.path)


async def start(run: Run, request: RunRequest) -> None:
    theta, session = Path(request.theta), run.pi.session
    cwd = Path(request.cwd) if request.cwd else session.cwd
    is_elsewhere = real_path(cwd) != real_path(session.cwd)  # and the person's conversation cannot go there
    run.conditions = replace(request.conditions, is_isolated=request.conditions.is_isolated or is_elsewhere)
    program, module = await run.load(theta, [theta.parent])
    if request.is_dry:
        models, wanted = program.models, run.conditions.model
        known = {"session": models.current, "roles": dict(models.roles), "chosen": wanted and models.find(wanted)}
        run.outcome = RunOutcome(name=run.name, state="finished", value=known)
        return

    def note(text: str) -> None:
        run.client.hear(Event("note", text))

    arguments = await bind(run.pi, module, request, program.models, run.settings.get("binderModel"), note)
    if request.journals:
        run.use_journals_in(request.journals)
    if request.journals or run.settings["journal"]:
        try:
            roots = program.environment.roots or ()
            run.writer = run.store.start(module.path, arguments, cwd, roots, session.id, to_builtins(run.conditions))
        except JournalError as error:  # it goes ahead, as it has nothing to lose yet
            advice = 'Mend that, or set "theta": {"journal": false}.'
            run.client.hear(Event("warning", f"theta /{run.name} runs, but cannot be resumed: {error}\n{advice}"))
    if request.is_detached and not run.writer:
        raise RefusalError(
            "theta: --detach needs a journal, to watch and stop the run; see the setting `theta.journal`"
        )
    with run.writer or nullcontext():
        await run.carry_out(
            program,
            arguments,
            cwd,
            lambda host: JournalingHost(host, run.writer) if run.writer else host,
            request.answers,
        )
