"""`--worktree`: each run works in a checkout of its own, of which only a patch stays."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

import anyio

from theta_interp.effects.trees import Worktree

from ..worktrees import TreeError
from ..worktrees.git import Git
from ..worktrees.lifecycle import Trees
from ..worktrees.local import run_locally
from ..worktrees.records import records_in
from . import EvalError
from .store import RunFolder, digest


def head_commit() -> str:
    try:
        commit = anyio.run(Git(run_locally, Path.cwd()).resolve, "HEAD")
    except TreeError as error:
        raise EvalError(f"--worktree needs git: {error}") from None
    if not commit:
        raise EvalError("--worktree needs a git repository with a commit, and this folder is in none")
    return commit


def ignored_paths() -> list[Path]:
    """What git ignores. A checkout gets its dependencies from there, and all else from its commit."""
    git = Git(run_locally, Path.cwd())
    try:
        listed = anyio.run(
            git.names, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", ":/"
        )
    except TreeError as error:
        raise EvalError(f"--worktree needs git: {error}") from None
    return [Path(os.path.abspath(name)) for name in listed]


class Checkouts:
    """The checkouts of an eval's runs. Any thread may call its methods, which raise `TreeError`."""

    def __init__(self, commit: str, warn: Callable[[str], None]) -> None:
        self._commit, self._warn = commit, warn
        self._lock = threading.Lock()  # the trees' own turn-taking is for the tasks of one event loop

    def open(self, run: RunFolder) -> Path:
        """A run that has begun gets its checkout back as it left it."""
        if not (run.journal() or run.result()):
            self.close(run)
        with self._lock:
            return anyio.run(self._open, _home(run), run.patch if run.result() else None)

    def close(self, run: RunFolder) -> None:
        if _home(run).exists():
            with self._lock:
                anyio.run(self._close, _home(run), run.patch)

    async def _open(self, home: Path, patch: Path | None) -> Path:
        trees = Trees(home, self._warn)
        if records := records_in(home):
            await trees.reopen(run_locally)
            await trees.prepare(run_locally, lambda root: True)
            return records[0].path
        tree = await trees.create(run_locally, Path.cwd(), Worktree(base=self._commit))
        if patch and patch.exists():  # it is judged again
            await Git(run_locally, Path(records_in(home)[0].root)).do("apply", "--whitespace=nowarn", str(patch))
        return Path(tree.path)

    async def _close(self, home: Path, patch: Path) -> None:
        trees, git = Trees(home, self._warn), Git(run_locally, Path.cwd())
        trees.load()
        for leftover in await trees.close(run_locally):
            if leftover.problem:
                self._warn(leftover.problem)
                return
            if patch.parent.exists():
                await git.do("diff-tree", "--binary", f"--output={patch}", self._commit, leftover.branch)
            await git.do("branch", "--quiet", "--delete", "--force", leftover.branch)
        shutil.rmtree(home)


def _home(run: RunFolder) -> Path:
    """The folder of a run's tree. Its name goes into that of a branch, so no other run may have it."""
    return run.path.with_name(f"eval-{digest(str(run.path))}")
