"""The caller's side of a call's folder, which goes out as a commit and comes back as a commit on top of that.

The person's staged changes, own branches and stash are never touched. checkouts.py is the worker's side.
"""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anyio

from theta_interp.host import UndeliveredError
from theta_interp.source import real_path

from ..sandbox import Sandbox
from ..worktrees.clones import receive
from ..worktrees.git import (
    Change,
    Git,
    Runner,
    TreeError,
    as_input,
    branch_name,
    some_of,
    unquoted,
    without_credentials,
)
from ..worktrees.records import Record, record_at
from .ignored import occupied
from .leaks import LeakFilter, described
from .protocol import Report, Snapshot, refs_of
from .transfer import FETCH, PUSH, Transfer, fetch_lfs, push_lfs, submodules_of

_REFS_AT_A_TIME = 500
_NOT_SPARSE = ("-c", "core.sparseCheckout=false")


class ClashError(Exception):
    """A call's changes are not taken into its folder. The message is for the person."""


class _Site(NamedTuple):
    local: Git  # at the top of the checkout or the tree that holds a call's folder; in a tree it is confined
    home: Git  # in the person's checkout, whose remotes and credentials are used
    tree: Record | None
    index_file: Path
    prefix: str  # the call's folder, from the top
    is_shallow: bool


class _Remote(NamedTuple):
    name: str  # for git's commands here
    url: str  # for a worker


