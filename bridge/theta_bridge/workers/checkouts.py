"""The worker's side of a call's folder. folders.py is the caller's."""

from __future__ import annotations

import hashlib
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import anyio

from theta_interp.host import UndeliveredError

from ..worktrees.git import Git, Runner, TreeError, some_of
from .leaks import Leak, LeakFilter, described
from .protocol import Report, Snapshot
from .transfer import FETCH, PUSH, Transfer, fetch_lfs, push_lfs, submodules_of

_OBJECT_FORMATS = {40: "sha1", 64: "sha256"}  # by the length of a hash


@dataclass(frozen=True, slots=True)
class Checkout:
    git: Git  # of the store, since the call may have written anything into the folder's own `.git`
    snapshot: Snapshot
    tree: str

    async def send_back(self, report: Report) -> None:
        """Pushes the folder's changes, and notes in the report what they are and what they lack."""
        git, snapshot = self.git, self.snapshot
        submodules = await submodules_of(git, self.tree)
        await git.do("add", "--all", "--", ".", *(f":(exclude,literal){name}" for name in submodules))
        tree, leaks = await git.read_hash("write-tree"), list[Leak]()
        if tree != self.tree:
            tree, leaks = await LeakFilter(git.folder, is_strict=False).clean_tree(git, self.tree, tree, git.folder)
        folders = {name: git.folder / name for name in submodules}
        lost = [name for name, folder in folders.items() if any(folder.glob("*")) and not (folder / ".git").exists()]
        if tree != self.tree:
            lost += [name for name in await submodules_of(git, tree) if name not in submodules]
            report.changes = await git.commit_tree(tree, "Changes of a remote call", snapshot.commit)
            if snapshot.has_lfs:
                await push_lfs(git, snapshot.url, report.changes)
            await git.do(*PUSH, "--", snapshot.url, f"+{report.changes}:{snapshot.refs}/out-{report.attempt}")
        if lost:
            advice = "make the call with such a repository as its `cwd`"
            report.loss = f"what it wrote in {some_of(lost)} cannot come back from another repository; {advice}"
        elif leaks:
            report.loss = f"its changes to {described(leaks)} hold a credential of the worker's, and were dropped"


class Checkouts(Transfer):
    def __init__(self, run: Runner, home: Path) -> None:
        super().__init__(run)
        self.home = home
        self._locks: defaultdict[Path, anyio.Lock] = defaultdict(anyio.Lock)

    async def check_out(self, snapshot: Snapshot, top: Path) -> Checkout:
        """Makes `top` look as the caller's folder does, to `git status` too. The index lies beside it."""
        store = await self._fetch(snapshot)
        git = self.git(top, GIT_DIR=str(store), GIT_WORK_TREE=str(top), GIT_INDEX_FILE=f"{top}.index")
        await git.do("read-tree", "-u", "--reset", snapshot.commit)

        own = self.git(top)
        await own.do("init", "--quiet", _object_format(snapshot))
        (top / ".git/objects/info/alternates").write_text(f"{store}/objects\n")
        if (store / "shallow").exists():
            shutil.copy(store / "shallow", top / ".git")
        if snapshot.has_lfs:
            await own.do("lfs", "install", "--local", "--skip-repo")
        if snapshot.head:
            await own.do("reset", "--quiet", snapshot.head)
        return Checkout(git, snapshot, await git.read_hash("write-tree"))

    async def _fetch(self, snapshot: Snapshot) -> Path:
        """Fetches a snapshot into its remote's store of objects, which later calls use again."""
        commits = [snapshot.commit, snapshot.head or snapshot.commit]
        is_hash = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}").fullmatch
        if not (re.fullmatch(r"refs/theta/[\w./-]+", snapshot.refs) and all(map(is_hash, commits))):
            raise TreeError("the call does not name its files as Theta does")
        store = self.home / hashlib.sha256(snapshot.url.encode()).hexdigest()[:16]
        git = self.git(store, GIT_DIR=str(store))
        async with self._locks[store]:
            if not store.exists():
                await self.git(self.home).do("init", "--quiet", "--bare", _object_format(snapshot), str(store))
            await git.do(*FETCH, "--update-shallow", "--", snapshot.url, f"+{snapshot.refs}/in:refs/latest")
            if snapshot.has_lfs:
                if (await git.attempt("lfs", "install", "--local", "--skip-repo")).code:
                    raise UndeliveredError("the repository has files in Git LFS; install git-lfs on the worker")
                await fetch_lfs(git, snapshot.url, snapshot.commit)
        return store


def _object_format(snapshot: Snapshot) -> str:
    return f"--object-format={_OBJECT_FORMATS[len(snapshot.commit)]}"
