"""`theta worker`: makes the calls that other runs send. remote.py is the other end."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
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
from theta_interp.effects.tools import AskHuman, PiTool, Spent, Totals
from theta_interp.effects.trees import Merge, Worktree
from theta_interp.effects.turns import Turn
from theta_interp.host import Effect, Host, SuspensionError, UndeliveredError, Wrapper
from theta_interp.journal.planning import Plan
from theta_interp.journal.reading import read
from theta_interp.journal.resuming import ResumingHost
from theta_interp.journal.writer import JournalWriter
from theta_interp.report import one_line
from theta_interp.run import Terms, run_call
from theta_interp.run.failures import PanicError
from theta_interp.source import real_path

from ..engine.client import Client
from ..engine.history import restore
from ..engine.running import RefusalError, Run, Shared
from ..extensions.theta.discovery.loading import Loader, Models, Program
from ..messages import Event, RunOutcome, WorkRequest
from . import ServerError, connect, transcripts
from .allowances import AbandonedError, Allowance
from .folders import WorkerFolders
from .protocol import Job, Pulse, Report
from .sources import PackedWorkspace

if TYPE_CHECKING:
    from .polling import Attempt
    from .server import Server


class Worker(Run):
    """The first stop lets it finish what it has, and the second does not."""

    def __init__(self, shared: Shared, loader: Callable[[], Loader], client: Client, request: WorkRequest) -> None:
        super().__init__(shared, loader(), client)
        self.name, self._request, self._current_loader = request.name, request, loader
        self._is_draining = anyio.Event()

    def stop(self) -> None:
        if self._is_draining.is_set():
            self.scope.cancel()
        else:
            self._is_draining.set()
            self._say("takes no more calls, and finishes those that it has")

    async def work(self) -> None:
        try:
            await self._poll()
        except ServerError as error:
            raise RefusalError(str(error)) from None
        self.outcome = RunOutcome(name=self.name, state="finished")

    async def _poll(self) -> None:
        request, settings = self._request, self.settings.get("temporal", {})
        if "address" not in settings:
            example = '"theta": {"temporal": {"address": "localhost:7233"}}'
            raise ServerError(f"a worker needs a server; name it in Pi's settings, as in {example}")
        home = real_path(Path(mkdtemp(prefix="theta-worker-")))
        try:
            server, folders = await connect(settings, request.name), WorkerFolders(self.pi, home)
            from .polling import Poller  # `connect` has found the library

            poller = Poller(server, request.queue, request.slots, partial(self._take, server, folders))
            self.client.watch(self)
            self._say(f"takes calls from `{request.queue}` at {server.address}, with {count(request.slots, 'slot')}")
            await poller.run(self._is_draining)
        finally:
            shutil.rmtree(home, ignore_errors=True)

    async def _take(self, server: Server, folders: WorkerFolders, job: Job, attempt: Attempt) -> Report:
        report = Report(worker=self.name, attempt=attempt.number)
        scratch = Path(mkdtemp(dir=folders.home))
        title, ending = f"{attempt.id} ({job.spec.function or Path(job.spec.source).stem})", "is stopped"
        self._say(f"begins {title}")
        try:
            (scratch / "work").mkdir()
            send_back = job.snapshot and await folders.check_out(job.snapshot, scratch / "work")
            lines = await self._make(server, job, attempt, scratch, report)
            report.steps = await transcripts.send(server, attempt.id, lines)
            report.changes = await send_back(attempt.number) if send_back else None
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

        run = Run(self.shared, self._current_loader(), Client())
        run.conditions = job.conditions
        needed = sorted({*spec.tools.values()} & {*job.sources.tools})
        state = await self.pi.environment(needed)
        if lacking := [name for name in needed if all(tool["name"] != name for tool in state["tools"])]:
            raise UndeliveredError(f"its Pi has no {listing(lacking, 'or')}; add that, or narrow the call's `tools`")
        models = Models(state["models"], state.get("model"), run.settings.get("models", {}))
        pi_host, throttle = run.new_host(Program(workspace.check(Path(spec.theta)), [], workspace.environment, models))
        host = _WorkerHost(pi_host, workspace, job.spent, self._request.tools)
        host.admit(real for real in spec.tools.values() if "/" not in real)

        def usage() -> Usage:
            return run.status.root.ledger.usage if run.status.root else NOTHING

        allowance = Allowance(server, attempt, job.shared_limits)
        throttle.allowance = allowance.cover
        attempt.pulse = lambda: Pulse(
            attempt=attempt.number,
            usage=usage(),
            doing=run.status.wait or run.status.doing,
            allowed=allowance.allowed,
            asks=allowance.asks,
        )
        terms = Terms(workspace.environment, memory_mb=run.settings["memoryMb"], cleanup=run.cleanup)
        path = scratch / "journal.jsonl"
        size = path.write_bytes(transcripts.header() + await transcripts.receive(server, job.past))
        with JournalWriter(path) as writer, read(path, is_ours=True) as journal:
            journaling = ResumingHost(host, writer, journal, Plan(), partial(restore, self.pi, pi_host))
            try:
                ending = await run_call(spec, job.place, workspace, journaling, terms)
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
        self.client.hear(Event("note", f"{self.name} {one_line(text, 1000)}"))


class _WorkerHost(Wrapper):
    """What differs for a call that is made away from its run."""

    def __init__(self, inner: Host, workspace: PackedWorkspace, spent: Usage, tools: list[str] | None) -> None:
        super().__init__(inner)
        self.needs_caller = False
        self._workspace, self._spent, self._tools = workspace, spent, tools

    def admit(self, tools: Iterable[str]) -> None:
        if self._tools is not None and (beyond := sorted({*tools} - {*self._tools, Merge.kind, Worktree.kind})):
            allowed = listing(self._tools) if self._tools else "no tool"
            raise UndeliveredError(f"{listing(beyond)} may not be used here, since it is limited to {allowed}")

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        request = effect.request
        if isinstance(request, AskHuman):
            reason = "`ask_human` cannot be used in a remote call; ask before the call, and pass it the answer"
            return cast(AnOutcome, Outcome(error=reason))
        if isinstance(request, Worktree):
            reason = "`worktree` cannot be used in a remote call; make the tree before, and give the call its `cwd`"
            return cast(AnOutcome, Outcome(error=reason))
        if isinstance(request, Merge):
            self.needs_caller = True
            raise SuspensionError
        if isinstance(request, Spent):
            usage = self._spent + effect.call.ledger.root.usage
            return cast(AnOutcome, Outcome(Totals(usage.requests, usage.tokens, usage.cost)))
        if isinstance(request, Turn):  # a call within the call may have tools of its own
            self.admit(request.tools.values())
        elif isinstance(request, PiTool) or request.tool == "with an object":
            self.admit([request.call()[0]])
        return await self.inner.perform(effect)

    def read(self, path: Path) -> bytes:
        return self._workspace.read(path)
