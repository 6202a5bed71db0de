"""The work in one tree: what it is, and how it is kept safe."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio

from theta_interp.source import real_path

from . import submodules
from .clones import exclude, receive
from .files import inside
from .git import Change, Git, Runner, Status, TreeError, as_input, printable, some_of
from .records import Record

_MOST_DIFF, _LEAST_DIFF_OF_A_FILE = 200_000, 2_000  # characters
_ADDED_MARKER = re.compile(r"^\+(?:(<+|>+)(?: |\r?$)|(=+)\r?$|(\|+) )", re.MULTILINE)
_USUAL_MARKER_SIZE = 7


class Work:
    def __init__(self, record: Record, run: Runner, warn: Callable[[str], None]) -> None:
        self.record, self.git, self.home, self.warn = record, record.git(run), record.home(run), warn
        self._git_folder = self.git.folder / ".git"

    async def add_all(self, git: Git | None = None) -> list[Change]:
        """Stages all the work, and gives how it differs from `brought_in`. A stray link is no part of it."""
        git = git or self.git
        is_sparse = (self._git_folder / "info/sparse-checkout").exists()
        await git.do("add", "--all", *["--sparse"] * is_sparse)
        staged = await git.staged(self.record.brought_in)
        if links := [each.path for each in staged if each.kind == "A" and await self._is_stray_link(each.path)]:
            exclude(git.folder, links)
            await git.do("update-index", "--force-remove", "--stdin", stdin=as_input(links))
        return [change for change in staged if change.path not in links]

    async def _is_stray_link(self, name: str) -> bool:
        """Whether it leads to a folder that no commit has.

        A pattern such as `node_modules/` does not have git ignore a link of that name.
        """
        link = self.git.folder / name
        if not link.is_symlink():
            return False
        goal = real_path(link)
        if not goal.is_relative_to(self.git.folder):
            return goal.is_dir() or goal.is_relative_to(self.record.origin)
        return goal.is_dir() and not (await self.git.attempt("check-ignore", "--quiet", "--", str(goal))).code

    async def commit_all(self, message: str, *parents: str) -> str:
        """Puts all that is in the tree on its branch, which concludes a merge that is under way there."""
        await self.add_all()
        commit = await self.git.snapshot(message, *parents, *self.incoming())
        await self.git.do("update-ref", self.record.ref, commit)
        if self.incoming():
            await self.git.do("merge", "--quit")
        return commit

    async def send(self, commit: str) -> None:
        """Gives the person's repository a commit of the tree."""
        await receive(self.home, self.git, commit, self.record)

    def incoming(self) -> list[str]:
        """The commits that are being merged into the tree."""
        file = self._git_folder / "MERGE_HEAD"
        return re.findall("[0-9a-f]{40,64}", file.read_text("ascii", "replace")) if file.is_file() else []

    async def tip(self) -> str:
        """The commit of the tree's branch, which git has just moved."""
        file = self._git_folder / self.record.ref
        found = re.fullmatch("([0-9a-f]{40,64})\n", file.read_text("ascii", "replace")) if file.is_file() else None
        return found[1] if found else await self.git.read_hash("rev-parse", "HEAD")

    def has_other_refs(self) -> bool:
        """Whether an agent may have made a branch or a stash."""
        loose = {path for path in (self._git_folder / "refs/heads").rglob("*") if not path.is_dir()}
        is_as_made = self.stamp(".git/packed-refs") == self.record.refs_stamp and not self.stamp(".git/refs/stash")
        return not (is_as_made and loose == {self._git_folder / self.record.ref})

    async def update_submodules(self) -> None:
        await submodules.update(self.git, Path(self.record.origin))

    async def in_other_repositories(self, status: Status) -> list[str]:
        return await submodules.with_work(self.git, status, self.record.brought_in, Path(self.record.origin))

    @asynccontextmanager
    async def guarded(self, commit: str) -> AsyncIterator[None]:
        """For a time in which `commit` has all the work. If that is cut short, the tree goes back to it."""
        self.record.safe_commit = commit
        self.record.save()
        try:
            yield
        except BaseException:
            with anyio.CancelScope(shield=True), suppress(TreeError):  # else it is left to `recover`
                await self._go_to_safe_commit()
            raise
        self.record.safe_commit = ""
        self.record.save()

    async def recover(self) -> None:
        """Undoes what a killed process has left. Nothing else may be running in the tree."""
        own_locks = [*self._git_folder.glob("*.lock"), self._git_folder / f"{self.record.ref}.lock"]
        for lock in own_locks:
            inside(self.git.folder, lock).unlink(missing_ok=True)
        if self.record.safe_commit:
            await self._go_to_safe_commit()

    async def _go_to_safe_commit(self) -> None:
        await self.move_to(self.record.safe_commit)
        self.record.safe_commit = ""
        self.record.save()

    async def move_to(self, commit: str) -> None:
        """Makes the tree that commit. What else was written there might be someone's work, so a commit keeps it."""
        status = await self.git.status()
        if status.head == commit and not status.changed and not self.incoming():
            return
        if status.changed and await self.contents() != await self.git.read_hash("rev-parse", f"{commit}^{{tree}}"):
            await self.add_all()
            kept = await self.git.snapshot("Written during a merge", status.head)
            await self.send(kept)
            what = f"{some_of(status.changed)} changed during the merge of {self.record.branch}, and stayed out of it"
            self.warn(f"{what}; see `git show {kept[:12]}`")
        if status.ref != self.record.ref:
            await self.git.do("symbolic-ref", "HEAD", self.record.ref)
        await self.git.do("reset", "--quiet", "--hard", commit, "--")
        await self.update_submodules()

    async def with_markers(self, target: str, names: Sequence[str] = ()) -> list[str]:
        """The files that add conflict markers to the target's: any of the index, or of `names` as they are on disk."""
        suspects = ("diff-index", "--text", "--diff-filter=d", "-G^(<+|>+|=+|[|]+)( |.?$)")
        where = (target, "--", *names) if names else ("--cached", target, "--")
        found = []
        for name in await self.git.paths("--literal-pathspecs", *suspects, "--name-only", *where):
            if not _is_binary(self.git.folder / name) and await self._adds_marker(name, target):
                found.append(name)
        return found

    async def _adds_marker(self, name: str, target: str) -> bool:
        patch = await self.git.read("--literal-pathspecs", "diff-index", "--text", "-U0", target, "--", name)
        attribute = (await self.git.read("check-attr", "conflict-marker-size", "--", name)).split()[-1]
        size = int(attribute) if attribute.isdigit() and int(attribute) else _USUAL_MARKER_SIZE
        was_in_conflict = printable(name) in self.record.conflicts
        return any(
            len(end) >= size or (was_in_conflict and len(divider or base) == size)  # a heading may be underlined so
            for end, divider, base in _ADDED_MARKER.findall(patch)
        )

    async def unmended(self, status: Status) -> list[str]:
        """The files that are still in conflict. One that has no markers, such as a binary, is until it is touched."""
        conflicts = self.record.conflicts
        untouched = [name for name in status.unmerged if conflicts.get(printable(name)) == (self.stamp(name) or "gone")]
        known = {*status.unmerged, *(name for name in conflicts if self.stamp(name))}
        return sorted({*untouched, *(await self.with_markers(self.record.brought_in, [*known]) if known else ())})

    def stamp(self, name: str) -> str:
        """Changes when the file is written. It is empty for a file that is not there."""
        try:
            found = (self.git.folder / name).lstat()
        except OSError:
            return ""
        return f"{found.st_size} {found.st_mtime_ns}"

    async def contents(self) -> str:
        """Git's id for all the files as they are. This leaves the index alone."""
        index = inside(self.git.folder, ".git/scratch-index")
        index.unlink(missing_ok=True)
        shutil.copy2(self._git_folder / "index", index, follow_symlinks=False)
        git = replace(self.git, env={"GIT_INDEX_FILE": str(index)})
        await self.add_all(git)
        return await git.read_hash("write-tree")

    async def diff(self, old: str, new: str) -> str:
        """For a person to read. Of a long one, each file keeps its start."""
        try:
            text = await self.git.do("-c", "core.quotePath=false", "diff-tree", "--patch", "--find-renames", old, new)
        except TreeError as error:
            return str(error)
        if len(text) <= _MOST_DIFF:
            return text
        files = re.split(r"(?m)^(?=diff --git )", text)[1:]
        most = max(_MOST_DIFF // max(len(files), 1), _LEAST_DIFF_OF_A_FILE)
        return "".join(part if len(part) <= most else f"{part[:most]}\n… {len(part):,} characters\n" for part in files)


def _is_binary(path: Path) -> bool:
    """By git's own rule, which looks for NUL near the start."""
    if os.path.islink(path) or not path.is_file():
        return True
    with path.open("rb") as file:
        return b"\0" in file.read(8000)
