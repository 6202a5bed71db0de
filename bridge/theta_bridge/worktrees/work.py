"""The work in one tree: what it is, and how it is kept safe."""

from __future__ import annotations

import mmap
import re
import shutil
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from .git import Git, Runner, Status, TreeError, some_of
from .records import Record

_MOST_DIFF = 200_000  # characters
_MARKER = re.compile(r"^\+(?:<{7,}|>{7,})(?: |\r?$)", re.MULTILINE)  # as a diff adds it
_DIVIDER = re.compile(r"^\+(?:={7}\r?$|\|{7} )", re.MULTILINE)  # a heading may be underlined so, too
_SUSPECT = re.compile(rb"^(?:<{7}|>{7}|={7}|\|{7})", re.MULTILINE)
_SUBMODULE_MODE = "160000"


class Work:
    def __init__(self, record: Record, run: Runner, warn: Callable[[str], None]) -> None:
        self.record, self.git, self._warn = record, Git(run, Path(record.root)), warn

    async def commit_all(self, message: str, *parents: str) -> str:
        """Puts all that is in the tree on its branch, which concludes a merge that is under way there."""
        await self.git.do("add", "--all")
        commit = await self.git.snapshot(message, *parents, *self.incoming())
        await self.git.do("update-ref", self.record.ref, commit)
        if self.incoming():
            await self.git.do("merge", "--quit")
        return commit

    def incoming(self) -> list[str]:
        """The commits that are being merged into the tree."""
        file = self.record.git_folder() / "MERGE_HEAD"
        return file.read_text("ascii").split() if file.exists() else []

    @asynccontextmanager
    async def guarded(self, commit: str) -> AsyncIterator[None]:
        """For a time in which `commit` has all the work. If that is cut short, the tree goes back to it."""
        self.record.safe_commit = commit
        self.record.save()
        try:
            yield
        except BaseException:
            with anyio.CancelScope(shield=True), suppress(TreeError):
                await self.go_back(commit)
            raise
        finally:
            self.record.safe_commit = ""
            self.record.save()

    async def recover(self) -> None:
        """Undoes what a killed process has left. Nothing else may be running in the tree."""
        record = self.record
        for lock in (*record.git_folder().glob("*.lock"), Path(record.repository, f"{record.ref}.lock")):
            lock.unlink(missing_ok=True)
        if record.safe_commit:
            await self.go_back(record.safe_commit)
            record.safe_commit = ""
            record.save()

    async def go_back(self, commit: str, status: Status | None = None) -> None:
        """Takes out what a check or a hook has written. That might be someone's work, so a commit keeps it."""
        status = status or await self.git.status()
        if status.head == commit and not status.changed and not self.incoming():
            return
        await self.git.do("add", "--all")
        kept = await self.git.snapshot("Written during a merge", status.head)
        await self.git.do("symbolic-ref", "HEAD", self.record.ref)
        await self.git.do("reset", "--quiet", "--hard", commit)
        if status.changed:
            what = f"{some_of(status.changed)} changed during the merge of {self.record.branch}, and stayed out of it"
            self._warn(f"{what}; see `git show {kept[:12]}`. Have git ignore what a check writes.")

    async def with_markers(self, names: Iterable[str], target: str, conflicts: Collection[str]) -> list[str]:
        """Those of the files that add conflict markers to the target's."""
        found = []
        for name in (name for name in names if _may_have_markers(self.git.folder / name)):
            patch = await self.git.read("--literal-pathspecs", "diff-index", "--text", "-U0", target, "--", name)
            if _MARKER.search(patch) or (name in conflicts and _DIVIDER.search(patch)):
                found.append(name)
        return found

    async def in_other_repositories(self, status: Status) -> list[str]:
        """The submodules and nested repositories that hold work. A commit of the tree cannot take that along."""
        found = list(status.repositories)
        if status.head != self.record.brought_in:
            raw = await self.git.names("diff-index", "--cached", "--diff-filter=d", "-z", self.record.brought_in, "--")
            changes = zip(raw[::2], raw[1::2], strict=True)
            found += [name for modes, name in changes if modes.split()[1] == _SUBMODULE_MODE]
        found = [name for name in found if (self.git.folder / name / ".git").exists()]
        if (self.git.folder / ".gitmodules").exists():  # git does not look into one that was never initialised
            entries = await self.git.names("ls-files", "--stage", "-z")
            for name in (entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE)):
                folder = self.git.folder / name
                if any(folder.glob("*")) and not (folder / ".git").exists():
                    found.append(name)
        return sorted(set(found))

    async def diff(self, old: str, new: str) -> str:
        """For a person to read."""
        try:
            text = await self.git.do("-c", "core.quotePath=false", "diff-tree", "--patch", "--find-renames", old, new)
        except TreeError as error:
            return str(error)
        return text if len(text) <= _MOST_DIFF else f"{text[:_MOST_DIFF]}\n… {len(text):,} characters in all"

    async def unmerged_diff(self) -> str:
        """This leaves the tree and its index as they are."""
        with TemporaryDirectory() as scratch:
            index = shutil.copy2(self.record.git_folder() / "index", scratch)
            git = Git(self.git.run, self.git.folder, {"GIT_INDEX_FILE": str(index)})
            await git.do("add", "--all")
            return await self.diff(self.record.brought_in, await git.read_hash("write-tree"))


def _may_have_markers(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return _SUSPECT.search(content) is not None
