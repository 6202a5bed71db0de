"""`theta worker`: makes the calls that other runs send. remote.py is the other end."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, cast

import anyio
from msgspec.structs import replace

from theta_interp.budget import NOTHING, Usage
from theta_interp.diagnostics import count, listing
from theta_interp.effects import Outcome
from theta_interp.effects.request import AnOutcome
from theta_interp.effects.tools import AskHuman, PiTool, RunId, RunReport, Spent, Totals
from theta_interp.effects.trees import Merge, Worktree
from theta_interp.effects.turns import Turn
from theta_interp.host import Effect, Host, SuspensionError, UndeliveredError, Wrapper
from theta_interp.journal.planning import Plan
from theta_interp.journal.reading import read
from theta_interp.journal.writer import JournalWriter
from theta_interp.panics import PanicError
from theta_interp.report import one_line
from theta_interp.run import Terms, run_call
from theta_interp.source import real_path

from ..engine.programs import Models, Program
from ..engine.run import Client, Run
from ..engine.runner import Engine
from ..engine.stack import Past, stack_hosts
from ..engine.trees import RunTrees
from ..messages import Event, RunOutcome, WorkRequest
from ..pi import Pi
from ..worktrees.gated import run_gated
from ..worktrees.git import some_of
from . import ServerError, connect, transcripts
from .allowances import AbandonedError, Allowance
from .checkouts import Checkouts
from .ignored import is_disposable
from .protocol import Heartbeat, Job, Report
from .sources import PackedWorkspace

if TYPE_CHECKING:
    from .polling import Attempt
    from .server import Server


class Worker:
    def __init__(self, pi: Pi, engine: Engine, client: Client, request: WorkRequest) -> None:
        self.name, self._pi, self._engine, self._client, self._request = request.name, pi, engine, client, request
        self._is_draining, self._scope = anyio.Event(), anyio.CancelScope()
        self._is_connected = False

    def stop(self) -> None:
        """Stops the worker. The first time, it may finish the calls that it has."""
        if self._is_draining.is_set() or not self._is_connected:
            self._scope.cancel()
        else:
            self._is_draining.set()
            self._say("takes no more calls, and finishes those that it has")

    async def work(self) -> RunOutcome:
        try:
            with suppress(anyio.get_cancelled_exc_class()), self._scope:
                await self._poll()
                return RunOutcome(name=self.name, state="finished")
        except ServerError as error:
            return RunOutcome(name=self.name, state="refused", text=str(error))
        return RunOutcome(name=self.name, state="cancelled", text=f"theta /{self.name} cancelled")

    async def _poll(self) -> None:
        request, settings = self._request, self._engine.loader().settings.values.temporal
        if "address" not in settings:
            example = '"theta": {"temporal": {"address": "localhost:7233"}}'
            raise ServerError(f"a worker needs a server; name it in Pi's settings, as in {example}")
        home = real_path(Path(mkdtemp(prefix="theta-worker-")))
        try:
            server = await connect(settings, request.name)
            self._is_connected = True
            checkouts = Checkouts(partial(run_gated, self._engine.backend.conversation), home)
            from .polling import Poller  # `connect` has found the library

            poller = Poller(server, request.queue, request.slots, partial(self._take, server, checkouts))
            self._say(f"takes calls from `{request.queue}` at {server.address}, with {count(request.slots, 'slot')}")
            await poller.run(self._is_draining)
        finally:
            shutil.rmtree(home, ignore_errors=True)

    async def _take(self, server: Server, checkouts: Checkouts, job: Job, attempt: Attempt) -> Report:
        report = Report(worker=self.name, attempt=attempt.number)
        scratch = Path(mkdtemp(dir=checkouts.home))
        title, ending = f"{attempt.id} ({job.spec.function or Path(job.spec.source).stem})", "is stopped"
        self._say(f"begins {title}")
        try:
            (scratch / "work").mkdir()
            checkout = job.snapshot and await checkouts.check_out(job.snapshot, scratch / "work")
            lines = await self._make(server, job, attempt, scratch, report)
            report.steps = await transcripts.send(server, attempt.id, lines, attempt.public_key)
            if checkout:
                await checkout.send_back(report, transcripts.written_paths(lines))
            elif left := sorted(path.name for path in (scratch / "work").iterdir() if not is_disposable(path)):
                advice = "name a git remote in `theta.temporal.remote`, or keep scratch files in `temp_dir()`"
                report.loss = f"it has written {some_of(left)}, and files cannot come back; {advice}"
            ending = "is done" if report.state == "made" else "is handed back for a merge"
        except (UndeliveredError, AbandonedError) as error:
            report.state, report.reason = "refused" if isinstance(error, UndeliveredError) else "abandoned", str(error)
            ending = f"is {report.state}: {error}"
        except Exception as error:
            ending = f"has failed: {error}"
            raise
        finally:
            self._say(f"{title} {ending}")
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(shutil.rmtree, scratch, True)
        return report

    async def _make(self, server: Server, job: Job, attempt: Attempt, scratch: Path, report: Report) -> bytes:
        """Gives the lines that the call has added to its journal."""
        cwd = real_path(scratch / "work" / (job.snapshot.prefix if job.snapshot else ""))
        if not cwd.is_relative_to(scratch):
            raise UndeliveredError("the call's folder lies outside its repository")
        cwd.mkdir(parents=True, exist_ok=True)  # git keeps no empty folder
        workspace = PackedWorkspace(job.sources)
        budget = {name: most - attempt.waited if name == "seconds" else most for name, most in job.spec.budget.items()}
        spec = replace(workspace.adopt(job.spec), cwd=str(cwd), budget=budget)

        path = scratch / "journal.jsonl"
        past = await transcripts.receive(server, job.past, attempt.key) if job.past else b""
        size = path.write_bytes(transcripts.header() + past)
        engine = self._engine
        with JournalWriter(path) as writer, read(path, is_ours=True) as journal:
            settings = engine.loader().settings.values
            run = Run(self.name, engine.backend, settings, job.conditions, Client(), writer, scratch=scratch / "temp")
            needed = sorted({*spec.tools.values()} & {*job.sources.tools})
            state = await self._pi.environment(needed)
            if lacking := [name for name in needed if all(tool["name"] != name for tool in state["tools"])]:
                raise UndeliveredError(
                    f"its Pi has no {listing(lacking, 'or')}; add that, or narrow the call's `tools`"
                )
            models = Models.of(state, run.settings)
            program = Program(workspace.check(Path(spec.theta)), [], workspace.environment, models)
            host = _WorkerHost(workspace, job, self._request.tools)
            host.admit(real for real in spec.tools.values() if "/" not in real)
            stack = stack_hosts(run, engine.shared, program, RunTrees(run), Past(journal, Plan()), restrict=host.around)

            def usage() -> Usage:
                return run.status.root.ledger.usage if run.status.root else NOTHING

            allowance = Allowance(server, attempt, job.shared_limits)
            stack.throttle.allowance = allowance.cover
            attempt.heartbeat = lambda: Heartbeat(
                attempt=attempt.number,
                usage=usage(),
                doing=run.status.wait or run.status.doing,
                allowed=allowance.allowed,
                asks=allowance.asks,
                needs=allowance.needs,
            )
            terms = Terms(workspace.environment, memory_mb=run.settings.memory_mb, cleanup=run.cleanup)
            try:
                ending = await run_call(spec, job.place, workspace, stack.controls, terms)
                if isinstance(ending, PanicError) and ending.ends_run:  # the caller's run is not to end of it
                    raise UndeliveredError(str(ending))
            except SuspensionError:
                if not host.needs_caller:  # a provider has outlasted its patience, and may not on the next worker
                    raise
                report.state = "handed back"
            finally:
                report.usage = usage()
        return path.read_bytes()[size:]

    def _say(self, text: str) -> None:
        self._client.hear(Event("note", f"{self.name} {one_line(text, 1000)}"))


class _WorkerHost(Wrapper):
    """The limits on a call that is made away from its run."""

    def __init__(self, workspace: PackedWorkspace, job: Job, tools: list[str] | None) -> None:
        super().__init__(Host())
        self.needs_caller = False
        self._workspace, self._job, self._tools = workspace, job, tools

    def around(self, inner: Host) -> Host:
        self.inner = inner
        return self

    def admit(self, tools: Iterable[str]) -> None:
        if self._tools is not None and (beyond := sorted({*tools} - {*self._tools, Merge.kind, Worktree.kind})):
            allowed = listing(self._tools) if self._tools else "no tool"
            raise UndeliveredError(f"{listing(beyond)} may not be used here, since it is limited to {allowed}")

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        request = effect.request
        if isinstance(request, AskHuman):
            reason = "`ask_human` cannot be used in a remote call; ask before the call, and pass it the answer"
            return cast(AnOutcome, Outcome(error=reason))
        if isinstance(request, RunReport):
            return cast(AnOutcome, Outcome(error="`run_report` cannot be used in a remote call; use it afterwards"))
        if isinstance(request, Worktree):
            reason = "`worktree` cannot be used in a remote call; make the tree before, and give the call its `cwd`"
            return cast(AnOutcome, Outcome(error=reason))
        if isinstance(request, RunId):
            return cast(AnOutcome, Outcome(self._job.run_id))
        if isinstance(request, Merge):
            self.needs_caller = True
            raise SuspensionError
        if isinstance(request, Spent):
            usage = self._job.spent + effect.call.ledger.root.usage
            return cast(AnOutcome, Outcome(Totals(usage.requests, usage.tokens, usage.cost)))
        if isinstance(request, Turn):  # a call within the call may have tools of its own
            self.admit(request.tools.values())
        elif isinstance(request, PiTool) or request.tool == "with an object":
            self.admit([request.call()[0]])
        return await self.inner.perform(effect)

    def read(self, path: Path) -> bytes:
        return self._workspace.read(path)
