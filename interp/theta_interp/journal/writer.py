"""Appends to a journal, under the lock that marks its run as running. events.py declares what the lines hold."""

from __future__ import annotations

import fcntl
import json
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from ..host import InterruptionError
from ..source import Source, Span, reason_of

VERSION = 2
# ASCII escapes keep lone surrogates, which msgspec refuses.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=msgspec.to_builtins).encode


class JournalError(InterruptionError):
    """A journal cannot be found, read, written or resumed. The message is for the person."""


class JournalWriter:
    """Nothing is buffered, so a line that has been written survives the process."""

    def __init__(self, path: Path, *, is_new: bool = False) -> None:
        self.path = path
        self.failure: JournalError | None = None  # after one, the journal would have a gap, so nothing more is written
        self.has_outcomes = not is_new  # whether a resumed run would have anything to build on
        self._files: dict[Source, int] = {}
        try:
            flags = os.O_RDWR | os.O_APPEND
            if is_new:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                flags |= os.O_CREAT | os.O_EXCL
            self._file = os.open(path, flags, 0o600)
        except OSError as error:
            raise self._failed(error) from None
        try:
            _lock(self._file)
        except OSError as error:
            self.close()
            is_taken = isinstance(error, BlockingIOError)
            raise JournalError(f"run {path.stem} is running already") if is_taken else self._failed(error) from None

    def __enter__(self) -> JournalWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, event: str, /, **fields: object) -> None:
        if self.failure:
            raise self.failure
        line = _encode({"event": event, "time": round(time.time(), 4), **fields}).encode() + b"\n"
        try:
            while line:
                line = line[os.write(self._file, line) :]
        except OSError as error:
            raise self._failed(error) from None

    def note(self, event: str, /, **fields: object) -> None:
        """For a caller that cannot stop the run. A failure is raised by the next `write`."""
        with suppress(JournalError):
            self.write(event, **fields)

    def locate(self, span: Span) -> tuple[int, int]:
        """The file's number and the line. A file's text goes into the journal when it is first named."""
        source = span.source
        if source not in self._files:
            self._files[source] = len(self._files)
            self.note("source", file=self._files[source], path=str(source.path), text=source.text)
        return self._files[source], span.line

    def cut(self, size: int) -> None:
        """Removes a torn last line."""
        try:
            os.ftruncate(self._file, size)
        except OSError as error:
            raise self._failed(error) from None

    def close(self) -> None:
        os.close(self._file)

    def _failed(self, error: OSError) -> JournalError:
        self.failure = JournalError(f"the journal {self.path} cannot be written: {reason_of(error)}")
        return self.failure


def _lock(file: int) -> None:
    """Raises `BlockingIOError` if another writer has the file. `is_being_written` holds it shared, for a moment."""
    for _ in range(100):
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(file, fcntl.LOCK_UN)
        time.sleep(0.001)
    raise BlockingIOError


def is_being_written(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(file, fcntl.LOCK_UN)
    return False
