"""A session's state file. A change is locked, whole or not at all, and keeps the text before it as `.prev`."""

from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from copy import deepcopy
from glob import escape
from pathlib import Path

import anyio

from theta_bridge.pi import PiError
from theta_interp.locks import try_lock

from ...atomic import write_whole
from . import records
from .records import NewerFormatError, State
from .times import DAY, SECOND, now

_LOCK_TRIES, _LOCK_PAUSE_SECONDS = 100, 0.05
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
        self._claim = ExitStack()

    def claim(self) -> bool:
        """Tries to become the one process that runs these loops, until `close`."""
        with self._explained(), suppress(BlockingIOError):
            self._claim.enter_context(_flock(self._beside("owner")))
            return True
        return False

    def close(self) -> None:
        self._claim.close()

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
                text = self.path.read_bytes()
                state = _parse(text)
            except (ValueError, RecursionError) as damage:
                text = self._restore(damage)
                state = _parse(text)
                stamp = self._stamp()
        state.next_id = max(state.next_id, self.state.next_id)
        self.state, self._seen = state, stamp
        return text

    def _restore(self, damage: Exception) -> bytes:
        try:
            text = self._beside("prev").read_bytes()
            _parse(text)
        except (OSError, ValueError, RecursionError):
            raise StoreError(
                f"The loop file {self.path} is corrupt ({damage}), and there is no good .prev to restore. "
                "It was left as it is. Mend it or delete it."
            ) from None
        kept = self._beside(f"corrupt-{now()}-{os.getpid()}")
        _write(kept, self.path.read_bytes())  # a copy, so that no moment is without a file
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
        with ExitStack() as held:
            for _ in range(_LOCK_TRIES):
                try:
                    held.enter_context(_flock(lock))
                    break
                except BlockingIOError:
                    await anyio.sleep(_LOCK_PAUSE_SECONDS)
            else:
                raise StoreError(f"Another process holds the lock {lock}. Try again, or close the other Pi.")
            yield


def _parse(text: bytes) -> State:
    return records.from_json(json.loads(text))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def _flock(path: Path) -> Iterator[None]:
    """Holds a lock, whose file is there only meanwhile. Raises `BlockingIOError` if it is taken."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    while True:
        with open(path, "ab", opener=_private) as file:
            if not try_lock(file.fileno()):
                raise BlockingIOError
            if os.fstat(file.fileno()).st_nlink == 0:  # the last process to hold it removed it after we had opened it
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


def _write(path: Path, text: bytes) -> None:
    write_whole(path, text, is_private=True, is_durable=True)


def remove_abandoned(own: Path) -> None:
    """Removes other sessions' files that have long been untouched, and whose loops have all expired."""
    for path in own.parent.glob("loops-*.json"):
        with suppress(OSError, ValueError, RecursionError, NewerFormatError):
            if path == own or now() - path.stat().st_mtime * SECOND < _ABANDONED_AFTER:
                continue
            if all(loop.expires_at <= now() for loop in _parse(path.read_bytes()).loops.values()):
                for each in [*path.parent.glob(f"{escape(path.name)}.*"), path]:
                    each.unlink()
