"""Source files, places in them, and where their bytes come from."""

from __future__ import annotations

import os
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Protocol

from .limits import MAX_SOURCE_BYTES

# The second of each pair is pi-loom's name for the same kind of file.
PROGRAM_SUFFIXES = (".theta", ".loom")
LIBRARY_SUFFIXES = (".thetalib", ".warp")


class Source:
    """The text of one file, with every line ending turned into a line feed."""

    def __init__(self, path: Path, text: str = "") -> None:
        self.path = path
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both counted from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def span(self, place: Extent) -> Span:
        return Span(self, place.start, place.end)


class Extent(Protocol):
    """Anything that covers a stretch of text: a token, a node or a span."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one takes twice as long to make
class Span:
    source: Source
    start: int = 0
    end: int = 0

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    def describe(self, base: Path | None = None) -> str:
        """`file:line:column`, the form that terminals and editors turn into a link."""
        line, column = self.source.position(self.start)
        return f"{short_path(self.source.path, base)}:{line}:{column}"


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `Path.resolve`, this does not raise on a loop of links


def reason_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def short_path(path: Path, base: Path | None) -> str:
    """The path as seen from `base` when it lies below it, and whole otherwise."""
    return (path.relative_to(base) if base and path.is_relative_to(base) else path).as_posix()


class SourceProvider(Protocol):
    """Gives a file's bytes or raises `OSError`. An editor lays its unsaved buffers over the disk with one."""

    def __call__(self, path: Path, /) -> bytes: ...


def read_from_disk(path: Path) -> bytes:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise OSError("it is not a regular file")
    with path.open("rb") as file:
        return file.read(MAX_SOURCE_BYTES + 1)
