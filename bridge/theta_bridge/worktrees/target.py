"""The branch that a tree is merged into. This is all the code that writes in the person's checkout."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec
from msgspec import Struct

from theta_interp.effects.tools import Output

from .git import Git, Runner, Status, TreeError, some_of, text_of
from .locks import WORKTREES, lock_file, turn_at
from .records import VERSION, Record, git_folder_of, write_whole

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisection",
}
# Each option overrules a setting that would make it more than a fast-forward, or let it touch the person's files.
FAST_FORWARD = ("merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
_PAUSES = (0.05, 0.2, 1)  # seconds, while another git has the index, as an editor's often does
_SLACK = 2  # seconds by which the start time of a process may be off
_SIGNALLED = 128  # a greater status says that a signal ended the process


class _Advance(Struct):
    """Is on disk while git updates the checkout, which it does file by file."""

    checkout: str
    old: str
    new: str
    version: int = VERSION


class Target:
    """Whoever calls `recover` or `advance` holds the lock called `name`."""

    def __init__(self, record: Record, run: Runner) -> None:
        self._ref, self._run = record.target, run
        self._repository, self._checkout = Path(record.repository), Path(record.checkout)
        self.is_detached = self._ref == "HEAD"
        self.name = f"the detached HEAD of {self._checkout}" if self.is_detached else self._ref
        self._label = self.name if self.is_detached else f"`{self._ref.removeprefix('refs/heads/')}`"
        self._git = Git(run, record.home())
        self._note = lock_file(self._repository, self.name).with_suffix(".json")

    async def head(self) -> str:
        is_lost = self.is_detached and self._git.folder != self._checkout
        commit = None if is_lost else await self._git.resolve(self._ref)
        if not commit:
            raise TreeError(f"{self._label}, which the tree was made from, is gone")
        return commit

    async def advance(self, old: str, new: str, files: Sequence[str]) -> bool:
        """False if the target is no longer at `old`."""
        found = await self._find_checkout()
        if not found:
            return await self._advance_branch(old, new)
        git, status = found
        if status.head != old:
            return False
        if operation := operation_in(git.folder):
            raise TreeError(f"a {operation} is under way in {git.folder}; finish it, and merge again")
        if overlap := sorted({*files} & {*status.changed}):
            advice = "commit or stash them, and merge again"
            raise TreeError(f"{git.folder} has uncommitted changes to {some_of(overlap)}, as has the tree; {advice}")
        with anyio.CancelScope(shield=True):
            write_whole(self._note, msgspec.json.encode(_Advance(str(git.folder), old, new)))
            try:
                done = await _fast_forward(git, new)
            except TreeError:  # a guard has refused it, so there is nothing to complete
                self._note.unlink()
                raise
            if done.code > _SIGNALLED:
                await self._finish_advance()
            self._note.unlink()
            head = await self.head()
        if head == old:
            raise TreeError(f"{self._label} could not be advanced in {git.folder}:\n{text_of(done)}")
        return head == new or await git.contains(head, new)

    def was_cut_short(self) -> bool:
        return self._note.exists()

    async def recover(self) -> None:
        """Completes an advance that a kill has left half done, in any run. It has passed its check and the guards."""
        if self.was_cut_short():
            with anyio.CancelScope(shield=True):
                await self._finish_advance()
                self._note.unlink()

    async def _finish_advance(self) -> None:
        advance = msgspec.json.decode(self._note.read_bytes(), type=_Advance)
        git = Git(self._run, Path(advance.checkout))
        if not git.folder.is_dir():
            return
        self._remove_stale_locks(git.folder)
        status = await git.status()
        if (status.ref, status.head) != (self._ref, advance.old):
            return
        touched = await git.names("diff-tree", "-r", "--name-only", "-z", advance.old, advance.new)
        if {*touched}.isdisjoint(status.changed):  # git never began, and a guard may not have allowed it yet
            return
        # Git takes the files that it has already written for the person's, until the index has them too.
        scratch = self._note.with_suffix(".index")
        as_new = Git(self._run, git.folder, {"GIT_INDEX_FILE": str(scratch)})
        await as_new.do("read-tree", advance.new)
        unlike_new = await as_new.names("diff", "--name-only", "--no-renames", "-z")
        scratch.unlink()
        files = await git.names("diff-tree", "-r", "--name-only", "--diff-filter=d", "-z", advance.old, advance.new)
        written = "".join(f"{name}\n" for name in sorted({*files} - {*unlike_new}))
        await git.attempt("update-index", "--add", "--replace", "--stdin", stdin=written)
        await _fast_forward(git, advance.new)

    def _remove_stale_locks(self, checkout: Path) -> None:
        """A killed git leaves its lock files. Ours are no older than the advance, and have no owner."""
        began, folder = self._note.stat().st_mtime, git_folder_of(checkout)
        locks = [folder / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
        for lock in (*locks, self._repository / f"{self._ref}.lock"):
            with suppress(FileNotFoundError):
                locked = lock.stat().st_mtime
                if locked < began:
                    continue
                if _has_live_git(checkout, began, locked):
                    raise TreeError(f"another git has locked {checkout}; merge again when it has ended")
                lock.unlink()

    async def _find_checkout(self) -> tuple[Git, Status] | None:
        """Where the target is checked out now. The person may have switched branches."""
        if (self._checkout / ".git").exists():
            git = Git(self._run, self._checkout)
            status = await git.status()
            if status.ref == self._ref:
                return git, status
        if self.is_detached:
            raise TreeError(f"the tree was made from {self.name}, which is now on a branch; merge it by hand")
        async with turn_at(self._repository, WORKTREES):
            folder = (await self._git.read("for-each-ref", "--format=%(worktreepath)", self._ref)).rstrip("\n")
        if not os.path.isdir(folder):
            return None
        git = Git(self._run, Path(folder))
        return git, await git.status()

    async def _advance_branch(self, old: str, new: str) -> bool:
        async with turn_at(self._repository, WORKTREES):
            if await self.head() != old:
                return False
            # Unlike `update-ref`, this refuses a branch that is being rebased or bisected.
            await self._git.do("branch", "--force", "--no-track", self._ref.removeprefix("refs/heads/"), new)
        return True


def operation_in(checkout: Path) -> str | None:
    """What git is in the middle of."""
    folder = git_folder_of(checkout)
    return next((name for file, name in _OPERATIONS.items() if (folder / file).exists()), None)


def _has_live_git(checkout: Path, earliest: float, latest: float) -> bool:
    """Whether a git that started between those times is still at work there."""
    import psutil  # slow to import, and needed only after a kill

    for process in psutil.process_iter(["name", "cwd", "create_time"]):
        if process.info["name"] == "git" and process.info["cwd"] == str(checkout):
            if earliest - _SLACK <= process.info["create_time"] <= latest + _SLACK:
                return True
    return False


async def _fast_forward(git: Git, commit: str) -> Output:
    done = await git.attempt(*FAST_FORWARD, commit)
    for pause in _PAUSES:
        if not (done.code and "index.lock" in done.stderr):
            break
        await anyio.sleep(pause)
        done = await git.attempt(*FAST_FORWARD, commit)
    return done
