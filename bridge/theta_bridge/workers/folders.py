"""The caller's side of a call's folder, which goes out as a commit and comes back as a commit on top of that.

The person's staged changes, branches and stash are never touched. checkouts.py is the worker's side.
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
from ..worktrees.git import Git, Runner, TreeError, as_input, branch_name, some_of, unquoted, without_credentials
from ..worktrees.records import Record, record_at
from .leaks import LeakFilter, described
from .protocol import Snapshot, refs_of
from .transfer import FETCH, PUSH, Transfer, fetch_lfs, push_lfs, submodules_of

_REFS_AT_A_TIME = 500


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

    async def bring_back(self, cwd: Path, name: str, attempt: int, changes: str, sandbox: Sandbox | None) -> None:
        """Changes all the files, or none. Changes that are there already change nothing."""
        site = await self._locate(cwd)
        git, top = site.home, site.local.folder
        remote = await self._remote(git.folder)
        await git.do(*FETCH, "--", remote.name, f"{self._refs}/{name}/out-{attempt}")
        if await _uses_lfs(git, changes):
            await fetch_lfs(git, remote.name, changes)
        rules = sandbox.rules if sandbox and sandbox.confines else None
        changed = await git.changes(f"{changes}^", changes) if rules else []
        refused = [each.path for each in changed if rules and not rules.may_write(str(top / each.path))]
        problem = f"to {some_of(refused)} lie outside its sandbox" if refused else await self._apply(site, changes)
        if not problem:
            return
        branch = branch_name(self._run_id, name)
        await git.do("update-ref", f"refs/heads/{branch}", changes)
        raise ClashError(
            f"its changes {problem}, so the folder is as it was; they are the last commit of the branch {branch}"
        )

    async def clear(self, repository: Path, kept: Collection[str]) -> None:
        """Deletes the run's refs from the remote, apart from those of the calls that are `kept`."""
        checkout = repository.parent if repository.name == ".git" else repository
        git, remote = self.git(checkout), await self._remote(checkout)
        listed = await git.read("ls-remote", "--", remote.name, f"{self._refs}/*")
        refs = [ref for ref in listed.split()[1::2] if ref.split("/")[-2] not in kept]
        for start in range(0, len(refs), _REFS_AT_A_TIME):
            await git.do(*PUSH, "--delete", "--", remote.name, *refs[start : start + _REFS_AT_A_TIME])

    async def _apply(self, site: _Site, changes: str) -> str | None:
        """Merges the changes into the folder, or says what stands in their way."""
        async with self._locks[site.local.folder]:
            with _with_own_index(site) as local:
                tree = await _tree_of(local)
                merged, clashes = await _merge(local, tree, changes)
                if clashes:
                    return f"to {some_of(clashes)} clash with others"
                with anyio.CancelScope(shield=True):
                    await local.do("read-tree", "--no-sparse-checkout", "-m", "-u", tree, merged)
                    await _show_outside_cone(site.local, tree, merged)
        return None

    async def _without_leaks(self, site: _Site, head: str | None, tree: str) -> tuple[str | None, str]:
        """The commit and the tree that may be sent in place of these."""
        git, top = site.home, site.local.folder
        filter_ = self._filters.setdefault(git.folder, LeakFilter(git.folder))
        sent_head = head and await filter_.clean_history(git, head, top)
        if sent_head != head:
            self._warn("commits that no remote has hold a credential, so a worker gets them as one, without it")
        tree, leaks = await filter_.clean_tree(git, sent_head, tree, top)
        if leaks:
            self._warn(f"what is new in {described(leaks)} stays behind, since no credential is sent to a worker")
        return sent_head, tree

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
    if output.code:
        return merged, clashes or ["a folder"]
    added = await git.names("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", tree, merged)
    return merged, [name for name in added if os.path.isfile(git.folder / name)]  # ignored here, not there


async def _show_outside_cone(git: Git, old: str, new: str) -> None:
    """Makes a sparse checkout notice the changes to files that it leaves out."""
    if (await git.attempt("config", "--bool", "core.sparseCheckout", is_shown=False)).stdout.strip() == "true":
        changed = {change.path for change in await git.changes(old, new)}
        left_out = {unquoted(line[2:]) for line in await git.lines("ls-files", "-t") if line.startswith("S")}
        await git.do("update-index", "--no-skip-worktree", "--stdin", stdin=as_input(changed & left_out))
