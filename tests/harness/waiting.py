"""Waiting for something that another process does, or for its end."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import psutil

_T = TypeVar("_T")


def eventually(
    probe: Callable[[], _T | None], explain: Callable[[], str] = str, seconds: float = 90, pause: float = 0.02
) -> _T:
    """The first true value of `probe`, which is tried after each `pause`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s in vain\n{explain()}")
        time.sleep(pause)
    return value


def is_gone(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_tree(pid: int) -> None:
    """A process with all that it has started, at once, as in a power cut."""
    processes = [psutil.Process(pid)]
    for process in processes:  # a stopped process starts no more
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            processes += process.children()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: all(is_gone(each.pid) for each in processes))
