"""Notices changes to thetas, libraries and settings."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES

_ENDINGS = (*PROGRAM_SUFFIXES, *LIBRARY_SUFFIXES, "/settings.json")
_STEP_MS = 200  # how often the watcher's thread wakes, and how long it waits for an editor to finish


async def watch(places: set[Path], changed: Callable[[], Awaitable[object]]) -> None:
    """Watches folders, never files, as editors save by renaming. Returns once one of the folders comes or goes."""
    import watchfiles

    logging.getLogger("watchfiles").setLevel(logging.ERROR)
    on_the_way = {str(folder) for place in places for folder in (place, *place.parents)}
    folders, stop = _nearest_folders(places), threading.Event()
    batches = watchfiles.watch(
        *folders,
        watch_filter=lambda _, path: path.lower().endswith(_ENDINGS) or path in on_the_way,
        step=_STEP_MS,
        debounce=2 * _STEP_MS,
        rust_timeout=0,
        stop_event=stop,
        recursive=False,
        ignore_permission_denied=True,
    )
    try:
        while True:
            batch = await anyio.to_thread.run_sync(lambda: next(batches, ()), abandon_on_cancel=True)
            await changed()
            if any(path in on_the_way for _, path in batch) or folders != _nearest_folders(places):
                return
    finally:
        stop.set()


def _nearest_folders(places: set[Path]) -> set[Path]:
    return {next(filter(os.path.isdir, (place, *place.parents))) for place in places}
