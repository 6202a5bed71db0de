"""Turn-taking among lanes and processes. The system frees the lock of a process that dies."""

from __future__ import annotations

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakValueDictionary

import anyio

from theta_interp.locks import wait_for_lock

_queues: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()  # so that lanes are served in order


def lock_file(repository: Path, name: str) -> Path:
    return repository / "theta" / hashlib.sha256(name.encode()).hexdigest()[:16]


@asynccontextmanager
async def turn_at(repository: Path, name: str) -> AsyncIterator[None]:
    """`repository` is git's own folder, the one that all worktrees share."""
    path = lock_file(repository, name)
    async with _queues.setdefault(path, anyio.Lock()):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            await wait_for_lock(file.fileno())
            yield
