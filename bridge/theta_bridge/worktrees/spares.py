"""Copies of dependencies outlast their trees, since comparing one with its original is much quicker than copying."""

from __future__ import annotations

import itertools
import os
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio

from theta_interp.source import real_path

from .files import copy, inside, remove, remove_now
from .git import Runner, TreeError


class _Copied(NamedTuple):
    """When a folder was copied, by the file system's clock. No process can set a file's `ctime` back."""

    original: Path
    began: int
    ended: int


class Spares:
    def __init__(self, prefix: Path) -> None:
        """The names of the spare folders start with `prefix`."""
        self._prefix, self._numbers = prefix, itertools.count(1)
        self._idle: defaultdict[Path, list[tuple[Path, _Copied]]] = defaultdict(list)  # by original
        self._in_trees: dict[Path, _Copied] = {}

    async def copy(self, run: Runner, original: Path, path: Path) -> None:
        """Makes `path` an exact copy of a file or a folder. A kill leaves no half of one there."""
        original, began = real_path(original), self._now()
        draft = await self._refreshed(original)
        if not draft:
            await copy(run, original, draft := self._new_name())
        path.parent.mkdir(parents=True, exist_ok=True)
        await remove(path)
        draft.rename(path)
        self._in_trees[path] = _Copied(original, began, self._now())

    def take_from(self, root: Path, *, only: list[Path] | None = None) -> None:
        """Moves the copied folders out of a tree in which nothing runs any more."""
        for path in [each for each in self._in_trees if each.is_relative_to(root) and (only is None or each in only)]:
            copied = self._in_trees.pop(path)
            with suppress(TreeError, OSError):  # it then goes with the tree
                if inside(root, path).is_dir() and not path.is_symlink():
                    self._idle[copied.original].append((path.rename(self._new_name()), copied))

    async def clear(self) -> None:
        """Deletes the spares, also those that a killed process has left."""
        self._idle.clear()
        await remove(*self._prefix.parent.glob(f"{self._prefix.name}*"))

    async def _refreshed(self, original: Path) -> Path | None:
        if not self._idle[original]:
            return None
        spare, copied = self._idle[original].pop()
        try:
            await anyio.to_thread.run_sync(_refresh, str(spare), str(original), copied)
        except (OSError, RecursionError):  # such as a folder that was made read-only
            await remove(spare)
            return None
        return spare

    def _new_name(self) -> Path:
        names = (Path(f"{self._prefix}{number}") for number in self._numbers)
        return next(name for name in names if not os.path.lexists(name))

    def _now(self) -> int:
        clock = Path(f"{self._prefix}clock")
        clock.touch()
        return clock.stat().st_ctime_ns


def _refresh(folder: str, original: str, copied: _Copied) -> None:
    """Undoes all that has been done to a copy, and takes over what has been done to its original."""
    missing = {entry.name: entry for entry in os.scandir(original)}
    for entry in list(os.scandir(folder)):
        model = missing.get(entry.name)
        if model and model.is_dir(follow_symlinks=False) and entry.is_dir(follow_symlinks=False):
            _refresh(entry.path, model.path, copied)
        elif not (model and _is_as_copied(entry, model, copied)):
            remove_now(Path(entry.path))
            continue
        del missing[entry.name]
    for name, model in missing.items():
        if model.is_dir(follow_symlinks=False):
            shutil.copytree(model.path, os.path.join(folder, name), symlinks=True)
        else:
            shutil.copy2(model.path, os.path.join(folder, name), follow_symlinks=False)
    if os.stat(folder).st_mode != os.stat(original).st_mode:
        shutil.copymode(original, folder)


def _is_as_copied(entry: os.DirEntry[str], model: os.DirEntry[str], copied: _Copied) -> bool:
    ours, theirs = entry.stat(follow_symlinks=False), model.stat(follow_symlinks=False)
    is_alike = (ours.st_mode, ours.st_size, ours.st_mtime_ns) == (theirs.st_mode, theirs.st_size, theirs.st_mtime_ns)
    return is_alike and ours.st_ctime_ns < copied.ended and theirs.st_ctime_ns < copied.began
