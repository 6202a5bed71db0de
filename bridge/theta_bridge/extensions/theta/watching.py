"""Notices changes to thetas, libraries and settings."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import anyio

from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES

_ENDINGS = (*PROGRAM_SUFFIXES, *LIBRARY_SUFFIXES, "/settings.json")
_STEP_MS = 200  # how often the watcher's thread wakes, and how long it waits for an editor to finish
_CLOCK_SLACK_SECONDS = 0.02  # file times come from a coarser clock


async def watch(places: set[Path], since: float, changed: Callable[[], Awaitable[object]]) -> None:
    """Reports changes after the time `since`. Returns once one of the folders has come or gone.

    It watches folders, never files, because editors save by renaming.
    """
    import watchfiles

    logging.getLogger("watchfiles").setLevel(logging.ERROR)
    on_the_way = {str(folder) for place in places for folder in (place, *place.parents)}
    folders, stop = _nearest_folders(places), threading.Event()

    def matters(path: str) -> bool:
        return path.lower().endswith(_ENDINGS) or path in on_the_way

    def changes() -> Iterator[set[str]]:
        batches = watchfiles.watch(
            *folders,
            watch_filter=lambda _, path: matters(path),
            step=_STEP_MS,
            debounce=2 * _STEP_MS,
            rust_timeout=_STEP_MS,
            yield_on_timeout=True,
            stop_event=stop,
            recursive=False,
            ignore_permission_denied=True,
        )
        # The watcher is sure to be in place only once it has yielded. File times show what happened before.
        if next(batches, None) or any(_has_changed(folder, since, matters) for folder in folders):
            yield set()
        yield from ({path for _, path in batch} for batch in batches if batch)

    pending = changes()
    try:
        while True:
            paths = await anyio.to_thread.run_sync(lambda: next(pending, on_the_way), abandon_on_cancel=True)
            await changed()
            if paths & on_the_way or folders != _nearest_folders(places):
                return
    except FileNotFoundError:  # a folder went just as its watch began
        await changed()
    finally:
        stop.set()


def _has_changed(folder: Path, since: float, matters: Callable[[str], bool]) -> bool:
    try:
        paths = [folder, *(path for path in folder.iterdir() if matters(str(path)))]
        return any(path.lstat().st_ctime > since - _CLOCK_SLACK_SECONDS for path in paths)
    except OSError:
        return False


def _nearest_folders(places: set[Path]) -> set[Path]:
    return {next(filter(os.path.isdir, (place, *place.parents))) for place in places}
