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
from .ignored import MOST_FILES, MOST_MEGABYTES, are_too_large, ignored_files
from .leaks import Leak, LeakFilter, described
from .protocol import Report, Snapshot
from .transfer import FETCH, PUSH, Transfer, fetch_lfs, push_lfs, submodules_of

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_OBJECT_FORMATS = {40: "sha1", 64: "sha256"}  # by the length of a hash
_MOST_REF_BYTES = 10 << 20


@dataclass(frozen=True, slots=True)
class Checkout:
    git: Git  # of the store, since the call may have written anything into the folder's own `.git`
    snapshot: Snapshot
    tree: str

    async def send_back(self, report: Report, written: Iterable[str] = ()) -> None:
        """Pushes the call's work, and notes in the report what that is and what it lacks.

        `written` has the paths that the call has named as its output. They are changes even if git ignores them.
        """
        git, snapshot = self.git, self.snapshot
        filter_ = LeakFilter(git.folder, is_strict=False)
        filter_.note_published([snapshot.commit])
        named, by_products = await ignored_files(git, self._files_among(written))
        submodules = await submodules_of(git, self.tree)
        await git.do("add", "--all", "--", ".", *(f":(exclude,literal){name}" for name in submodules))
        env_files = [name for name in named if is_env_file(Path(name).name)]
        tree, leaks = await self._tree_with(named, filter_, self.tree)
        lost = [name for name in submodules if _was_written_into(git.folder / name)]
        if tree != self.tree:
            lost += [name for name in await submodules_of(git, tree) if name not in submodules]
            report.changes = await git.commit_tree(tree, "Changes of a remote call", snapshot.commit)

        losses = []
        if lost:
            advice = "make the call with such a repository as its `cwd`"
            losses.append(f"what it wrote in {some_of(lost)} cannot come back from another repository; {advice}")
        if env_files:
            losses.append(f"it has written {some_of(env_files)}, and no `.env` file that git ignores comes back")
        if are_too_large(git.folder, by_products):
            places = sorted({Path(name).parts[0] for name in by_products})
            losses.append(
                f"the ignored files that it left in {some_of(places)} pass {MOST_MEGABYTES} MB or {MOST_FILES:,} "
                "files, and cannot come back; have it end with `git clean -dfX`, or build in `temp_dir()`"
            )
        elif by_products:
            await git.do("read-tree", tree)
            whole, more_leaks = await self._tree_with(by_products, filter_, tree)
            leaks += more_leaks
            if whole != tree:
                parent = report.changes or snapshot.commit
                report.by_products = await git.commit_tree(whole, "Ignored files of a remote call", parent)
        if leaks:
            losses.append(f"its changes to {described(leaks)} hold a credential of the worker's, and were dropped")

        git = replace(git, env={**git.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(git.folder / ".git/objects")})
        for name, tip in (await self._other_branches(git)).items():
            report.branches[name] = await filter_.clean_history(git, tip, git.folder)
            if report.branches[name] != tip:
                losses.append(f"its commits on `{name}` hold a credential of the worker's, and come back without it")
        report.loss = "; ".join(losses)
        await self._push(git, report)

    def _files_among(self, written: Iterable[str]) -> list[str]:
        """Those of the paths that lead to files of the checkout, from its top."""
        top = real_path(self.git.folder)
        paths = [top / self.snapshot.prefix / path for path in written]
        files = [real_path(path) for path in paths if os.path.isfile(path)]
        return [os.path.relpath(file, top) for file in files if file.is_relative_to(top)]

    async def _tree_with(self, ignored: list[str], filter_: LeakFilter, base: str) -> tuple[str, list[Leak]]:
        """The tree of the index and these files, without the credentials that it has gained over `base`."""
        if files := [name for name in ignored if not is_env_file(Path(name).name)]:
            await self.git.do("update-index", "--add", "--stdin", stdin=as_input(files))
        tree = await self.git.read_hash("write-tree")
        return (tree, []) if tree == base else await filter_.clean_tree(self.git, base, tree, self.git.folder)

    async def _other_branches(self, git: Git) -> dict[str, str]:
        """The branches and stashes with commits that the folder does not have, each with its last commit."""
        tips = _tips_in(git.folder / ".git")
        head = tips.pop("HEAD", "")
        head = tips.get(head.removeprefix("ref: refs/heads/"), head)
        known = [commit for commit in (head, self.snapshot.head or "") if _HASH.fullmatch(commit)]
        others = {}
        for name, tip in sorted(tips.items()):
            is_commit = tip not in known and _HASH.fullmatch(tip) and await git.resolve(tip)
            if is_commit and await git.read("rev-list", "-1", "--ignore-missing", tip, "--not", *known):
                others[name] = tip
        return others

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


def _tips_in(git_folder: Path) -> dict[str, str]:
    """What HEAD, each branch and each stash points to. Git is not asked, as it would read the config beside them."""

    def text_of(path: Path) -> str:
        return path.read_text(errors="replace") if path.is_file() and path.stat().st_size < _MOST_REF_BYTES else ""

    packed = re.findall(r"^(\w+) refs/heads/(.+)", text_of(git_folder / "packed-refs"), re.MULTILINE)
    tips = {name: tip for tip, name in packed}
    for path in git_folder.glob("refs/heads/**/*"):
        tips[path.relative_to(git_folder / "refs/heads").as_posix()] = text_of(path).strip()
    stashes = re.findall(r"^\w+ (\w+) ", text_of(git_folder / "logs/refs/stash"), re.MULTILINE)
    tips |= {f"stash-{number}": tip for number, tip in enumerate(reversed(stashes))}
    return tips | {"HEAD": text_of(git_folder / "HEAD").strip()}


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

        own = self.git(top, GIT_DEFAULT_REF_FORMAT="files")  # which `_tips_in` reads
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
