"""`worktree` and `merge`: their commands go through the gate, and their trees last at most as long as the run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from msgspec import to_builtins

from theta_interp.diagnostics import count
from theta_interp.effects.request import Outcome, invalid
from theta_interp.effects.tools import Print, Progress
from theta_interp.effects.trees import TREES_FOLDER, Merge, Tree, Worktree
from theta_interp.host import Call, Effect
from theta_interp.journal.events import Diffed
from theta_interp.journal.store import KEPT_DAYS, Store
from theta_interp.journal.writer import JournalError, JournalWriter

from ..sandbox import Sandbox
from ..worktrees import Runner, TreeError
from ..worktrees.confining import SandboxPool
from ..worktrees.gated import run_gated
from .backend import Conversation
from .run import Run

if TYPE_CHECKING:
    from ..worktrees.lifecycle import Trees

_MOST_NAMED = 8  # a step that names more trees is a report about them, and needs none


class RunTrees:
    def __init__(self, run: Run) -> None:
        self.notes: list[str] = []  # for the person, once the run has ended
        self._run = run
        self.is_used = False
        self._sandboxes = SandboxPool()
        self._latest: dict[str, Path] = {}  # the folder of each lane's newest tree

    @cached_property
    def _trees(self) -> Trees:
        from ..worktrees.lifecycle import Trees

        return Trees(self._folder_of(self._run.id or os.urandom(5).hex()), self._run.warn, self._note_diff)

    async def perform(
        self,
        effect: Effect[Any],
        request: Worktree | Merge,
        conversation: Conversation,
        on_doing: Callable[[str], None] = lambda doing: None,
    ) -> Outcome[Any]:
        if problem := _problem_with(request):
            return invalid(problem)
        self.is_used = True
        runner, cwd = _runner(conversation, self._sandboxes), effect.call.cwd
        try:
            if isinstance(request, Worktree):
                return Outcome(await self._create(runner, effect, request, on_doing, conversation.workplace.sandbox))
            grants = _grants_of(conversation)
            return Outcome(await self._trees.merge(runner, cwd, request, effect.place, on_doing, grants))
        except TreeError as error:
            return Outcome(error=str(error))

    async def _create(
        self,
        runner: Runner,
        effect: Effect[Any],
        request: Worktree,
        on_doing: Callable[[str], None],
        sandbox: Sandbox | None,
    ) -> Tree:
        """A plain loop has no lanes that end, so its previous tree gives up its dependencies when it makes the next."""
        previous = self._latest.get(effect.lane)
        if previous and not effect.call.cwd.is_relative_to(previous):
            await self._trees.free_space(previous)
        policy = sandbox.policy if sandbox else None
        tree = await self._trees.create(runner, effect.call.cwd, request, effect.place, on_doing, policy)
        self._latest[effect.lane] = self._trees.folder / tree.branch.rpartition("/")[2]
        return tree

    async def reopen(self) -> list[str]:
        """Before a resume. Gives the places of the merges that have to land again. Raises `JournalError`."""
        if self._trees.folder.exists():
            self.is_used = True
            try:
                await self._trees.reopen(_runner(self._run.backend.conversation))
            except TreeError as error:
                raise JournalError(str(error)) from None
        return self._trees.lost_merges

    def amend(self, place: str, request: Worktree) -> None:
        """Takes what the program asks now, at a step that the journal answers."""
        if not _problem_with(request):
            self._trees.amend(place, request)

    async def prepare(self, effect: Effect[Any], conversation: Callable[[Call], Conversation]) -> None:
        """Before each step: brings back the trees that it works in or names, and updates the branches that it names."""
        if not self.is_used or isinstance(effect.request, Print | Progress):
            return
        folder = self._trees.folder
        text = "\n".join(_texts_in(to_builtins(effect.request)))
        tree_pattern = f"{re.escape(str(folder))}/[0-9]+"
        named = set(re.findall(tree_pattern, text))
        needed = {*re.findall(tree_pattern, str(effect.call.cwd)), *(named if len(named) <= _MOST_NAMED else ())}
        branches = set(re.findall(f"theta-{folder.name}/[0-9]+", text))
        if needed or branches:
            runner = _runner(conversation(effect.call))
            await self._trees.prepare(runner, needed.__contains__, effect.place)
            await self._trees.publish(runner, branches.__contains__)

    async def end_lane(self, place: str) -> None:
        """Removes the lane's trees whose work has landed. One that is used after all comes back."""
        if self.is_used:
            await self._trees.end_lane(_runner(self._run.backend.conversation, self._sandboxes), place)
            await self._sandboxes.trim()

    async def discard_losers(self, race: str, winner: str) -> None:
        """Removes the trees of a race's other lanes, and leaves no branch."""
        if self.is_used:
            await self._trees.discard_losers(_runner(self._run.backend.conversation), race, winner)

    def stop_check(self, place: str) -> bool:
        """Turns back the merges within a place that are waiting for a check. Tells whether there were any."""
        return self.is_used and self._trees.stop_check(place)

    async def conclude(self, may_stay: bool) -> None:
        """Ends the run's use of trees. They `may_stay` for a resume."""
        try:
            await self._conclude(_runner(self._run.backend.conversation, self._sandboxes), may_stay)
        finally:
            await self._sandboxes.aclose()

    async def _conclude(self, runner: Runner, may_stay: bool) -> None:
        is_in_a_hurry = anyio.current_effective_deadline() <= anyio.current_time()  # it is cancelled
        if self.is_used and self._run.id and may_stay:
            if self._trees.open_count:
                kept = f"It keeps {count(self._trees.open_count, 'worktree')} in {self._trees.folder}."
                self.notes = [f"{kept} To clear up: theta runs --delete {self._run.id}"]
            if not is_in_a_hurry:
                await self._trees.publish(runner, lambda branch: True)
                await self._trees.show_unmerged(runner)
        elif self.is_used:
            with anyio.CancelScope(shield=True):
                left = await (self._trees.close(runner) if self._run.id else self._trees.delete(runner))
            self.notes = [each.describe() for each in left]
        if not is_in_a_hurry:
            await self._close_abandoned(runner)

    async def _close_abandoned(self, runner: Runner) -> None:
        """Turns the trees of old runs into branches. Such a run can still be resumed from those."""
        for journal in Store.of(self._run.backend.session.agent_dir).abandoned():
            from ..worktrees.lifecycle import Trees

            trees = Trees(self._folder_of(journal.stem), self._run.warn)
            with suppress(JournalError, TreeError), JournalWriter(journal):  # its lock keeps a resume out
                trees.load()
                for left in await trees.abandon(runner):
                    if not left.problem:
                        self._run.warn(f"run {journal.stem} has lain for {KEPT_DAYS} days. {left.describe()}")

    def _folder_of(self, run: str) -> Path:
        return self._run.backend.session.agent_dir / TREES_FOLDER / run

    def _note_diff(self, place: str, diff: str) -> None:
        if self._run.writer:
            self._run.writer.note(Diffed, place=place, text=diff)


def _runner(conversation: Conversation, pool: SandboxPool | None = None) -> Runner:
    return partial(run_gated, conversation, pool=pool)


def _grants_of(conversation: Conversation) -> object:
    """What a check that this conversation asks for may reach beyond its tree."""
    sandbox = conversation.workplace.sandbox
    return sandbox.policy.as_setting() if sandbox else None


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)


def _problem_with(request: Worktree | Merge) -> str | None:
    if request.timeout is not None and not request.timeout > 0:
        return "`timeout` must be more than 0 seconds"
    for name, given in request.call()[1].items():
        texts = list(_texts_in(given))
        if name == "protect" and not all(texts):
            return "`protect` has an empty name"
        if name not in ("protect", "timeout") and not "".join(texts).strip():
            return f"`{name}` is empty"
        if re.search("[\0\ud800-\udfff]", "".join(texts)):
            return f"`{name}` cannot hold NUL or half of a surrogate pair"
    return None
