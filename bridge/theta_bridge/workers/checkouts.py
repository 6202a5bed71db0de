"""The worker's side of a call's folder. folders.py is the caller's."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from theta_interp.host import UndeliveredError

from ..worktrees.git import Git, Runner, TreeError, some_of
from .leaks import Leak, LeakFilter, described
from .protocol import Report, Snapshot
from .transfer import FETCH, PUSH, Transfer, fetch_lfs, push_lfs, submodules_of

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_OBJECT_FORMATS = {40: "sha1", 64: "sha256"}  # by the length of a hash


@dataclass(frozen=True, slots=True)
class Checkout:
    git: Git  # of the store, since the call may have written anything into the folder's own `.git`
    snapshot: Snapshot
    tree: str

    async def send_back(self, report: Report, written: Iterable[str] = ()) -> None:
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
        if ignored := await self._ignored(written):
            report.warnings.append(f"wrote {some_of(ignored)}, which git ignores and which stays on the worker")
        if branches := await self._other_branches():
            report.warnings.append(f"left commits on {some_of(branches)}; only its folder's files come back")

    async def _ignored(self, written: Iterable[str]) -> list[str]:
        paths = [os.path.normpath(self.git.folder / self.snapshot.prefix / path) for path in written]
        if not (paths := list(filter(os.path.isfile, paths))):
            return []
        ignored = await self.git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        inside = [os.path.relpath(path, self.git.folder) for path in paths]
        return sorted(path for path in inside if any(Path(path).is_relative_to(each) for each in ignored))

    async def _other_branches(self) -> list[str]:
        """Those with commits that the folder does not have. Git must not read the config that lies beside them."""
        own, tips = self.git.folder / ".git", dict[str, str]()
        for path in (own / "HEAD", *own.glob("refs/heads/**/*")):
            if path.is_file() and path.stat().st_size < 1000:
                tips[path.relative_to(own).as_posix()] = path.read_text(errors="replace").strip()
        head = tips.pop("HEAD", "")
        head = tips.get(head.removeprefix("ref: "), head)
        others = {
            ref: tip for ref, tip in tips.items() if _HASH.fullmatch(tip) and tip not in (head, self.snapshot.head)
        }
        git = replace(self.git, env={**self.git.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(own / "objects")})
        return [
            ref.removeprefix("refs/heads/")
            for ref, tip in sorted(others.items())
            if not _HASH.fullmatch(head) or (await git.attempt("merge-base", "--is-ancestor", tip, head)).code
        ]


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
        if not (re.fullmatch(r"refs/theta/[\w./-]+", snapshot.refs) and all(map(_HASH.fullmatch, commits))):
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
