"""The trees of one run, from their making to their removal."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import anyio

from theta_interp.effects.trees import Merge, Merged, Tree, Worktree
from theta_interp.source import real_path, reason_of

from .git import Git, Process, Runner, TreeError, branch_name, some_of, text_of
from .locks import WORKTREES, lock_file, turn_at
from .merging import NO_IDENTITY, Merging
from .records import Record, records_in
from .target import Target
from .work import Work

_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as git sets them for a hook


class Leftover(NamedTuple):
    branch: str
    problem: str = ""  # why its tree could not be removed

    def describe(self) -> str:
        return self.problem or f"Work that was not merged is on the branch {self.branch}"


class _Caller(NamedTuple):
    checkout: Path
    repository: Path
    subfolder: str
    head: str
    ref: str


class Trees:
    """Its methods raise `TreeError`. Only one process at a time may have those of a run."""

    def __init__(
        self,
        folder: Path,
        warn: Callable[[str], None],
        show: Callable[[str, str], None] = lambda step, diff: None,
    ) -> None:
        """`folder` is the run's own, and is named after it. `show` gets each diff, with the step that it belongs to."""
        self.folder, self._warn, self._show = real_path(folder), warn, show
        self._records: list[Record] = []
        self._inspected: set[Path] = set()
        self._setups: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._failed_setups: set[str] = set()  # the next resume tries them again

    @property
    def open_count(self) -> int:
        return sum(record.state != "closed" for record in self._records)

    def load(self) -> None:
        """Takes over the trees that the run has had so far."""
        with _explained():
            self._records = records_in(self.folder)

    async def create(self, run: Runner, cwd: Path, request: Worktree, step: str = "") -> Tree:
        with _explained():
            caller = await _locate(Git(run, cwd))
            git = Git(run, caller.checkout)
            base = await git.resolve(request.base) if request.base else caller.head
            if not base:
                raise TreeError(f"`{request.base}` names no commit in {caller.checkout}")
            await self._inspect(git)
            number = len(self._records) + 1
            record = Record(
                step=step,
                root=str(self.folder / str(number)),
                subfolder=caller.subfolder,
                branch=branch_name(self.folder.name, str(number)),
                setup=request.setup,
                repository=str(caller.repository),
                checkout=str(caller.checkout),
                target=caller.ref,
                settled=base,
                brought_in=base,
                is_on_target=request.base is None,
            )
            self._records.append(record)
            self._make_folder()
            record.save()
            try:
                await _check_out(run, record, base)
                await _set_up(run, record)
            except TreeError:
                with suppress(TreeError):
                    await self._close(run, record)
                raise
            record.state = "open"
            record.save()
            return Tree(str(record.path), record.branch, base)

    async def merge(self, run: Runner, cwd: Path, request: Merge, step: str = "") -> Merged:
        path = real_path(cwd / request.tree)
        record = next((each for each in self._records if path.is_relative_to(each.root)), None)
        if not record:
            raise TreeError(f"{path} is not a tree of this run; give the `path` that `worktree` gave")
        if record.state != "open" or not Path(record.root, ".git").exists():
            raise TreeError(f"the tree {record.root} is gone")
        with _explained():
            work = Work(record, run, self._warn)
            return await Merging(work, request, step, lambda diff: self._show(step, diff)).run()

    async def reopen(self, run: Runner) -> None:
        """For a run that goes on. A tree that is gone is made again from its branch; `prepare` then sets it up."""
        self.load()
        for record in self._records:
            try:
                with _explained():
                    await self._reopen(run, record)
            except TreeError as error:
                self._warn(f"the tree {record.root} could not be restored: {error}")

    async def prepare(self, run: Runner, is_needed: Callable[[str], bool]) -> None:
        """Runs `setup` in the trees that were made again, once they are needed. `is_needed` gets a tree's folder."""
        for record in [each for each in self._records if each.needs_setup and is_needed(each.root)]:
            async with self._setups[record.root]:
                if not record.needs_setup or record.root in self._failed_setups:
                    continue
                try:
                    with _explained():
                        await _set_up(run, record)
                        record.needs_setup = False
                        record.save()
                except TreeError as error:
                    self._failed_setups.add(record.root)
                    self._warn(f"the tree {record.root} was made again, but is not set up: {error}")

    async def show_unmerged(self, run: Runner) -> None:
        for record in self._records:
            if record.state == "open":
                with suppress(TreeError, OSError):
                    self._show(record.step, await Work(record, run, self._warn).unmerged_diff())

    async def close(self, run: Runner) -> list[Leftover]:
        """Removes the trees, and the branches that hold nothing unmerged. If in doubt, a tree stays."""
        left = []
        for record in reversed(self._records):  # one that was made from another goes first
            try:
                with _explained():
                    if await self._close(run, record):
                        left.append(Leftover(record.branch))
            except TreeError as error:
                left.append(Leftover(record.branch, f"The tree {record.root} stays: {error}"))
        return left[::-1]

    async def delete(self, run: Runner) -> list[Leftover]:
        """Closes the trees of a run that will never go on, and forgets them unless one has to stay."""
        for record in self._records:
            if record.state == "open":
                with suppress(TreeError, OSError):  # closing meets the same fault, and reports it
                    await self._recover(run, record)
        left = await self.close(run)
        if not any(each.problem for each in left):
            shutil.rmtree(self.folder, ignore_errors=True)
        return left

    def _make_folder(self) -> None:
        if not self.folder.exists():
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700)
            (self.folder / ".gitignore").write_text("*\n")  # in case the folder is itself inside a repository

    async def _inspect(self, git: Git) -> None:
        """Tells the person what will surprise them, before any work is paid for."""
        if git.folder in self._inspected:
            return
        self._inspected.add(git.folder)
        is_first = len(self._inspected) == 1
        if changed := (await git.status()).changed:
            self._warn(f"a worktree starts from a commit, so it lacks the uncommitted changes to {some_of(changed)}")
        if is_first and (git.folder / ".gitmodules").exists():
            self._warn("a worktree's submodules are empty, unless its `setup` runs `git submodule update --init`")
        if is_first and not await git.has_identity():
            self._warn(f"`merge` will fail: {NO_IDENTITY}")

    async def _recover(self, run: Runner, record: Record) -> None:
        await Work(record, run, self._warn).recover()
        target = Target(record, run)
        if target.was_cut_short():
            async with turn_at(Path(record.repository), target.name):
                await target.recover()

    async def _reopen(self, run: Runner, record: Record) -> None:
        if record.state == "open" and Path(record.root).exists():
            await self._recover(run, record)
            return
        if record.state == "open":
            self._warn(f"{record.root} was deleted. It is made again from its branch, without what was uncommitted.")
        await self._close(run, record)
        if record.tip:  # else no program was ever told of it
            is_kept = await Git(run, record.home()).resolve(record.ref)
            await _check_out(run, record, None if is_kept else record.tip)
            record.state, record.needs_setup, record.safe_commit = "open", bool(record.setup), ""
            record.save()

    async def _close(self, run: Runner, record: Record) -> bool:
        """Whether the branch stays. A kill may come at any point, and doing it again then completes it."""
        repository, root = Path(record.repository), Path(record.root)
        if not repository.is_dir():
            if root.exists():
                raise TreeError(f"its repository {repository} is gone; delete the tree once you have what you need")
            return False
        git = Git(run, record.home())
        has_work = record.state == "open" and root.exists()
        tip = await (self._save_work(Work(record, run, self._warn)) if has_work else git.resolve(record.ref))
        is_kept = tip is not None and await _is_unmerged(git, record, tip)
        if record.state == "open":
            record.tip = tip or record.settled
        record.state = "closed"
        record.save()
        async with turn_at(repository, WORKTREES):
            # Twice, as git locks a tree while it makes it. This fails if git no longer knows the tree.
            removal = await git.attempt("worktree", "remove", "--force", "--force", record.root)
            if removal.code and root.exists():  # a kill has left it half made or half removed
                shutil.rmtree(root)
                await git.attempt("worktree", "remove", "--force", "--force", record.root)
            if tip and not is_kept:
                await git.attempt("branch", "--quiet", "--delete", "--force", record.branch)
        lock_file(repository, record.ref).unlink(missing_ok=True)
        return is_kept

    async def _save_work(self, work: Work) -> str:
        """Gives the tip of the tree's branch, which then has all of it."""
        record = work.record
        if not Path(record.root, ".git").exists():
            raise TreeError("it is no longer a git worktree")
        status = await work.git.status()
        if inner := await work.in_other_repositories(status):
            raise TreeError(f"{some_of(inner)} is a repository of its own, with work that a branch cannot keep")
        tip = status.head
        if status.changed or status.ref != record.ref:
            own = await work.git.resolve(record.ref) or tip
            if status.changed or tip != own:
                tip = await work.commit_all(f"Unmerged work in {record.branch}", own, tip)
            else:
                await work.git.do("update-ref", record.ref, tip)  # a subagent may have renamed the branch
        self._show(record.step, "" if tip == record.settled else await work.diff(record.brought_in, tip))
        return tip


