"""File locks between processes. Closing the file frees its lock, and so does the death of the process."""

from __future__ import annotations

import fcntl
import os

import anyio


def try_lock(file: int, *, is_shared: bool = False) -> bool:
    """Takes the lock of an open file or folder. False if another has it."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(file: int) -> bool:
    """Whether another has the exclusive lock. Asking holds the shared one for a moment."""
    if not try_lock(file, is_shared=True):
        return True
    fcntl.flock(file, fcntl.LOCK_UN)
    return False


async def wait_for_lock(file: int) -> None:
    """Takes the exclusive lock when it is free. The wait can be cancelled."""
    if not try_lock(file):
        copy = os.dup(file)  # the thread may outlive a cancelled wait
        await anyio.to_thread.run_sync(_wait, copy, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))


def _wait(file: int) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    finally:
        os.close(file)
