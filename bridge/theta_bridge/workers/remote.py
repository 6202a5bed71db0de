"""The host that sends calls to workers. sender.py sees each try through, and worker.py is the other end.

A worker answers with its journal of the call. The call is replayed over that here, which gives its value just as a
resume would, and the lines join the run's own journal.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import anyio

from theta_interp.effects.agents import RaceOutcome
from theta_interp.effects.request import AnOutcome
from theta_interp.effects.tools import Exec, Folder, PiTool, TimeoutOutcome
from theta_interp.effects.trees import Merge, Worktree
from theta_interp.host import (
    Call,
    CallSpec,
    Effect,
    Host,
    Part,
    RunHere,
    RunLanes,
    SuspensionError,
    UndeliveredError,
    Wrapper,
)
from theta_interp.journal.reading import Journal
from theta_interp.journal.rehearsal import Rehearsal
from theta_interp.journal.resuming import ResumingHost
from theta_interp.limits import MAX_PARALLEL
from theta_interp.panics import Ending
from theta_interp.source import Span

from ..engine.programs import Program
from ..engine.throttle import Throttle
from ..engine.trees import RunTrees
from ..worktrees import TreeError
from . import ServerError, transcripts
from .presence import NoWorkerError
from .sender import Sender

if TYPE_CHECKING:
    from ..engine.run import Run

MOST_LANES = 1000
_CLEAR_SECONDS = 10


class _Replay(Rehearsal):
    """Takes a call through the steps that it has made, and through the merges that it has come to."""

    def __init__(self, journal: Journal, here: Host, logged: Counter[tuple[str, str]]) -> None:
        super().__init__(journal)
        self.merges = b""  # as lines
        self._here = here
        self._logged, self._repeats = logged, logged.copy()  # by the call's earlier replays

    def log(self, text: str, span: Span, place: str) -> None:
        if self._repeats[place, text]:
            self._repeats[place, text] -= 1
        else:
            self._logged[place, text] += 1
            self._here.log(text, span, place)

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        step = self._journal.steps.get(effect.place)
        if not isinstance(effect.request, Merge) or (step and step.is_closed):
            return await super().perform(effect)
        outcome: AnOutcome = await self._here.perform(effect)
        self.merges += transcripts.lines_of(effect, outcome)
        return outcome


class RemoteHost(Wrapper):
    """Wraps the journal's host, which therefore writes a remote call's first and last lines but not its replay."""

    def __init__(self, inner: Host, run: Run, program: Program, throttle: Throttle, trees: RunTrees) -> None:
        super().__init__(inner)
        self._run, self._journal = run, inner.journal if isinstance(inner, ResumingHost) else None
        self._trees = trees
        self._sender = Sender(run, program, throttle, self._journal.sent if self._journal else {})
        self._replays: dict[str, Rehearsal] = {}
        self._kept_here: set[Call] = set()  # calls that make worktrees; their own calls go in their stead
        self._local_turns: anyio.Semaphore | None = None

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        if replay := self._replay_at(call.place):
            return await replay.call(call, run_here)
        if not call.parent:
            return await self._whole_run(call, run_here)
        queue = call.spec.queue or self._usual_queue(call)
        if not (queue and call.is_subagent) or self._has_begun_here(call):
            return await self.inner.call(call, run_here)

        async def elsewhere() -> Ending:
            if call.is_replayed:
                return await run_here()
            try:
                folder = Effect(Folder(call.spec.cwd), call.place, call.span, call)
                await self._trees.prepare(folder, lambda _: self._run.backend.conversation)  # a tree may be put away
                if not os.path.isdir(call.cwd):  # a missing folder is reported as in any call
                    return await run_here()
                return await self._make(call, queue, run_here)
            except (ServerError, NoWorkerError, TreeError) as error:
                raise SuspensionError(str(error)) from None

        return await self.inner.call(call, elsewhere)

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        if replay := self._replay_at(effect.place):
            return await replay.perform(effect)
        if self._local_turns and isinstance(effect.request, Exec | PiTool):
            async with self._local_turns:
                return await self.inner.perform(effect)
        return await self.inner.perform(effect)

    async def part(self, part: Part, run_here: RunHere) -> Ending:
        return await (self._replay_at(part.place) or self.inner).part(part, run_here)

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        return await (self._replay_at(limit.place) or self.inner).within(limit, work)

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        return await (self._replay_at(race.place) or self.inner).race(race, run_lanes)

    def log(self, text: str, span: Span, place: str) -> None:
        (self._replay_at(f"{place}/") or self.inner).log(text, span, place)

    def most_lanes(self, names_queue: bool) -> int:
        if not (names_queue or self._run.conditions.queue):
            return self.inner.most_lanes(names_queue)
        self._local_turns = self._local_turns or anyio.Semaphore(MAX_PARALLEL)  # this machine is no larger than before
        return MOST_LANES

    def _usual_queue(self, call: Call) -> str | None:
        """The queue of `--on`, which takes the calls of a `par for`."""
        queue = self._run.conditions.queue
        if not (queue and (call.in_lane or call.parent in self._kept_here)):
            return None
        if self._makes_worktree(call.spec):
            self._kept_here.add(call)
            self._sender.warn(f"`{call.name}` makes a worktree, so it stays here, and its own calls are sent")
            return None
        return queue

    def _makes_worktree(self, spec: CallSpec) -> bool:
        names = {name for name, tool in spec.tools.items() if tool == Worktree.kind}
        module = self._sender.modules.get(spec.source)
        function = module and next((each for each in module.functions if each.name == spec.function), None)
        return any(names & each.tools_called.keys() for each in function.reachable()) if function else bool(names)

    def _replay_at(self, place: str) -> Rehearsal | None:
        while self._replays and place:
            place = place.rpartition("/")[0]
            if place in self._replays:
                return self._replays[place]
        return None

    def _has_begun_here(self, call: Call) -> bool:
        step = self._journal and self._journal.steps.get(call.place)
        return bool(step and step.children and not step.queue)

    async def _whole_run(self, root: Call, run_here: RunHere) -> Ending:
        try:
            ending = await self.inner.call(root, run_here)
            await self._sender.withdraw_the_rest()
            return ending
        finally:
            with anyio.move_on_after(_CLEAR_SECONDS, shield=True):
                await self._sender.clear_refs()

    async def _make(self, call: Call, queue: str, run_here: RunHere) -> Ending:
        """Has workers make a call. Each takes it to its end or its next `merge`, which happens here."""
        step = self._journal.steps.get(call.place) if self._journal else None
        past, may_reattach = transcripts.past_of(step), bool(step and step.queue)
        report, logged = None, Counter[tuple[str, str]]()
        while True:
            if past or report:
                with transcripts.opened(past, step) as journal:
                    replay = self._replays[call.place] = _Replay(journal, self.inner, logged)
                    try:
                        return await run_here()
                    except SuspensionError:
                        past = transcripts.past_of(journal.steps.get(call.place)) + replay.merges
                    finally:
                        del self._replays[call.place]
                if report and not (report.state == "handed back" and replay.merges):
                    raise UndeliveredError("the worker's steps are not those of the theta as it is now")
            report, lines = await self._sender.send(call, queue, past, may_reattach)
            past, may_reattach = past + lines, False
