"""The merges of one run into one target. Those that wait are checked together, and a group that fails is halved.

The queue has no task of its own. The first merge that is ready leads a round: it stacks the commits on the target, has
one of them checked, and lands up to there or notes the failure. So a lane can be cancelled at any time.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import anyio

from theta_interp.effects.trees import Merged
from theta_interp.landings import TASK_TRAILER

from .checking import STOPPED, Check, Checker, Verdict
from .clones import archive
from .files import explained
from .git import Change, Git, Runner, TreeError, printable
from .locks import turn_at
from .records import Record
from .target import OverlapError, Target

NO_IDENTITY = "git does not know who you are; set `git config user.name` and `git config user.email`"
_MOST_MOVES = 5
_GATHERING_SECONDS = 10  # for which a round waits for merges that are still making their commits
_TRAILERS = re.compile(r"\n\n([\w-]+: .*(\n|$)([ \t].*(\n|$))*)+$")


@dataclass(slots=True)
class Commit:
    """A lane's work as one commit in the person's repository."""

    name: str
    parent: str
    changes: list[Change]
    is_signed: bool  # when it lands
    task: str  # what its trailer `Theta-Task` says
    failure: Verdict | None = None  # of a check on this very commit

    @property
    def files(self) -> list[str]:
        return [change.path for change in self.changes]


@dataclass(eq=False, slots=True)
class Entry:
    """One merge."""

    record: Record
    run: Runner
    step: str
    check: Check | None
    confinement: object  # merges are checked together only where this is equal
    report: Callable[[str], None]  # gets what the merge is doing
    offered: Commit | None = None  # as the tree has it. Until then, the merge is not ready.
    stacked: Commit | None = None  # on the target, or on the merge before it
    # "stale": the work has to be merged with the newest target, in its tree.
    outcome: Merged | TreeError | Literal["stale"] | None = None
    is_alone: bool = False  # since its group met an error that may be another's fault
    moves: int = 0  # of the target, by someone else, during its checks

    @property
    def is_ready(self) -> bool:
        return self.offered is not None and self.outcome is None


Stack = list[tuple[Entry, Commit]]


class Queue:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._entries: list[Entry] = []
        self._changed = anyio.Event()
        self._round: anyio.CancelScope | None = None
        self._group: list[Entry] = []  # whose check is running
        self._most: int | None = None  # in a group. Where most work fails, halving would cost more than it saves.
        self._has_just_refused = False

    @contextmanager
    def holding(self, entry: Entry) -> Iterator[None]:
        """Keeps a merge's place, also while it makes its commit."""
        self._entries.append(entry)
        try:
            yield
        finally:
            self._entries.remove(entry)
            self._leave_round(entry)

    async def offer(self, entry: Entry, commit: Commit) -> Merged | None:
        """Waits for the verdict on a commit. None means that it has to be made again, on the newest target."""
        entry.offered, entry.stacked, entry.outcome = commit, None, None
        entry.report("waits for its turn")
        self._wake()
        while entry.is_ready:
            if not self._round and entry is self._first():
                await self._lead(entry)
            else:
                await self._changed.wait()
        outcome, entry.offered = entry.outcome, None
        if isinstance(outcome, TreeError):
            raise outcome
        if isinstance(outcome, Merged):
            return outcome
        entry.outcome = None
        return None

    def stop(self, is_meant: Callable[[str], bool]) -> bool:
        """Turns back the waiting merges whose steps are meant. Tells whether there were any."""
        stopped = [entry for entry in self._entries if entry.is_ready and entry.check and is_meant(entry.step)]
        for entry in stopped:
            assert entry.offered
            entry.stacked = None
            entry.outcome = Merged("check_failed", files=_names(entry.offered), output=STOPPED)
            self._leave_round(entry)
        return bool(stopped)

    def _first(self) -> Entry | None:
        return next((entry for entry in self._entries if entry.is_ready), None)

    def _leave_round(self, entry: Entry) -> None:
        if self._round and entry in self._group:
            self._round.cancel()
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _lead(self, leader: Entry) -> None:
        target = Target(leader.record, leader.run)
        try:
            with anyio.CancelScope() as self._round, explained():
                self._group = [leader]
                if leader.check and not leader.stacked:
                    await self._gather()
                if leader is not self._first():  # the order must hold, for a failure to be of use in the next round
                    return
                async with turn_at(Path(leader.record.repository), target.name):
                    await target.recover()
                    await self._decide(leader, target)
        except TreeError as error:
            self._blame(error)
        finally:
            self._round, self._group = None, []
            self._wake()

    async def _gather(self) -> None:
        with anyio.move_on_after(_GATHERING_SECONDS):
            while any(entry.offered is None and entry.outcome is None for entry in self._entries):
                await self._changed.wait()

    def _blame(self, error: TreeError) -> None:
        group = [entry for entry in self._group if entry.is_ready]
        overlap = error.files if isinstance(error, OverlapError) else set()
        at_fault = [entry for entry in group if entry.stacked and overlap.intersection(entry.stacked.files)]
        for entry in at_fault or group:
            if at_fault or len(group) == 1:
                entry.outcome = error
            entry.is_alone = True

    async def _decide(self, leader: Entry, target: Target) -> None:
        head = await target.head()
        stack = await self._stack(leader, head)
        if not stack:
            leader.outcome = "stale"
            return
        failing = next((number for number, (_, commit) in enumerate(stack, 1) if commit.failure), None)
        stack = stack[: max(failing // 2, 1)] if failing else stack
        self._group, tip = [entry for entry, _ in stack], stack[-1][1]
        if not all(entry.is_ready and entry in self._entries for entry in self._group):
            return  # one has left meanwhile
        changes = tip.changes if len(stack) == 1 else await leader.record.home(leader.run).changes(head, tip.name)
        verdict = await self._check(leader, head, tip, changes)
        await anyio.lowlevel.checkpoint()
        if verdict.has_passed:
            await self._land(stack, target, head, changes, verdict.output)
        elif len(stack) == 1 and (tip.failure or verdict.is_timeout):  # one failure may be chance, so it takes two
            leader.outcome = Merged("check_failed", files=_names(tip), output=verdict.output)
            self._most = 1 if self._has_just_refused else self._most
            self._has_just_refused = True
        else:
            tip.failure = verdict

    async def _check(self, leader: Entry, head: str, tip: Commit, changes: list[Change]) -> Verdict:
        if not leader.check:
            return Verdict(True)
        others = f" (with {len(self._group) - 1} more)" if self._group[1:] else ""
        for entry in self._entries:
            if entry.is_ready:
                entry.report(
                    f"checks: {leader.check.describe()}{others}" if entry in self._group else "waits for its turn"
                )
        return await self._checker.judge(leader.run, leader.record, leader.check, head, tip.name, changes)

    async def _stack(self, leader: Entry, head: str) -> Stack:
        """The leader's commit on the target, and on that those of the others which merge cleanly."""
        git, stack, tip = leader.record.home(leader.run), Stack(), head
        for entry in [leader, *(each for each in self._entries if _goes_with(leader, each))][: self._most]:
            offered = entry.offered
            if not (entry.stacked and entry.stacked.parent == tip) and offered and entry.is_ready:
                entry.stacked = await _rebase(git, offered, tip, entry.record.run_folder.name)
            if entry.stacked and entry.stacked.parent == tip:
                stack.append((entry, entry.stacked))
                tip = entry.stacked.name
                if entry.stacked.failure:  # the fault lies here or before
                    break
            elif entry is leader:
                break
        return stack

    async def _land(self, stack: Stack, target: Target, head: str, changes: list[Change], output: str) -> None:
        leader, tip = stack[0][0], stack[-1][1].name
        results = [(entry, Merged("merged", commit.name, _names(commit), output)) for entry, commit in stack]
        for entry, result in results:
            assert entry.offered
            entry.record.landing, entry.record.offered = (entry.step, result), entry.offered.name
            entry.record.save()
        await archive(leader.record.home(leader.run), tip, head, leader.record)

        def note_landing() -> None:
            for entry, result in results:
                entry.outcome = result
                entry.record.settle(entry.record.offered)  # even if its lane is cancelled now
                entry.record.save()

        if await target.advance(head, tip, changes, note_landing):
            self._most, self._has_just_refused = self._most and self._most * 2, False
            return
        for entry, _ in stack:
            entry.moves += 1
            if entry.moves == _MOST_MOVES:
                entry.outcome = TreeError(
                    f"someone else moved the target during each of {_MOST_MOVES} checks; merge again"
                )


def _goes_with(leader: Entry, entry: Entry) -> bool:
    if entry is leader or not entry.is_ready or leader.is_alone or entry.is_alone:
        return False
    return (entry.check, entry.confinement) == (leader.check, leader.confinement)


async def _rebase(git: Git, offered: Commit, onto: str, run: str) -> Commit | None:
    """The commit that would land on `onto`: the person's, and signed if theirs are. None if it takes a real merge."""
    contents = f"{offered.name}^{{tree}}"
    if onto != offered.parent:
        if not await git.contains(onto, offered.parent) or await landing_of(git, offered.task, offered.parent, onto):
            return None
        merged = await git.attempt("merge-tree", "--write-tree", "--no-messages", onto, offered.name, is_shown=False)
        if merged.code:  # a conflict, or a git before 2.38
            return None
        contents = merged.stdout.strip()
    changes = await git.changes(onto, contents)
    if not changes and onto != offered.parent:
        return None
    message = (await git.read("cat-file", "commit", offered.name)).partition("\n\n")[2].rstrip()
    gap = "\n" if _TRAILERS.search(message) else "\n\n"
    message += f"{gap}Theta-Run: {run}\n"
    name = await git.read_hash("commit-tree", *["--gpg-sign"] * offered.is_signed, "-p", onto, contents, stdin=message)
    return replace(offered, name=name, parent=onto, changes=changes)


def task_in(message: str) -> str:
    found = TASK_TRAILER.search(message)
    return found[1] if found else ""


async def landing_of(git: Git, task: str, since: str, until: str) -> str:
    """The commit between two others that has landed a task, if there is one."""
    if not task or since == until:
        return ""
    pattern = "^Theta-Task: *" + re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", task) + "$"
    return (await git.read("rev-list", "-1", "--extended-regexp", f"--grep={pattern}", until, f"^{since}")).strip()


def _names(commit: Commit) -> list[str]:
    return [printable(path) for path in commit.files]
