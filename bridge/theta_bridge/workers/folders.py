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

from theta_interp.diagnostics import listing
from theta_interp.effects.tools import Output

from ..pi import Pi, PiError
from ..pi.gate import Command
from .protocol import Snapshot

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_AUTHOR = ("-c", "user.name=Theta", "-c", "user.email=theta@localhost")
_MOST_AT_ONCE, _REFS_AT_A_TIME = 8, 500


class GitError(Exception):
    """The message is for the person."""


class ClashError(Exception):
    """The same."""


class _Git:
    def __init__(self, pi: Pi) -> None:
        self._pi = pi
        self._turns = anyio.Semaphore(_MOST_AT_ONCE)
        self._locks: defaultdict[Path, anyio.Lock] = defaultdict(anyio.Lock)

    async def _try(self, cwd: Path, *words: str, index: Path | None = None) -> Output:
        env = {"GIT_TERMINAL_PROMPT": "0"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
        try:
            async with self._turns:
                command = Command(["git", *words], cwd, env=env)
                return await self._pi.gate.output(command, self._pi.conversation, is_read=False)
        except PiError as error:
            raise GitError(f"git cannot be run: {error}") from None

    async def _git(self, cwd: Path, *words: str, index: Path | None = None) -> str:
        output = await self._try(cwd, *words, index=index)
        if output.code:
            raise GitError(f"git has failed: {' '.join(without_credentials(output.stderr).split())[:500]}")
        return output.stdout.removesuffix("\n")

    async def _tree(self, top: Path, index: Path) -> str:
        """All that the folder holds, apart from what git ignores."""
        await self._git(top, "add", "--all", index=index)
        return await self._git(top, "write-tree", index=index)

    async def _commit(self, top: Path, tree: str, parent: str | None, message: str) -> str:
        parents = ["-p", parent] if parent else []
        return await self._git(top, *_AUTHOR, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)


class CallerFolders(_Git):
    def __init__(self, pi: Pi, remote: str, run_id: str) -> None:
        """`remote` is a name or a URL."""
        super().__init__(pi)
        self._remote, self._refs = remote, f"refs/theta/{run_id}"

    async def repository(self, cwd: Path) -> Path | None:
        """The git folder that all the worktrees of `cwd` share."""
        output = await self._try(cwd, "rev-parse", "--path-format=absolute", "--git-common-dir")
        return None if output.code else Path(output.stdout.removesuffix("\n"))

    async def send(self, cwd: Path, name: str) -> Snapshot:
        top, own_index, prefix = await self._locate(cwd)
        head = (await self._try(top, "rev-parse", "--quiet", "--verify", "HEAD")).stdout.strip() or None
        async with self._locks[top]:
            with _copy_of(own_index) as index:
                tree = await self._tree(top, index)
        commit = await self._commit(top, tree, head, "Uncommitted changes")
        refs = f"{self._refs}/{name}"
        await self._git(top, *_PUSH, "--", self._remote, f"+{commit}:{refs}/in")
        url = await self._git(top, "ls-remote", "--get-url", "--", self._remote)
        url = without_credentials(url) if ":" in url else os.path.normpath(top / os.path.expanduser(url))
        return Snapshot(url, refs, commit, head, prefix)

    async def bring_back(self, cwd: Path, name: str, attempt: int, changes: str) -> None:
        """Changes all the files, or none. Changes that are there already change nothing."""
        top, own_index, _ = await self._locate(cwd)
        await self._git(top, *_FETCH, "--", self._remote, f"{self._refs}/{name}/out-{attempt}")
        async with self._locks[top]:
            with _copy_of(own_index) as index:
                tree = await self._tree(top, index)
                merged, clashes = await self._merge(top, tree, changes)
                if not clashes:
                    with anyio.CancelScope(shield=True):
                        await self._git(top, "read-tree", "-m", "-u", tree, merged, index=index)
                    return
        branch = f"theta/{self._refs.rpartition('/')[2]}-{name}"
        await self._git(top, "update-ref", f"refs/heads/{branch}", changes)
        raise ClashError(
            f"its changes to {listing(clashes[:10])} clash with others, so the folder is as it was; "
            f"they are the last commit of the branch {branch}"
        )

    async def clear(self, repository: Path, kept: Collection[str]) -> None:
        """Deletes the run's refs from the remote, apart from those of the calls that are `kept`."""
        cwd = repository.parent if repository.name == ".git" else repository
        listed = await self._git(cwd, "ls-remote", "--", self._remote, f"{self._refs}/*")
        refs = [ref for ref in listed.split()[1::2] if ref.split("/")[-2] not in kept]
        for start in range(0, len(refs), _REFS_AT_A_TIME):
            await self._git(cwd, *_PUSH, "--delete", "--", self._remote, *refs[start : start + _REFS_AT_A_TIME])

    async def _locate(self, cwd: Path) -> tuple[Path, Path, str]:
        asked = ("--show-toplevel", "--git-path", "index", "--show-prefix")
        top, index, prefix = (await self._git(cwd, "rev-parse", "--path-format=absolute", *asked)).split("\n", 2)
        return Path(top), Path(index), prefix

    async def _merge(self, top: Path, tree: str, changes: str) -> tuple[str, list[str]]:
        """The merged tree, and the files that stand in its way."""
        ours = await self._commit(top, tree, f"{changes}^", "Changes since the call was sent")
        output = await self._try(top, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, changes)
        if not output.stdout:
            raise GitError(f"git cannot merge, for which it must be 2.38 or later: {output.stderr[:200]}")
        merged, *clashes = output.stdout.rstrip("\0").split("\0")
        if output.code:
            return merged, clashes or ["a folder"]
        added = await self._git(top, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", tree, merged)
        return merged, [name for name in added.split("\0") if os.path.isfile(top / name)]  # ignored here, not there


class WorkerFolders(_Git):
    def __init__(self, pi: Pi, home: Path) -> None:
        super().__init__(pi)
        self.home = home

    async def check_out(self, snapshot: Snapshot, top: Path) -> Callable[[int], Awaitable[str | None]]:
        """Makes `top` look as the caller's folder does, to `git status` too.

        Gives the function that sends an attempt's changes back, and names their commit if there are any.
        """
        objects = await self._fetch(snapshot) / "objects"
        await self._git(top, "init", "--quiet")
        (top / ".git" / "objects" / "info" / "alternates").write_text(f"{objects}\n")
        index = top / ".git" / "theta-index"
        await self._git(top, "read-tree", "-u", "--reset", snapshot.commit, index=index)
        before = await self._git(top, "write-tree", index=index)
        if snapshot.head:
            await self._git(top, "reset", "--quiet", snapshot.head)

        async def send_back(attempt: int) -> str | None:
            tree = await self._tree(top, index)
            if tree == before:
                return None
            commit = await self._commit(top, tree, snapshot.commit, "Changes of a remote call")
            await self._git(top, *_PUSH, "--", snapshot.url, f"+{commit}:{snapshot.refs}/out-{attempt}")
            return commit

        return send_back

    async def _fetch(self, snapshot: Snapshot) -> Path:
        """Each remote has a store of objects here, so that only the first call fetches the history."""
        commits = [snapshot.commit, snapshot.head or snapshot.commit]
        if not (re.fullmatch(r"refs/theta/[\w./-]+", snapshot.refs) and all(map(str.isalnum, commits))):
            raise GitError("the call does not name its files as Theta does")
        store = self.home / hashlib.sha256(snapshot.url.encode()).hexdigest()[:16]
        async with self._locks[store]:
            if not store.exists():
                await self._git(self.home, "init", "--quiet", "--bare", str(store))
            await self._git(store, "--git-dir=.", *_FETCH, "--", snapshot.url, f"+{snapshot.refs}/in:refs/latest")
        return store


def without_credentials(text: str) -> str:
    """Takes them out of each URL. The user's name stays where it is ssh's, and cannot be a token."""
    text = re.sub(r"\b(ssh://[^/:@\s]*):[^/\s]*@", r"\1@", text)
    return re.sub(r"\b((?:http|ftp)s?://)[^/\s]*@", r"\1", text)


@contextmanager
def _copy_of(index: Path) -> Iterator[Path]:
    """A copy knows which files are unchanged, and which are tracked though they are ignored."""
    with TemporaryDirectory(prefix="theta-") as folder:
        if index.exists():
            shutil.copy2(index, folder + "/index")
        yield Path(folder, "index")