class CallerFolders(Transfer):
    def __init__(self, run: Runner, remote: str, run_id: str, trees: Path, warn: Callable[[str], None]) -> None:
        """`remote` is a name or a URL, and `trees` is the folder of all worktrees."""
        super().__init__(run)
        self._setting, self._run_id, self._refs = remote, run_id, refs_of(run_id)
        self._trees, self._warn = real_path(trees), warn
        self._remotes: dict[Path, _Remote] = {}
        self._filters: dict[Path, LeakFilter] = {}
        self._locks: defaultdict[Path, anyio.Lock] = defaultdict(anyio.Lock)

    async def repository(self, cwd: Path) -> Path | None:
        """The git folder of the checkout that `cwd` belongs to."""
        if tree := record_at(self._trees, real_path(cwd)):
            return Path(tree.repository)
        output = await self.git(cwd).attempt("rev-parse", "--path-format=absolute", "--git-common-dir", is_shown=False)
        return None if output.code else Path(output.stdout.removesuffix("\n"))

    async def send(self, cwd: Path, name: str) -> Snapshot:
        site = await self._locate(cwd)
        git, refs = site.home, f"{self._refs}/{name}"
        remote, head = await self._remote(git.folder), await site.local.resolve("HEAD")
        async with self._locks[site.local.folder]:
            with _with_own_index(site) as local:
                tree = await _tree_of(local)
            if site.tree:
                files = await site.local.commit_tree(tree, "Files", *filter(None, [head]))
                await receive(git, site.local, files, site.tree)
        head, tree = await self._without_leaks(site, head, tree)
        if submodules := await submodules_of(git, tree):
            self._warn(f"a worker gets {some_of(submodules)} empty, and changes in a submodule do not come back")

        async def push(head: str | None) -> str:
            commit = await git.commit_tree(tree, "Uncommitted changes", *filter(None, [head]))
            await git.do(*PUSH, "--", remote.name, f"+{commit}:{refs}/in")
            return commit

        try:
            commit = await push(head)
        except TreeError:
            if not (site.is_shallow and head):
                raise
            head = await git.commit_tree(f"{head}^{{tree}}", "The last commit of a shallow clone")
            commit = await push(head)
            self._warn("a worker gets no history, as this clone is shallow and the remote lacks the rest")
        if has_lfs := await _uses_lfs(git, commit):
            await push_lfs(git, remote.name, commit)
        return Snapshot(remote.url, refs, commit, head, site.prefix, has_lfs)

    async def bring_back(self, cwd: Path, name: str, report: Report, sandbox: Sandbox | None) -> None:
        """Takes in a call's changes, all or none, and keeps its other work. To do it twice changes nothing."""
        site = await self._locate(cwd)
        git, refs = site.home, report.refs()
        remote = await self._remote(git.folder)
        await git.do(*FETCH, "--", remote.name, *(f"{self._refs}/{name}/{ref}" for ref in refs))
        for commit in refs.values():
            if await _uses_lfs(git, commit):
                await fetch_lfs(git, remote.name, commit)
        for branch, tip in report.branches.items():
            kept = await self._keep(git, f"{name}-{branch}", tip)
            self._warn(f"what a remote call has committed on `{branch}` is on the branch {kept}")

        problem = report.changes and await self._apply(site, report.changes, sandbox)
        if report.by_products and (left := await self._add_ignored(site, report.by_products, sandbox, bool(problem))):
            kept = await self._keep(git, f"{name}.ignored", report.by_products)
            self._warn(
                f"a remote call's {some_of(left)}, which git ignores, is not in its folder but on the branch {kept}"
            )
        if report.changes and problem:
            kept = await self._keep(git, name, report.changes)
            raise ClashError(
                f"its changes {problem}, so the folder is as it was; they are the last commit of the branch {kept}"
            )

    async def clear(self, repository: Path, kept: Collection[str]) -> None:
        """Deletes the run's refs from the remote, apart from those of the calls that are `kept`."""
        checkout = repository.parent if repository.name == ".git" else repository
        git, remote = self.git(checkout), await self._remote(checkout)
        listed = await git.read("ls-remote", "--", remote.name, f"{self._refs}/*")
        refs = [ref for ref in listed.split()[1::2] if ref.split("/")[-2] not in kept]
        for start in range(0, len(refs), _REFS_AT_A_TIME):
            await git.do(*PUSH, "--delete", "--", remote.name, *refs[start : start + _REFS_AT_A_TIME])

    async def _keep(self, git: Git, name: str, commit: str) -> str:
        """Makes a branch of the run's, and gives its name."""
        branch = branch_name(self._run_id, name)
        await git.do("update-ref", "--", f"refs/heads/{branch}", commit)
        return branch

    async def _apply(self, site: _Site, changes: str, sandbox: Sandbox | None) -> str | None:
        """Merges the changes into the folder, or says what stands in their way."""
        changed = await site.home.changes(f"{changes}^", changes)
        if refused := _forbidden(site, changed, sandbox):
            return f"to {some_of(refused)} lie outside its sandbox"
        async with self._locks[site.local.folder]:
            with _with_own_index(site) as local:
                tree = await _tree_of(local)
                merged, clashes = await _merge(local, tree, changes)
                if clashes:
                    return f"to {some_of(clashes)} clash with others"
                if taken := await occupied(local, await local.changes(tree, merged)):
                    return f"would replace {some_of(taken)}, which git ignores and the call has not seen"
                with anyio.CancelScope(shield=True):
                    await local.do("read-tree", "--no-sparse-checkout", "-m", "-u", tree, merged)
                    await _show_outside_cone(site.local, tree, merged)
        self._filter(site).note_published(files=changed)
        return None

    async def _add_ignored(self, site: _Site, commit: str, sandbox: Sandbox | None, has_clashed: bool) -> list[str]:
        """Writes the ignored files of a commit where their places are free, and gives the others."""
        added = await site.home.changes(f"{commit}^", commit)
        if has_clashed:
            return [each.path for each in added]
        async with self._locks[site.local.folder]:
            with _with_own_index(site) as local:
                left = {*_forbidden(site, added, sandbox), *await occupied(local, added)}
                free = as_input(each.path for each in added if each.path not in left)
                await local.do(*_NOT_SPARSE, "read-tree", commit)
                await local.do(*_NOT_SPARSE, "checkout-index", "--force", "--stdin", stdin=free)
        return sorted(left)

    async def _without_leaks(self, site: _Site, head: str | None, tree: str) -> tuple[str | None, str]:
        """The commit and the tree that may be sent in place of these. Only new files may be left out."""
        git, top, filter_ = site.home, site.local.folder, self._filter(site)
        sent_head = head and await filter_.clean_history(git, head, top)
        tree, leaks = await filter_.clean_tree(git, sent_head, tree, top)
        if needed := [leak for leak in leaks if leak.change.kind != "A"]:  # the old content would pass for the new
            raise UndeliveredError(
                f"what is new in {described(needed)} cannot go to a worker, since no credential does; "
                "move the credential to the environment, or push the file yourself if it is made up"
            )
        if sent_head != head:
            self._warn("commits that no remote has hold a credential, so a worker gets them as one, without it")
        if leaks:
            self._warn(f"a worker does not get {described(leaks)}, since no credential or `.env` file is sent")
        return sent_head, tree

    def _filter(self, site: _Site) -> LeakFilter:
        return self._filters.setdefault(site.home.folder, LeakFilter(site.home.folder))

    async def _remote(self, checkout: Path) -> _Remote:
        """The remote as it is pushed to, which may not be where it is fetched from."""
        if checkout not in self._remotes:
            git = self.git(checkout)
            fetched = (await git.read("ls-remote", "--get-url", "--", self._setting)).removesuffix("\n")
            pushed = await git.attempt("remote", "get-url", "--push", "--", self._setting, is_shown=False)
            url = fetched if pushed.code else pushed.stdout.removesuffix("\n")
            if ":" not in url:
                url = os.path.normpath(checkout / os.path.expanduser(url))
            self._remotes[checkout] = _Remote(self._setting if url == fetched else url, without_credentials(url))
        return self._remotes[checkout]

    async def _locate(self, cwd: Path) -> _Site:
        tree = record_at(self._trees, real_path(cwd))
        asked = ("--is-shallow-repository", "--show-toplevel", "--git-path", "index", "--show-prefix")
        git = replace(self.git(cwd), access=tree.access() if tree else None)
        found = await git.read("rev-parse", "--path-format=absolute", *asked)
        is_shallow, top, index, prefix = found.removesuffix("\n").split("\n", 3)
        if tree and (top, index) != (tree.root, f"{tree.root}/.git/index"):
            raise UndeliveredError(f"{cwd} is in a repository within a worktree, which no worker can be sent")
        local = replace(git, folder=Path(top))
        home = self.git(tree.home(git.run).folder) if tree else local
        return _Site(local, home, tree, Path(index), prefix, is_shallow == "true")


