"""The files of a remote call that git ignores: which of them come back, and what they may replace."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from ..worktrees.git import Change, Git, as_input

MOST_MEGABYTES, MOST_FILES = 100, 20_000
_DISPOSABLE = re.compile(
    r"node_modules|bower_components|Pods|vendor|__pycache__|\..*cache|.+\.(?:pyc|egg-info|tsbuildinfo)"
    r"|\.(?:git|yarn|pnpm-store|bundle|gradle|terraform|tox|nox|turbo|hypothesis|coverage|DS_Store)"
)
_MARKS_OF_DISPOSABLE = ("CACHEDIR.TAG", "pyvenv.cfg")
_BUILD_FOLDERS = frozenset(("build", "_build", "dist", "out", "target", "obj", ".next", "coverage", "htmlcov"))


def is_disposable(path: Path) -> bool:
    """Whether a file or a folder is a dependency or a cache, which each machine makes for itself."""
    return bool(_DISPOSABLE.fullmatch(path.name)) or any(os.path.exists(path / mark) for mark in _MARKS_OF_DISPOSABLE)


async def ignored_files(git: Git, written: Sequence[str]) -> tuple[list[str], dict[str, int]]:
    """The ignored files that are among the `written` ones, and the size of each other one that is not disposable."""
    entries = await git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    ignored = {Path(entry) for entry in entries}
    named = {name for name in written if not ignored.isdisjoint([Path(name), *Path(name).parents])}
    sizes = await anyio.to_thread.run_sync(_sizes, git.folder, ignored)
    return sorted(named), {name: size for name, size in sizes.items() if name not in named}


def _sizes(top: Path, starts: Iterable[Path]) -> dict[str, int]:
    """The sizes of the files at and under `starts`. What cannot be read, such as a container's data, is left out."""
    sizes, pending = {}, [top / start for start in starts]
    while pending:
        path = pending.pop()
        with suppress(OSError):
            if path.is_symlink() or is_disposable(path) or not os.access(path, os.R_OK):
                continue
            if path.is_dir():
                pending += path.iterdir()
            elif path.is_file():
                sizes[os.path.relpath(path, top)] = path.stat().st_size
    return sizes


async def occupied(git: Git, changes: Sequence[Change]) -> list[str]:
    """The added files whose place holds something else, which git ignores and the call has therefore not seen.

    The output of an earlier build does not count, since a build here would replace it too.
    """
    deleted = {Path(change.path) for change in changes if change.kind == "D"}
    emptied = {folder for path in deleted for folder in path.parents}
    taken, to_compare = [], []
    for change in (change for change in changes if change.kind == "A"):
        path, here = Path(change.path), git.folder / change.path
        above = [git.folder / folder for folder in path.parents[:-1] if folder not in deleted]
        if any(folder.is_symlink() or folder.is_file() for folder in above):
            taken.append(change.path)
        elif here.is_file() and not here.is_symlink():
            if _BUILD_FOLDERS.isdisjoint(path.parts[:-1]):
                to_compare.append(change)
        elif os.path.lexists(here) and path not in emptied:
            taken.append(change.path)
    if to_compare:
        hashes = await git.lines("hash-object", "--stdin-paths", stdin=as_input(each.path for each in to_compare))
        taken += [each.path for each, found in zip(to_compare, hashes, strict=True) if found != each.new_object]
    return sorted(taken)
