"""The branch that a tree is merged into. This is all the code that writes in the person's checkout."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
import msgspec
from msgspec import Struct

from theta_interp.effects.tools import Output

from ..atomic import write_whole
from . import submodules
from .clones import receive
from .files import git_folder_of, inside, remove
from .git import SUBMODULE_MODE, Change, Git, Runner, Status, TreeError, as_input, quoted, some_of, text_of
from .locks import lock_file
from .records import VERSION, Record

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisection",
}
# Each option overrules a setting that would make it more than a fast-forward, or let it touch the person's files.
_FAST_FORWARD = ("merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
_LOCK_SECONDS = 60  # for which another git may have the index, as an editor's does now and then
_SLACK = 2  # seconds by which the start time of a process may be off
_SIGNALLED = 128  # a greater status says that a signal ended the process


class OverlapError(TreeError):
    def __init__(self, checkout: Path, files: Sequence[str]) -> None:
        advice = "commit or stash them, and merge again"
        super().__init__(f"{checkout} has uncommitted changes to {some_of(files)}, as has the tree; {advice}")
        self.files = set(files)


class _Advance(Struct):
    """Is on disk while git updates the checkout, which it does file by file."""

    checkout: str
    old: str
    new: str
    version: int = VERSION


class Target:
    """Whoever calls `recover` or `advance` holds the lock called `name`."""

    def __init__(self, record: Record, run: Runner) -> None:
        self._record, self._ref, self._run = record, record.target, run
        self._checkout = Path(record.checkout)
        self._is_detached = self._ref == "HEAD"
        self._label = f"the detached HEAD of {self._checkout}" if self._is_detached else f"`{short_name(self._ref)}`"
        self.name = record.checkout if record.is_nested else self._label if self._is_detached else self._ref
        self._git = self._git_in(self._checkout) if record.is_nested else record.home(run)
        self._note = lock_file(Path(record.repository), self.name).with_suffix(".json")
        self._backup = self._note.with_suffix(".files")

    def _git_in(self, checkout: Path) -> Git:
        return self._record.git(self._run, checkout) if self._record.is_nested else Git(self._run, checkout)

    async def head(self) -> str:
        is_lost = not self._git.folder.is_dir() or (self._is_detached and self._git.folder != self._checkout)
        commit = None if is_lost else await self._git.resolve(self._ref)
        if not commit:
            raise TreeError(f"{self._label}, which is the tree's target, is gone")
        if self._record.is_nested:
            await receive(self._record.home(self._run), self._git, commit, self._record)
        return commit

    async def advance(
        self, old: str, new: str, changes: list[Change], on_landing: Callable[[], None] = lambda: None
    ) -> bool:
        """False if the target is no longer at `old`. No cancellation comes between its move and `on_landing`."""
        for is_last_try in (False, False, True):
            git = await self._find_checkout()
            if not git:
                return await self._advance_branch(old, new, on_landing)
            await _wait_for_index(git.folder)
            status = await git.status()
            if status.ref != self._ref:  # the person has switched away just now
                continue
            if status.head != old:
                break
            _refuse_if_busy(git.folder, status, changes)
            with anyio.CancelScope(shield=True):
                done = await self._fast_forward(git, _Advance(str(git.folder), old, new), changes)
                head = await self.head()
                if head == new or (head != old and await git.contains(head, new)):
                    on_landing()
                    if self._record.is_nested:
                        await submodules.update(git, Path(self._record.origin))
                    return True
            may_pass = done.code > _SIGNALLED or "index.lock" in done.stderr
            if head == old and (is_last_try or not may_pass):
                raise TreeError(f"{self._label} could not be advanced in {git.folder}:\n{text_of(done)}")
        return False

    async def _advance_branch(self, old: str, new: str, on_landing: Callable[[], None]) -> bool:
        if await self.head() != old:
            return False
        with anyio.CancelScope(shield=True):
            # Unlike `update-ref`, this refuses a branch that is being rebased or bisected.
            await self._git.do("branch", "--force", "--no-track", short_name(self._ref), new)
            on_landing()
        return True

    async def _fast_forward(self, git: Git, advance: _Advance, changes: list[Change]) -> Output:
        """If git fails, the checkout is as it was. A filter may be the cause, so the old files are copied first."""
        await remove(self._backup)
        self._backup.mkdir(mode=0o700)
        for number, change in enumerate(changes):
            path = git.folder / change.path
            if path.is_symlink() or path.is_file():
                shutil.copy2(path, self._backup / str(number), follow_symlinks=False)
        write_whole(self._note, msgspec.json.encode(advance))
        done = await git.attempt(*_FAST_FORWARD, advance.new)
        if done.code:
            await self._undo(advance, is_killed=done.code > _SIGNALLED)
        self._note.unlink()
        await remove(self._backup)
        return done

    def was_cut_short(self) -> bool:
        return self._note.exists()

    async def recover(self) -> None:
        """Undoes an advance that a kill has left half done, in any run."""
        if self.was_cut_short():
            with anyio.CancelScope(shield=True):
                await self._undo(msgspec.json.decode(self._note.read_bytes(), type=_Advance), is_killed=True)
                self._note.unlink()
                await remove(self._backup)

    async def _undo(self, advance: _Advance, is_killed: bool) -> None:
        """Puts back the files that git has written or removed. Any that the person has written since stay."""
        git = self._git_in(Path(advance.checkout))
        if not git.folder.is_dir():
            return
        if is_killed:
            await self._remove_stale_locks(git.folder)
        if await git.resolve("HEAD") != advance.old:
            return
        changes = await git.changes(advance.old, advance.new)
        unlike_new = await _unlike(git, advance.new)
        written = {
            number: change
            for number, change in enumerate(changes)
            if _is_written(git.folder / change.path, change, change.path not in unlike_new)
        }
        for number, change in written.items():
            if change.kind == "A" and not os.path.lexists(self._backup / str(number)):
                await _take_out(inside(git.folder, change.path))
        entries = "".join(f"{each.old_mode} {each.old_object}\t{quoted(each.path)}\n" for each in written.values())
        if {change.path for change in written.values()} & {*await git.paths("diff", "--cached", "--name-only")}:
            await git.do("update-index", "--add", "--replace", "--index-info", stdin=entries)
        for number, change in written.items():
            path, backup = git.folder / change.path, self._backup / str(number)
            if os.path.lexists(backup):
                inside(git.folder, change.path).parent.mkdir(parents=True, exist_ok=True)
                await remove(path)
                shutil.copy2(backup, path, follow_symlinks=False)
            elif advance.version == 1 and change.kind != "A":  # it made no copies
                await git.do("checkout-index", "--force", "--stdin", stdin=as_input([change.path]))

    async def _remove_stale_locks(self, checkout: Path) -> None:
        """A killed git leaves its lock files. Ours are no older than the advance, and have no owner."""
        began, folder = self._note.stat().st_mtime, git_folder_of(checkout)
        shared = folder if self._record.is_nested else Path(self._record.repository)
        locks = [folder / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
        for lock in (*locks, shared / f"{self._ref}.lock", shared / "reftable/tables.list.lock"):
            with suppress(FileNotFoundError, NotADirectoryError):
                locked = lock.stat().st_mtime
                if locked < began:
                    continue
                with anyio.move_on_after(_LOCK_SECONDS) as waiting:
                    while _has_live_git(checkout, began, locked):
                        await anyio.sleep(0.1)
                if waiting.cancelled_caught:
                    raise TreeError(f"another git has locked {checkout}; merge again when it has ended")
                lock.unlink()

    async def _find_checkout(self) -> Git | None:
        """Where the target is checked out now. The person may have switched branches."""
        if (self._checkout / ".git").exists():
            git = self._git_in(self._checkout)
            if (
                (await git.attempt("symbolic-ref", "--quiet", "HEAD", is_shown=False)).stdout[:-1] or "HEAD"
            ) == self._ref:
                return git
        if self._is_detached:
            raise TreeError(f"the tree was made from {self._label}, which is now on a branch; merge it by hand")
        if self._record.is_nested:
            return None
        folder = (await self._git.read("for-each-ref", "--format=%(worktreepath)", self._ref)).rstrip("\n")
        return Git(self._run, Path(folder)) if os.path.isdir(folder) else None


def short_name(ref: str) -> str:
    return ref.removeprefix("refs/heads/")


def operation_in(checkout: Path) -> str | None:
    """What git is in the middle of."""
    folder = git_folder_of(checkout)
    return next((name for file, name in _OPERATIONS.items() if (folder / file).exists()), None)


def _refuse_if_busy(checkout: Path, status: Status, changes: list[Change]) -> None:
    if operation := operation_in(checkout):
        raise TreeError(f"a {operation} is under way in {checkout}; finish it, and merge again")
    # A submodule that an earlier merge has moved counts as changed, until the person updates it.
    files = {change.path for change in changes if change.old_mode != SUBMODULE_MODE}
    if overlap := sorted(files.intersection(status.changed)):
        raise OverlapError(checkout, overlap)


async def _wait_for_index(checkout: Path) -> None:
    lock = git_folder_of(checkout) / "index.lock"
    with anyio.move_on_after(_LOCK_SECONDS):
        while lock.exists():
            await anyio.sleep(0.05)


async def _unlike(git: Git, commit: str) -> set[str]:
    """The files of a commit that are otherwise in the checkout, whatever its index says."""
    scratch = git_folder_of(git.folder) / "theta-index"
    await remove(scratch, scratch.with_suffix(".lock"))
    reading = replace(git, env={"GIT_INDEX_FILE": str(scratch)})
    await reading.do("read-tree", commit)
    unlike = await reading.paths("diff", "--name-only", "--no-renames")
    scratch.unlink()
    return set(unlike)


def _is_written(path: Path, change: Change, is_as_new: bool) -> bool:
    """Whether git has come to this file: it is gone, just begun, or the new one."""
    if SUBMODULE_MODE in (change.old_mode, change.new_mode):
        return is_as_new
    if not os.path.lexists(path) or (path.is_dir() and not path.is_symlink()):
        return True
    return not path.lstat().st_size or (is_as_new and change.kind != "D")


async def _take_out(file: Path) -> None:
    if file.is_symlink() or file.is_file():
        file.unlink()
        with suppress(OSError):  # a folder that holds more stays
            os.removedirs(file.parent)


def _has_live_git(checkout: Path, earliest: float, latest: float) -> bool:
    """Whether a git that started between those times is still at work there."""
    import psutil  # slow to import, and needed only after a kill

    for process in psutil.process_iter(["name", "cwd", "create_time"]):
        if process.info["name"] == "git" and process.info["cwd"] == str(checkout):
            if earliest - _SLACK <= process.info["create_time"] <= latest + _SLACK:
                return True
    return False
