"""`worktree` and `merge`: their commands go through the gate, and their trees last as long as the run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import anyio
from msgspec import to_builtins

from theta_interp.diagnostics import count
from theta_interp.effects.request import Outcome, invalid
from theta_interp.effects.trees import TREES_FOLDER, Merge, Worktree
from theta_interp.host import Call, Effect
from theta_interp.journal.events import Diffed
from theta_interp.journal.writer import JournalError

from ..worktrees import Runner, TreeError, Trees
from ..worktrees.gated import run_gated
from .backend import Conversation
from .run import Run


class RunTrees:
    def __init__(self, run: Run) -> None:
        self.notes: list[str] = []  # for the person, once the run has ended
        self._run = run
        self._is_used = self._is_resumed = False

    @cached_property
    def _trees(self) -> Trees:
        name = self._run.id or os.urandom(5).hex()
        return Trees(self._run.backend.session.agent_dir / TREES_FOLDER / name, self._run.warn, self._note_diff)

    async def perform(self, effect: Effect[Any], request: Worktree | Merge, conversation: Conversation) -> Outcome[Any]:
        if problem := _problem_with(request):
            return invalid(problem)
        self._is_used = True
        runner, cwd = self._runner(conversation), effect.call.cwd
        try:
            if isinstance(request, Worktree):
                return Outcome(await self._trees.create(runner, cwd, request, effect.place))
            return Outcome(await self._trees.merge(runner, cwd, request, effect.place))
        except TreeError as error:
            return Outcome(error=str(error))

    async def reopen(self) -> None:
        """Before a resume. Raises `JournalError`."""
        if self._trees.folder.exists():
            self._is_used = self._is_resumed = True
            try:
                await self._trees.reopen(self._runner(self._run.backend.conversation))
            except TreeError as error:
                raise JournalError(str(error)) from None

    async def prepare(self, effect: Effect[Any], conversation: Callable[[Call], Conversation]) -> None:
        """Sets up a tree that a resume has made again, when the first step is made in it or names it."""
        if not self._is_resumed:
            return

        def is_needed(folder: str) -> bool:
            texts = _texts_in([str(effect.call.cwd), to_builtins(effect.request)])
            return any(_names(text, folder) for text in texts)

        await self._trees.prepare(lambda process: self._runner(conversation(effect.call))(process), is_needed)

    async def conclude(self, may_stay: bool) -> None:
        """Trees stay for a resume, which can also make them again."""
        if not self._is_used:
            return
        trees, runner = self._trees, self._runner(self._run.backend.conversation)
        if self._run.id and may_stay:
            if trees.open_count:
                kept = f"It keeps {count(trees.open_count, 'worktree')} in {trees.folder}."
                self.notes = [f"{kept} To clear up: theta runs --delete {self._run.id}"]
            if anyio.current_effective_deadline() > anyio.current_time():  # else it is cancelled, and in a hurry
                await trees.show_unmerged(runner)
            return
        with anyio.CancelScope(shield=True):
            left = await (trees.close(runner) if self._run.id else trees.delete(runner))
        self.notes = [each.describe() for each in left]

    def _runner(self, conversation: Conversation) -> Runner:
        return partial(run_gated, conversation)

    def _note_diff(self, place: str, diff: str) -> None:
        if self._run.writer:
            self._run.writer.note(Diffed, place=place, text=diff)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)


def _names(text: str, folder: str) -> bool:
    """Trees are numbered, so the folder of the first is also the start of that of the tenth."""
    return any(not rest[:1].isdigit() for rest in text.split(folder)[1:])


def _problem_with(request: Worktree | Merge) -> str | None:
    for name, given in request.call()[1].items():
        text = given if isinstance(given, str) else "".join(given)
        if not text.strip():
            return f"`{name}` is empty"
        if re.search("[\0\ud800-\udfff]", text):
            return f"`{name}` cannot hold NUL or half of a surrogate pair"
    return None