@contextmanager
def _with_own_index(site: _Site) -> Iterator[Git]:
    """Git on a copy of the index, which knows the files that are unchanged, or tracked though ignored."""
    with TemporaryDirectory(prefix="theta-", dir=site.index_file.parent if site.tree else None) as folder:
        if site.index_file.exists():
            shutil.copy2(site.index_file, f"{folder}/index", follow_symlinks=not site.tree)
        yield replace(site.local, env={**site.local.env, "GIT_INDEX_FILE": f"{folder}/index"})


async def _tree_of(git: Git) -> str:
    """All that the folder holds, apart from what git ignores."""
    await git.do("add", "--all", "--sparse")
    return await git.read_hash("write-tree")


async def _uses_lfs(git: Git, commit: str) -> bool:
    """Whether a commit has files in LFS that this folder holds as more than pointers."""
    asked = await git.attempt("grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes", is_shown=False)
    return not asked.code and not (await git.attempt("config", "filter.lfs.clean", is_shown=False)).code


async def _merge(git: Git, tree: str, changes: str) -> tuple[str, list[str]]:
    """The merged tree, and the files that stand in its way."""
    ours = await git.commit_tree(tree, "Changes since the call was sent", f"{changes}^")
    words = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, changes)
    output = await git.attempt(*words, is_shown=False)
    if not output.stdout:
        raise TreeError(f"git cannot merge, for which it must be 2.38 or later: {output.stderr[:200]}")
    merged, *clashes = output.stdout.rstrip("\0").split("\0")
    return merged, (clashes or ["a folder"]) if output.code else []


def _forbidden(site: _Site, changes: list[Change], sandbox: Sandbox | None) -> list[str]:
    """The paths that the call's sandbox does not let it write."""
    if not (sandbox and sandbox.confines):
        return []
    return [each.path for each in changes if not sandbox.rules.may_write(str(site.local.folder / each.path))]


async def _show_outside_cone(git: Git, old: str, new: str) -> None:
    """Makes a sparse checkout notice the changes to files that it leaves out."""
    if (await git.attempt("config", "--bool", "core.sparseCheckout", is_shown=False)).stdout.strip() == "true":
        changed = {change.path for change in await git.changes(old, new)}
        left_out = {unquoted(line[2:]) for line in await git.lines("ls-files", "-t") if line.startswith("S")}
        await git.do("update-index", "--no-skip-worktree", "--stdin", stdin=as_input(changed & left_out))
