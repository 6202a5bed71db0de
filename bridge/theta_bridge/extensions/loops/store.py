"""A session's state file. A change is locked, whole or not at all, and keeps the text before it as `.prev`."""

from __future__ import annotations

import json
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from copy import deepcopy
from glob import escape
from pathlib import Path
from uuid import uuid4

import anyio

from ...pi import PiError
from . import records
from .records import NewerFormatError, State
from .times import DAY, SECOND, now

_LOCK_TRIES, _LOCK_PAUSE_SECONDS = 100, 0.05
_UNSIGNED_LOCK_SECONDS = 2  # its maker died before writing its pid
_ABANDONED_AFTER = 14 * DAY


class StoreError(PiError):
    pass


class Store:
    def __init__(self, path: Path, warn: Callable[[str], object], next_id: int = 1) -> None:
        self.path = path
        self.state = State(next_id)  # as it was last read or saved; `changing` gives a copy to change
        self._warn = warn
        self._seen: object = None
        self._turn = anyio.Lock()

    async def refresh(self) -> bool:
        """Takes in what another process has written, and tells whether there was any."""
        with self._explained():
            if self._stamp() == self._seen:
                return False
        async with self.changing():
            return True

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[State]:
        with self._explained():
            async with self._turn, self._locked():
                old = self._load()
                state = deepcopy(self.state)
                yield state
                if state != self.state:
                    if old is not None:
                        _write(self._beside("prev"), old)
                    _write(self.path, json.dumps(records.to_json(state), indent=2).encode() + b"\n")
                    self.state, self._seen = state, self._stamp()

    async def remove_if_empty(self) -> bool:
        with self._explained():
            if self._stamp() is None:
                return False
            async with self._turn, self._locked():
                self._load()
                if self.state.loops or self.state.last_wakes:
                    return False
                self._beside("prev").unlink(missing_ok=True)
                self.path.unlink(missing_ok=True)
                return True

    def _load(self) -> bytes | None:
        stamp = self._stamp()
        text, state = None, State()
        if stamp:
            try:
                state = _parse(text := self.path.read_bytes())
            except (ValueError, RecursionError) as damage:
                state = _parse(text := self._restore(damage))
                stamp = self._stamp()
        state.next_id = max(state.next_id, self.state.next_id)
        self.state, self._seen = state, stamp
        return text

    def _restore(self, damage: Exception) -> bytes:
        try:
            _parse(text := self._beside("prev").read_bytes())
        except (OSError, ValueError, RecursionError):
            raise StoreError(
                f"The loop file {self.path} is corrupt ({damage}), and there is no good .prev to restore. "
                "It was left as it is. Mend it or delete it."
            ) from None
        # A copy, so that no moment is without a file.
        _write(kept := self._beside(f"corrupt-{now()}-{os.getpid()}"), self.path.read_bytes())
        _write(self.path, text)
        self._warn(f"The loop file was corrupt ({damage}). Its previous state is restored; the bad one is {kept}.")
        return text

    def _stamp(self) -> object:
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise StoreError(f"Cannot use {self.path}: {cause}. Check the folder's permissions and space.") from None
        except NewerFormatError as error:
            raise StoreError(f"Cannot use {self.path}: {error}. Update the package.") from None

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        lock = self._beside("lock")
        lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for _ in range(_LOCK_TRIES):
            with suppress(FileExistsError), open(lock, "x", opener=_private) as file:
                file.write(str(os.getpid()))
                break
            with suppress(FileNotFoundError):
                if _is_stale(lock):
                    lock.unlink()
                else:
                    await anyio.sleep(_LOCK_PAUSE_SECONDS)
        else:
            raise StoreError(f"Another process holds the lock {lock}. Try again, or delete it if no other Pi runs.")
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def _parse(text: bytes) -> State:
    return records.from_json(json.loads(text))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _is_stale(lock: Path) -> bool:
    try:
        pid = int(lock.read_bytes())
        os.kill(pid, 0)
    except (ValueError, OverflowError):
        return time.time() - lock.stat().st_mtime > _UNSIGNED_LOCK_SECONDS
    except (ProcessLookupError, PermissionError) as error:
        return isinstance(error, ProcessLookupError)
    return pid == os.getpid()


def _write(path: Path, text: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.getpid()}.{uuid4()}.tmp")
    try:
        with open(draft, "xb", opener=_private) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # not every file system can sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_abandoned(own: Path) -> None:
    """Removes other sessions' files that have long been untouched, and whose loops have all expired."""
    for path in own.parent.glob("loops-*.json"):
        with suppress(OSError, ValueError, RecursionError, NewerFormatError):
            if path == own or now() - path.stat().st_mtime * SECOND < _ABANDONED_AFTER:
                continue
            if all(loop.expires_at <= now() for loop in _parse(path.read_bytes()).loops.values()):
                for each in [*path.parent.glob(f"{escape(path.name)}.*"), path]:
                    each.unlink()
