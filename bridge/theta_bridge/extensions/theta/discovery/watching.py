"""Notices changes to thetas, libraries and settings. It watches folders, because editors save by renaming."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio

from theta_bridge.pi import Pi
from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES

_ENDINGS = (*PROGRAM_SUFFIXES, *LIBRARY_SUFFIXES, "/settings.json")
_SETTLING_SECONDS = 0.15  # for an editor to finish saving
_CLOCK_SLACK_SECONDS = 0.02  # file times come from a coarser clock


class Watcher:
    def __init__(self, pi: Pi) -> None:
        self.searched: set[Path] = set()  # the folders that globs look into
        self._pi = pi
        self._folders: set[Path] = set()
        self._on_the_way: set[str] = set()
        self._has_changed = anyio.Event()

    async def follow(self, rescan: Callable[[], Awaitable[object]]) -> None:
        while True:
            await self._has_changed.wait()
            await anyio.sleep(_SETTLING_SECONDS)
            self._has_changed = anyio.Event()
            await rescan()

    async def aim(self, places: set[Path], read_at: float) -> None:
        """A place that does not exist yet is watched from above. `read_at` is when the places were last read."""
        self._on_the_way = {str(folder) for place in places for folder in (place, *place.parents)}
        folders = {next(filter(os.path.isdir, (place, *place.parents))) for place in places}
        new, self._folders = folders - self._folders, folders
        await self._pi.events.watch_folders(folders, self._notice)
        for folder in new:  # what happened before the watch began shows in the files' times
            with suppress(OSError):
                paths = [folder, *(path for path in folder.iterdir() if self._matters(path))]
                if any(path.lstat().st_ctime > read_at - _CLOCK_SLACK_SECONDS for path in paths):
                    self._has_changed.set()

    def _notice(self, path: Path) -> None:
        is_own_removal = path.name == path.parent.name
        if self._matters(path) or is_own_removal or (path.parent in self.searched and os.path.isdir(path)):
            self._has_changed.set()

    def _matters(self, path: Path) -> bool:
        return str(path).lower().endswith(_ENDINGS) or str(path) in self._on_the_way
