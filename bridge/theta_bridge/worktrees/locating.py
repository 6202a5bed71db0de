"""Finds the repository, the target and the base of a new tree."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import anyio

from theta_interp.effects.trees import Worktree
from theta_interp.source import real_path

from .clones import receive
from .dependencies import is_installed
from .git import Git, Runner, TreeError, some_of, text_of
from .queue import NO_IDENTITY
from .records import Record, record_at

_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as git sets them for a hook


class Start(NamedTuple):
    """As the fields of a record."""

    checkout: Path
    origin: Path
    repository: Path
    subfolder: str
    target: str
    base: str
    installed_for: str


class Locator:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        """`folder` is the run's."""
        self._trees, self._warn = folder.parent, warn
        self._targets: dict[Path, str] = {}  # by checkout: the branch that it was on at the run's first tree
        self._heads: dict[Path, str] = {}  # and the commit
        self._inspected: set[Path] = set()
        self._making_target = anyio.Lock()

    def remember(self, records: Iterable[Record]) -> None:
        for record in records:
            self._heads.setdefault(Path(record.origin), record.installed_for)
            if not record.is_target_named and not record.is_nested:
                self._targets.setdefault(Path(record.checkout), record.target)

    async def locate(self, run: Runner, cwd: Path, request: Worktree) -> Start:
        outer = record_at(self._trees, real_path(cwd))
        here = Git(run, cwd, access=outer.access() if outer else None)
        checkout, repository, subfolder, head, ref = await _where(here)
        if outer and checkout != Path(outer.root):
            raise TreeError(f"{checkout} is a repository within a tree, and cannot have trees of its own")
        git = outer.git(run) if outer else Git(run, checkout)
        home = outer.home(run) if outer else git
        persons_head = (await home.resolve("HEAD") or "") if outer else head
        self._heads.setdefault(home.folder, persons_head)
        base = request.base and await _resolve_base(git, home, request.base)
        if outer and base:
            await receive(home, git, base, outer)
        if request.target is not None:
            target, git = await self._named_target(home, request.target, base or persons_head), home
        else:
            target = ref if outer else self._targets.setdefault(checkout, ref)
            base = base or (head if target == ref else None)
        base = base or await git.resolve(target)
        if not base:
            raise TreeError(f"{target}, where this run's work lands, is gone from {git.folder}")
        await self._inspect(git)
        if not outer:
            return Start(checkout, checkout, repository, subfolder, target, base, self._heads[home.folder])
        await receive(home, git, base, outer)
        origin = Path(outer.origin)
        return Start(
            origin if git is home else checkout,
            origin,
            Path(outer.repository),
            subfolder,
            target,
            base,
            self._heads[home.folder],
        )

    async def _named_target(self, home: Git, name: str, base: str) -> str:
        """Makes the branch if need be."""
        ref = f"refs/heads/{name.removeprefix('refs/heads/')}"
        if name == "HEAD" or name.startswith("-") or (await home.attempt("check-ref-format", ref)).code:
            raise TreeError(f"`target` must be the name of a branch, and git does not allow `{name}` as one")
        async with self._making_target:
            await make_branch(home, ref, base)
        return ref

    async def _inspect(self, git: Git) -> None:
        """Tells the person what will surprise them, before any work is paid for."""
        if git.folder in self._inspected:
            return
        self._inspected.add(git.folder)
        changed = (await git.status()).changed
        folders = {str(folder) for name in changed for folder in Path(name).parents}
        copied = tuple(f"{folder}/" for folder in folders if is_installed(git.folder / folder))
        if changed := [name for name in changed if not name.startswith(copied)]:
            self._warn(f"a worktree starts from a commit, so it lacks the uncommitted changes to {some_of(changed)}")
        if not await git.has_identity():
            self._warn(f"`merge` will fail: {NO_IDENTITY}")


async def make_branch(home: Git, ref: str, base: str) -> None:
    """Makes a branch that is not there: from a remote's of that name, as `git switch` does, or else from `base`."""
    if await home.resolve(ref):
        return
    name = ref.removeprefix("refs/heads/")
    remotes = await home.lines("for-each-ref", "--format=%(refname)", f"refs/remotes/*/{name}")
    remotes.sort(key=lambda remote: not remote.startswith("refs/remotes/origin/"))
    await home.do("branch", "--no-track", name, remotes[0] if remotes else base)


async def _resolve_base(git: Git, home: Git, name: str) -> str:
    base = await git.resolve(name) or await home.resolve(name)
    if not base:
        raise TreeError(f"`{name}` names no commit in {git.folder}")
    return base


async def _where(git: Git) -> tuple[Path, Path, str, str, str]:
    """The top of the checkout, git's folder, the subfolder, the commit, and the full name of the branch or "HEAD"."""
    if name := next((name for name in _REDIRECTIONS if os.environ.get(name)), None):
        raise TreeError(f"{name} is set, so git would not keep the trees apart; unset it")
    places = ("--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix", "HEAD")
    done = await git.attempt("rev-parse", *places, "--symbolic-full-name", "HEAD", is_shown=False)
    if done.code:
        found = await git.attempt("rev-parse", "--show-toplevel")
        if found.code:
            raise TreeError(f"a worktree needs a git repository, and {git.folder} is in none:\n{text_of(found)}")
        raise TreeError(f"the repository of {git.folder} has no commit yet; make one first")
    lines = done.stdout.removesuffix("\n").split("\n")
    if lines[0] == places[0]:
        raise TreeError("a worktree needs git 2.31 or later; update git")
    if len(lines) != 5 or not os.path.isdir(lines[0]):
        raise git.garbled()
    return Path(lines[0]), real_path(Path(lines[1])), lines[2], lines[3], lines[4]
