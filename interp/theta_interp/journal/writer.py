"""Appends to a journal, under the lock that marks its run as running. events.py declares what the lines hold."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Concatenate, ParamSpec, cast

import msgspec

from ..host import InterruptionError
from ..locks import is_locked, try_lock
from ..secrets import Secrets
from ..sightings import Watch
from ..source import Source, Span, reason_of
from .events import Event, SourceText

_P = ParamSpec("_P")
VERSION = 3
_NEAREST_FOLDERS = 40  # whose `.env` files are read at the start of each run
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

    def write(self, event: Callable[Concatenate[float, _P], Event], /, *_: _P.args, **fields: _P.kwargs) -> None:
        """Writes a line that has just these fields of an event, all given by name, and the time."""
        tag = cast(type[Event], event).__struct_config__.tag
        self.copy({"event": tag, "time": round(time.time(), 4), **fields})

    def note(self, event: Callable[Concatenate[float, _P], Event], /, *_: _P.args, **fields: _P.kwargs) -> None:
        """Writes a line for a caller that cannot stop the run. A failure is raised by the next `write`."""
        with suppress(JournalError):
            self.write(event, *_, **fields)

    def copy(self, fields: Mapping[str, object]) -> None:
        """Writes a line as it is, such as one from another journal."""
        if self.failure:
            raise self.failure
        line = _encode(fields).encode() + b"\n"
        try:
            self._watch.see(line, self._file)
            while line:
                line = line[os.write(self._file, line) :]
        except OSError as error:
            raise self._failed(error) from None

    @cached_property
    def _watch(self) -> Watch:
        return Watch(self.path, Secrets.in_force(Path(), most_folders=_NEAREST_FOLDERS).names())

    def locate(self, span: Span) -> tuple[int, int]:
        """The file's number and the line. A file's text goes into the journal when it is first named."""
        source = span.source
        if source not in self._files:
            self._files[source] = len(self._files)
            self.note(SourceText, file=self._files[source], path=str(source.path), text=source.text)
        return self._files[source], span.line

    def cut(self, size: int) -> None:
        """Removes a torn last line."""
        try:
            os.ftruncate(self._file, size)
        except OSError as error:
            raise self._failed(error) from None

    def fileno(self) -> int:
        return self._file

    def close(self) -> None:
        os.close(self._file)

    def _failed(self, error: OSError) -> JournalError:
        self.failure = JournalError(f"the journal {self.path} cannot be written: {reason_of(error)}")
        return self.failure


def _lock(file: int) -> None:
    """Raises `BlockingIOError` if another writer has the file. A reader holds it too, for a moment."""
    for _ in range(100):
        if try_lock(file):
            return
        if is_locked(file):
            break
        time.sleep(0.001)
    raise BlockingIOError