async def _locate(git: Git) -> _Caller:
    if name := next((name for name in _REDIRECTIONS if os.environ.get(name)), None):
        raise TreeError(f"{name} is set, so git would not keep the trees apart; unset it")
    places = ("--show-toplevel", "--git-common-dir", "--show-prefix")
    done = await git.attempt("rev-parse", *places, "HEAD", "--symbolic-full-name", "HEAD", is_shown=False)
    if done.code:
        found = await git.attempt("rev-parse", "--show-toplevel")
        if found.code:
            raise TreeError(f"a worktree needs a git repository, and {git.folder} is in none:\n{text_of(found)}")
        raise TreeError(f"the repository of {git.folder} has no commit yet; make one first")
    lines = done.stdout.removesuffix("\n").split("\n")
    if len(lines) != len(_Caller._fields) or not os.path.isdir(lines[0]):
        raise git.garbled()
    return _Caller(Path(lines[0]), real_path(git.folder / lines[1]), *lines[2:])


async def _check_out(run: Runner, record: Record, start: str | None) -> None:
    """Without a `start`, the branch is there already."""
    where = ["--no-track", "-b", record.branch, record.root, start] if start else [record.root, record.branch]
    async with turn_at(Path(record.repository), WORKTREES):
        await Git(run, record.home()).do("worktree", "add", "--quiet", *where)
    if not Path(record.root, ".git").exists():
        raise TreeError("`git worktree add` made no tree; does an extension rewrite `git`?")
    record.path.mkdir(parents=True, exist_ok=True)


async def _set_up(run: Runner, record: Record) -> None:
    if record.setup:
        done = await run(Process(record.setup, record.path))
        if done.code:
            raise TreeError(f"`setup` ended with status {done.code}:\n{text_of(done)}".removesuffix(":\n"))


async def _is_unmerged(git: Git, record: Record, tip: str) -> bool:
    if tip == record.settled and record.target != "HEAD":  # what landed on a detached HEAD may be on no branch
        return False
    with suppress(TreeError):  # the target may be gone
        return not await git.contains(await Target(record, git.run).head(), tip)
    return True


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TreeError(f"{error.filename or 'a file'} cannot be used: {reason_of(error)}") from None
