"""Keeps credentials out of the commits that go to a worker and back. What a remote has already is not judged again."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import anyio

from theta_interp.diagnostics import listing
from theta_interp.secrets import Secrets, is_env_file

from ..worktrees.git import Change, Git, printable, quoted

_PATCH = ("--patch", "--text", "--unified=0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_CHUNK_BYTES, _MOST_NAMED = 4 << 20, 10


class Leak(NamedTuple):
    change: Change
    credentials: list[str]  # their names

    def __str__(self) -> str:
        name = f"`{printable(self.change.path)}`"
        return f"{name} ({listing(self.credentials)})" if self.credentials else name


def described(leaks: list[Leak]) -> str:
    return ", ".join(map(str, leaks[:_MOST_NAMED])) + (" and more" if leaks[_MOST_NAMED:] else "")


class LeakFilter:
    """Finds the credentials in the commits of one checkout and its trees."""

    def __init__(self, checkout: Path, is_strict: bool = True) -> None:
        """Unless it `is_strict`, only those of the environment count, and a made-up token in a test passes."""
        self._checkout, self._is_strict = checkout, is_strict
        self._secrets: Secrets | None = None
        self._scanning = anyio.CapacityLimiter(1)  # `Secrets` is not thread-safe
        self._heads: dict[str, str] = {}  # each commit that has been judged, and what is sent for it
        self._judging = anyio.Lock()
        self._published: set[str] = set()  # the hashes of files that have come from the remote

    def note_published(self, commits: Iterable[str] = (), files: Iterable[Change] = ()) -> None:
        """Exempts commits, and versions of files, that the remote has already."""
        self._heads.update((commit, commit) for commit in commits)
        self._published.update(change.new_object for change in files)

    async def clean_history(self, git: Git, head: str, folder: Path) -> str:
        """The commit to send for `head`. If unpushed commits hold a credential, one clean commit replaces them."""
        async with self._judging:
            if head not in self._heads:
                self._heads[head] = await self._clean_history(git, head, folder)
            return self._heads[head]

    async def clean_tree(self, git: Git, base: str | None, tree: str, folder: Path) -> tuple[str, list[Leak]]:
        """The tree, but with each file that has gained a credential as it is in `base`. `folder` has its files."""
        base = base or await git.read_hash("hash-object", "-t", "tree", "--stdin")
        with TemporaryDirectory(prefix="theta-") as scratch:
            patch = Path(scratch, "patch")
            options = ("-r", "--raw", "--diff-filter=d", *_PATCH, f"--output={patch}")
            await git.do("diff-tree", *options, base, tree)
            leaks = await anyio.to_thread.run_sync(self._leaks_in, patch, folder, limiter=self._scanning)
            if not leaks:
                return tree, []
            git = Git(git.run, git.folder, {**git.env, "GIT_INDEX_FILE": f"{scratch}/index"})
            await git.do("read-tree", "--no-sparse-checkout", tree)
            undoing = "".join(f"{each.old_mode} {each.old_object}\t{quoted(each.path)}\n" for each, _ in leaks)
            await git.do("update-index", "--index-info", stdin=undoing)
            return await git.read_hash("write-tree"), leaks

    async def _clean_history(self, git: Git, head: str, folder: Path) -> str:
        judged = [f"^{commit}" for commit, sent in self._heads.items() if commit == sent][-100:]
        unpublished = (head, *judged, "--not", "--remotes", "--")
        with TemporaryDirectory(prefix="theta-") as scratch:
            log = Path(scratch, "log")
            options = ("--root", "--diff-merges=first-parent", "--format=%w(0,1,1)%B", "--no-show-signature", *_PATCH)
            await git.do("log", *options, f"--output={log}", *unpublished)
            if not await anyio.to_thread.run_sync(self._has_leak, log, limiter=self._scanning):
                return head
        oldest = (await git.read("rev-list", "--first-parent", *unpublished)).split()[-1]
        base = await git.resolve(f"{oldest}^")
        tree, _ = await self.clean_tree(git, base, f"{head}^{{tree}}", folder)
        return await git.commit_tree(tree, "Commits that no remote has", *filter(None, [base]))

    def _has_leak(self, log: Path) -> bool:
        with log.open("rb") as lines:
            return bool(self._credentials_in(lines))

    def _leaks_in(self, patch: Path, folder: Path) -> list[Leak]:
        leaks = []
        with patch.open("rb") as lines:
            entries = [Change.of(line.decode().removesuffix("\n")) for line in takewhile(bytes.strip, lines)]
            for entry, changes in zip(entries, _by_file(lines), strict=True):
                if entry.new_object in self._published:
                    continue
                credentials = self._credentials_in(_with_lfs_content(changes, folder / entry.path))
                if credentials or (self._is_strict and is_env_file(Path(entry.path).name)):
                    leaks.append(Leak(entry, credentials))
        return leaks

    def _credentials_in(self, patch: Iterator[bytes]) -> list[str]:
        """The names of the credentials that a patch adds."""
        found: set[str] = set()
        chunk = bytearray()
        for line in patch:
            if line.startswith((b"-", b"@@")):
                continue
            chunk += line.removeprefix(b"+")
            if len(chunk) > _CHUNK_BYTES:
                found.update(self._names_in(chunk))
                chunk.clear()
        return sorted({*found, *self._names_in(chunk)})

    def _names_in(self, data: bytearray) -> list[str]:
        if not data:
            return []
        self._secrets = self._secrets or Secrets.of(self._checkout)
        names = self._secrets.names_in(data.decode("utf-8", "replace"))
        return names if self._is_strict else [name for name in names if name in os.environ]


def _by_file(patch: BinaryIO) -> Iterator[Iterator[bytes]]:
    """The lines of each file. One whose type has changed has the same heading twice."""
    heading = b""

    def heading_of(line: bytes) -> bytes:
        nonlocal heading
        heading = line if line.startswith(b"diff --git ") else heading
        return heading

    return (lines for _, lines in groupby(patch, heading_of))


def _with_lfs_content(patch: Iterator[bytes], file: Path) -> Iterator[bytes]:
    """A patch's lines, with the content of a file in LFS after its pointer."""
    for line in patch:
        yield line
        if line.startswith(b"+oid sha256:") and file.is_file():
            with suppress(OSError), file.open("rb") as content:
                yield from (b"+" + chunk for chunk in iter(lambda: content.read(_CHUNK_BYTES), b""))
