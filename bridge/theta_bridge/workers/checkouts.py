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
from theta_interp.secrets import is_env_file
from theta_interp.source import real_path

from ..worktrees.git import Git, Runner, TreeError, as_input, some_of
from .branches import side_branches
from .ignored import MOST_FILES, MOST_MEGABYTES, ignored_files
from .leaks import LeakFilter, described
from .protocol import Report, Snapshot
from .transfer import FETCH, HASH, PUSH, Transfer, fetch_lfs, push_lfs, submodules_of

_OBJECT_FORMATS = {40: "sha1", 64: "sha256"}  # by the length of a hash


@dataclass(frozen=True, slots=True)
class Checkout:
    git: Git  # of the store, since the call may have written anything into the folder's own `.git`
    snapshot: Snapshot
    tree: str
    leak_filter: LeakFilter

    async def send_back(self, report: Report, written: Iterable[str] = ()) -> None:
        """Pushes the call's work, and notes in the report what that is and what it lacks.

        `written` has the paths that the call has named as its output. They are changes even if git ignores them.
        """
        named, by_products = await ignored_files(self.git, self._files_among(written))
        tree = await self._commit_changes(report, named)
        await self._commit_by_products(report, by_products, tree)
        own_objects = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self.git.folder / ".git/objects")}
        git = replace(self.git, env={**self.git.env, **own_objects})
        for name, tip in (await side_branches(git, self.snapshot.head)).items():
            report.branches[name] = await self.leak_filter.clean_history(git, tip, git.folder)
            if report.branches[name] != tip:
                report.add_loss(f"its commits on `{name}` hold a credential of the worker's, and come back without it")
        await self._push(git, report)

    async def _commit_changes(self, report: Report, named: list[str]) -> str:
        """Gives the folder's tree, with the ignored files that are `named`."""
        git = self.git
        submodules = await submodules_of(git, self.tree)
        await git.do("add", "--all", "--", ".", *(f":(exclude,literal){name}" for name in submodules))
        tree = await self._tree_with(named, self.tree, report)
        lost = [name for name in submodules if _was_written_into(git.folder / name)]
        if tree != self.tree:
            lost += [name for name in await submodules_of(git, tree) if name not in submodules]
            report.changes = await git.commit_tree(tree, "Changes of a remote call", self.snapshot.commit)
        if lost:
            advice = "make the call with such a repository as its `cwd`"
            report.add_loss(f"what it wrote in {some_of(lost)} cannot come back from another repository; {advice}")
        if env_files := [name for name in named if is_env_file(Path(name).name)]:
            report.add_loss(f"it has written {some_of(env_files)}, and no `.env` file that git ignores comes back")
        return tree

    async def _commit_by_products(self, report: Report, sizes: dict[str, int], tree: str) -> None:
        if len(sizes) > MOST_FILES or sum(sizes.values()) > MOST_MEGABYTES << 20:
            places = some_of(sorted({Path(name).parts[0] for name in sizes}))
            report.add_loss(
                f"the ignored files that it left in {places} pass {MOST_MEGABYTES} MB or {MOST_FILES:,} files, "
                "and cannot come back; have it end with `git clean -dfX`, or build in `temp_dir()`"
            )
        elif sizes:
            await self.git.do("read-tree", tree)
            whole = await self._tree_with(sorted(sizes), tree, report)
            if whole != tree:
                parent = report.changes or self.snapshot.commit
                report.by_products = await self.git.commit_tree(whole, "Ignored files of a remote call", parent)

    def _files_among(self, written: Iterable[str]) -> list[str]:
        """Those of the paths that lead to files of the checkout, from its top."""
        top = real_path(self.git.folder)
        paths = [top / self.snapshot.prefix / path for path in written]
        files = [real_path(path) for path in paths if os.path.isfile(path)]
        return [os.path.relpath(file, top) for file in files if file.is_relative_to(top)]

    async def _tree_with(self, ignored: list[str], base: str, report: Report) -> str:
        """The tree of the index and these files, without the credentials that it has gained over `base`."""
        if files := [name for name in ignored if not is_env_file(Path(name).name)]:
            await self.git.do("update-index", "--add", "--remove", "--stdin", stdin=as_input(files))
        tree = await self.git.read_hash("write-tree")
        if tree == base:
            return tree
        tree, leaks = await self.leak_filter.clean_tree(self.git, base, tree, self.git.folder)
        if leaks:
            report.add_loss(f"its changes to {described(leaks)} hold a credential of the worker's, and were dropped")
        return tree

    async def _push(self, git: Git, report: Report) -> None:
        snapshot, refs = self.snapshot, report.refs()
        for commit in refs.values() if snapshot.has_lfs else ():
            if commit in report.branches.values():  # this takes the large files from the call's own `.git`
                await fetch_lfs(git, snapshot.url, commit)
            await push_lfs(git, snapshot.url, commit)
        if refs:
            await git.do(*PUSH, "--", snapshot.url, *(f"+{refs[name]}:{snapshot.refs}/{name}" for name in refs))


def _was_written_into(submodule: Path) -> bool:
    return any(submodule.glob("*")) and not (submodule / ".git").exists()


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

        own = self.git(top, GIT_DEFAULT_REF_FORMAT="files")  # which branches.py reads
        await own.do("init", "--quiet", _object_format(snapshot))
        (top / ".git/objects/info/alternates").write_text(f"{store}/objects\n")
        if (store / "shallow").exists():
            shutil.copy(store / "shallow", top / ".git")
        if snapshot.has_lfs:
            await own.do("lfs", "install", "--local", "--skip-repo")
        if snapshot.head:
            await own.do("reset", "--quiet", snapshot.head)
        leak_filter = LeakFilter(top, is_strict=False)
        leak_filter.note_published([snapshot.commit])
        return Checkout(git, snapshot, await git.read_hash("write-tree"), leak_filter)

    async def _fetch(self, snapshot: Snapshot) -> Path:
        """Fetches a snapshot into its remote's store of objects, which later calls use again."""
        commits = [snapshot.commit, snapshot.head or snapshot.commit]
        if not (re.fullmatch(r"refs/theta/[\w./-]+", snapshot.refs) and all(map(HASH.fullmatch, commits))):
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
