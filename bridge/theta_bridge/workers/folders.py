"""The caller's side of a call's folder, which goes out as a commit and comes back as a commit on top of that.

The person's staged changes, branches and stash are never touched. checkouts.py is the worker's side.
"""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anyio

from ..engine.backend import Conversation
from ..worktrees.git import Git, TreeError, branch_name, some_of, without_credentials
from .leaks import LeakFilter
from .protocol import Snapshot, refs_of
from .transfer import FETCH, PUSH, Transfer, fetch_lfs, push_lfs, submodules_of

_REFS_AT_A_TIME, _MOST_NAMED = 500, 10


class ClashError(Exception):
    """A call's changes cannot be merged. The message is for the person."""


class _Site(NamedTuple):
    top: Path  # of the checkout or the tree that holds a call's folder
    index_file: Path
    prefix: str  # the call's folder, from `top`
    is_shallow: bool
    checkout: Path  # the person's, whose remotes and credentials are used


class _Remote(NamedTuple):
    name: str  # for git's commands here
    url: str  # for a worker


class CallerFolders(Transfer):
    def __init__(self, conversation: Conversation, remote: str, run_id: str, warn: Callable[[str], None]) -> None:
        """`remote` is a name or a URL."""
        super().__init__(conversation)
        self._setting, self._run_id, self._refs, self._warn = remote, run_id, refs_of(run_id), warn
        self._remotes: dict[Path, _Remote] = {}
        self._filters: dict[Path, LeakFilter] = {}
        self._locks: defaultdict[Path, anyio.Lock] = defaultdict(anyio.Lock)

    async def repository(self, cwd: Path) -> Path | None:
        """The git folder of the checkout that `cwd` belongs to."""
        output = await self.git(cwd).attempt("rev-parse", "--path-format=absolute", "--git-common-dir", is_shown=False)
        return None if output.code else Path(output.stdout.removesuffix("\n"))

    async def send(self, cwd: Path, name: str) -> Snapshot:
        site = await self._locate(cwd)
        git, refs = self.git(site.top), f"{self._refs}/{name}"
        remote = await self._remote(site.checkout)
        async with self._locks[site.top]:
            with self._with_own_index(site) as local:
                tree = await _tree_of(local)
        head, tree = await self._without_leaks(site, await git.resolve("HEAD"), tree)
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

    async def bring_back(self, cwd: Path, name: str, attempt: int, changes: str) -> None:
        """Changes all the files, or none. Changes that are there already change nothing."""
        site = await self._locate(cwd)
        git, remote = self.git(site.top), await self._remote(site.checkout)
        await git.do(*FETCH, "--", remote.name, f"{self._refs}/{name}/out-{attempt}")
        if await _uses_lfs(git, changes):
            await fetch_lfs(git, remote.name, changes)
        async with self._locks[site.top]:
            with self._with_own_index(site) as local:
                tree = await _tree_of(local)
                merged, clashes = await _merge(local, tree, changes)
                if not clashes:
                    with anyio.CancelScope(shield=True):
                        await local.do("read-tree", "--no-sparse-checkout", "-m", "-u", tree, merged)
                        await _show_outside_cone(self.git(site.top), tree, merged)
                    return
        branch = branch_name(self._run_id, name)
        await git.do("update-ref", f"refs/heads/{branch}", changes)
        raise ClashError(
            f"its changes to {some_of(clashes)} clash with others, so the folder is as it was; "
            f"they are the last commit of the branch {branch}"
        )

    async def clear(self, repository: Path, kept: Collection[str]) -> None:
        """Deletes the run's refs from the remote, apart from those of the calls that are `kept`."""
        checkout = repository.parent if repository.name == ".git" else repository
        git, remote = self.git(checkout), await self._remote(checkout)
        listed = await git.read("ls-remote", "--", remote.name, f"{self._refs}/*")
        refs = [ref for ref in listed.split()[1::2] if ref.split("/")[-2] not in kept]
        for start in range(0, len(refs), _REFS_AT_A_TIME):
            await git.do(*PUSH, "--delete", "--", remote.name, *refs[start : start + _REFS_AT_A_TIME])

    async def _without_leaks(self, site: _Site, head: str | None, tree: str) -> tuple[str | None, str]:
        """The commit and the tree that may be sent in place of these."""
        git, filter_ = self.git(site.top), self._filters.setdefault(site.checkout, LeakFilter(site.checkout))
        sent_head = head and await filter_.clean_history(git, head, site.top)
        if sent_head != head:
            self._warn("commits that no remote has hold a credential, so a worker gets them as one, without it")
        tree, leaks = await filter_.clean_tree(git, sent_head, tree, site.top)
        if leaks:
            named = ", ".join(map(str, leaks[:_MOST_NAMED])) + (" and more" if leaks[_MOST_NAMED:] else "")
            self._warn(f"what is new in {named} stays behind, since no credential is sent to a worker")
        return sent_head, tree

    async def _remote(self, checkout: Path) -> _Remote:
        """Files go where the remote is pushed to, which may not be where it is fetched from."""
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
        asked = ("--is-shallow-repository", "--show-toplevel", "--git-path", "index", "--show-prefix")
        found = await self.git(cwd).read("rev-parse", "--path-format=absolute", *asked)
        is_shallow, top, index, prefix = found.removesuffix("\n").split("\n", 3)
        return _Site(Path(top), Path(index), prefix, is_shallow == "true", Path(top))

    @contextmanager
    def _with_own_index(self, site: _Site) -> Iterator[Git]:
        """A copy of the index knows which files are unchanged, and which are tracked though they are ignored."""
        with TemporaryDirectory(prefix="theta-") as folder:
            if site.index_file.exists():
                shutil.copy2(site.index_file, folder + "/index")
            yield self.git(site.top, GIT_INDEX_FILE=folder + "/index")


async def _tree_of(git: Git) -> str:
    """All that the folder holds, apart from what git ignores."""
    await git.do("add", "--all", "--sparse")
    return await git.read_hash("write-tree")


async def _uses_lfs(git: Git, commit: str) -> bool:
    """Without the filter, this folder has only pointers too."""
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
    """A sparse checkout would not notice that a file which it leaves out has been changed or deleted."""
    if (await git.attempt("config", "--bool", "core.sparseCheckout", is_shown=False)).stdout.strip() == "true":
        changed = await git.names("diff-tree", "-r", "-z", "--name-only", "--diff-filter=a", old, new)
        left_out = {entry[2:] for entry in await git.names("ls-files", "-t", "-z") if entry.startswith("S")}
        names = "".join(f"{name}\0" for name in changed if name in left_out)
        if names and (await git.attempt("update-index", "--no-skip-worktree", "-z", "--stdin", stdin=names)).code:
            raise TreeError(f"git cannot write the index of {git.folder}; is another git running there?")
