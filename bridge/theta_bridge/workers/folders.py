"""A call's folder travels by git: there as a commit of all that it holds, and back as a commit on top of that.

The person's index, branches and stash are never touched.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from theta_interp.effects.tools import Output

from ..engine.backend import Conversation
from ..worktrees.gated import run_gated
from ..worktrees.git import Git, Process, TreeError, branch_name, some_of, without_credentials
from .protocol import Snapshot, refs_of

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_MOST_AT_ONCE, _REFS_AT_A_TIME = 8, 500


class ClashError(Exception):
    """The message is for the person."""


class _Folders:
    """The methods raise `TreeError` if git fails."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._turns = anyio.Semaphore(_MOST_AT_ONCE)
        self._locks: defaultdict[Path, anyio.Lock] = defaultdict(anyio.Lock)

    def _git(self, folder: Path, index: Path | None = None) -> Git:
        env = {"GIT_TERMINAL_PROMPT": "0"}
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        return Git(self._run, folder, env)

    async def _run(self, process: Process) -> Output:
        async with self._turns:
            return await run_gated(self._conversation, process)

    async def _tree(self, top: Path, index: Path) -> str:
        """All that the folder holds, apart from what git ignores."""
        git = self._git(top, index)
        await git.do("add", "--all")
        return await git.read_hash("write-tree")


class CallerFolders(_Folders):
    def __init__(self, conversation: Conversation, remote: str, run_id: str) -> None:
        """`remote` is a name or a URL."""
        super().__init__(conversation)
        self._remote, self._run_id, self._refs = remote, run_id, refs_of(run_id)

    async def repository(self, cwd: Path) -> Path | None:
        """The git folder that all the worktrees of `cwd` share."""
        output = await self._git(cwd).attempt("rev-parse", "--path-format=absolute", "--git-common-dir", is_shown=False)
        return None if output.code else Path(output.stdout.removesuffix("\n"))

    async def send(self, cwd: Path, name: str) -> Snapshot:
        top, own_index, prefix = await self._locate(cwd)
        git, refs = self._git(top), f"{self._refs}/{name}"
        head = await git.resolve("HEAD")
        async with self._locks[top]:
            with _copy_of(own_index) as index:
                tree = await self._tree(top, index)
        parents = [head] if head else []
        commit = await git.commit_tree(tree, "Uncommitted changes", *parents)
        await git.do(*_PUSH, "--", self._remote, f"+{commit}:{refs}/in")
        url = (await git.read("ls-remote", "--get-url", "--", self._remote)).removesuffix("\n")
        url = without_credentials(url) if ":" in url else os.path.normpath(top / os.path.expanduser(url))
        return Snapshot(url, refs, commit, head, prefix)

    async def bring_back(self, cwd: Path, name: str, attempt: int, changes: str) -> None:
        """Changes all the files, or none. Changes that are there already change nothing."""
        top, own_index, _ = await self._locate(cwd)
        git = self._git(top)
        await git.do(*_FETCH, "--", self._remote, f"{self._refs}/{name}/out-{attempt}")
        async with self._locks[top]:
            with _copy_of(own_index) as index:
                tree = await self._tree(top, index)
                merged, clashes = await _merge(git, tree, changes)
                if not clashes:
                    with anyio.CancelScope(shield=True):
                        await self._git(top, index).do("read-tree", "-m", "-u", tree, merged)
                    return
        branch = branch_name(self._run_id, name)
        await git.do("update-ref", f"refs/heads/{branch}", changes)
        raise ClashError(
            f"its changes to {some_of(clashes)} clash with others, so the folder is as it was; "
            f"they are the last commit of the branch {branch}"
        )

    async def clear(self, repository: Path, kept: Collection[str]) -> None:
        """Deletes the run's refs from the remote, apart from those of the calls that are `kept`."""
        git = self._git(repository.parent if repository.name == ".git" else repository)
        listed = await git.read("ls-remote", "--", self._remote, f"{self._refs}/*")
        refs = [ref for ref in listed.split()[1::2] if ref.split("/")[-2] not in kept]
        for start in range(0, len(refs), _REFS_AT_A_TIME):
            await git.do(*_PUSH, "--delete", "--", self._remote, *refs[start : start + _REFS_AT_A_TIME])

    async def _locate(self, cwd: Path) -> tuple[Path, Path, str]:
        asked = ("--show-toplevel", "--git-path", "index", "--show-prefix")
        found = await self._git(cwd).read("rev-parse", "--path-format=absolute", *asked)
        top, index, prefix = found.removesuffix("\n").split("\n", 2)
        return Path(top), Path(index), prefix


class WorkerFolders(_Folders):
    def __init__(self, conversation: Conversation, home: Path) -> None:
        super().__init__(conversation)
        self.home = home

    async def check_out(self, snapshot: Snapshot, top: Path) -> Callable[[int], Awaitable[str | None]]:
        """Makes `top` look as the caller's folder does, to `git status` too.

        Gives the function that sends an attempt's changes back, and names their commit if there are any.
        """
        objects = await self._fetch(snapshot) / "objects"
        git, index = self._git(top), top / ".git" / "theta-index"
        await git.do("init", "--quiet")
        (top / ".git" / "objects" / "info" / "alternates").write_text(f"{objects}\n")
        await self._git(top, index).do("read-tree", "-u", "--reset", snapshot.commit)
        before = await self._git(top, index).read_hash("write-tree")
        if snapshot.head:
            await git.do("reset", "--quiet", snapshot.head)

        async def send_back(attempt: int) -> str | None:
            tree = await self._tree(top, index)
            if tree == before:
                return None
            commit = await git.commit_tree(tree, "Changes of a remote call", snapshot.commit)
            await git.do(*_PUSH, "--", snapshot.url, f"+{commit}:{snapshot.refs}/out-{attempt}")
            return commit

        return send_back

    async def _fetch(self, snapshot: Snapshot) -> Path:
        """Each remote has a store of objects here, so that only the first call fetches the history."""
        commits = [snapshot.commit, snapshot.head or snapshot.commit]
        if not (re.fullmatch(r"refs/theta/[\w./-]+", snapshot.refs) and all(map(str.isalnum, commits))):
            raise TreeError("the call does not name its files as Theta does")
        store = self.home / hashlib.sha256(snapshot.url.encode()).hexdigest()[:16]
        async with self._locks[store]:
            if not store.exists():
                await self._git(self.home).do("init", "--quiet", "--bare", str(store))
            await self._git(store).do("--git-dir=.", *_FETCH, "--", snapshot.url, f"+{snapshot.refs}/in:refs/latest")
        return store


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


@contextmanager
def _copy_of(index: Path) -> Iterator[Path]:
    """A copy knows which files are unchanged, and which are tracked though they are ignored."""
    with TemporaryDirectory(prefix="theta-") as folder:
        if index.exists():
            shutil.copy2(index, folder + "/index")
        yield Path(folder, "index")
