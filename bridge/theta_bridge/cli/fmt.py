"""Give files the standard layout.

A file with syntax errors is left untouched. The status is 1 if there is one, or if --check finds a file to change."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from io import FileIO
from pathlib import Path

from theta_interp.diagnostics import listing
from theta_interp.format import CannotFormat, format_source, saved_like
from theta_interp.limits import MAX_SOURCE_BYTES
from theta_interp.report import printable, render
from theta_interp.source import Source, read_from_disk, short_path
from theta_interp.syntax.parser import parse

from .files import SUFFIXES, theta_files
from .terminal import paint_for

_STDIN = Path("<stdin>")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="files and folders, or - for stdin and stdout")
    parser.add_argument("--check", action="store_true", help="list the files that would change, and write nothing")


def run(arguments: argparse.Namespace) -> int:
    paths = theta_files(Path(path) for path in arguments.paths if path != "-")
    if "-" in arguments.paths:
        paths.insert(0, _STDIN)
    status = 0
    for path in paths:
        try:
            status |= not _format(path, arguments.check)
        except BrokenPipeError:
            raise
        except (CannotFormat, OSError) as problem:
            reason = getattr(problem, "strerror", None) or problem
            label = paint_for(sys.stderr)("error", "error")
            print(f"{label}: cannot format {_name(path)}: {printable(str(reason))}", file=sys.stderr)
            status = 1
    return status


def _format(path: Path, check: bool) -> bool:
    """Returns whether all is well."""
    before = sys.stdin.buffer.read(MAX_SOURCE_BYTES + 1) if path is _STDIN else read_from_disk(path)
    if path is not _STDIN and path.suffix not in SUFFIXES:
        raise CannotFormat(f"its name does not end in {listing(SUFFIXES, 'or')}; give it on stdin, with `-`")
    after = _formatted(path, before)
    if after is None:
        return False
    if check:
        if after != before:
            print(_name(path))
        return after == before
    if path is _STDIN:
        sys.stdout.buffer.write(after)
    elif after != before:
        _rewrite(path, before, after)
        print(_name(path))
    return True


def _formatted(path: Path, data: bytes) -> bytes | None:
    """The formatted text. None if there are syntax errors, which have then been shown."""
    if len(data) > MAX_SOURCE_BYTES:
        raise CannotFormat(f"it is larger than {MAX_SOURCE_BYTES:,} bytes; split the file")
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CannotFormat(f"line {line} is not valid UTF-8; save the file as UTF-8") from None
    source = Source(path, text)
    formatted = format_source(source)
    if formatted is None:
        for diagnostic in sorted(parse(source).diagnostics, key=lambda found: found.span.start):
            print(render(diagnostic, Path.cwd(), paint_for(sys.stderr)), end="\n\n", file=sys.stderr)
        return None
    result = saved_like(text, formatted).encode("utf-8")
    if len(result) > MAX_SOURCE_BYTES:  # carriage returns count too
        raise CannotFormat(f"formatted, it would pass the limit of {MAX_SOURCE_BYTES:,} bytes; split the file")
    return result


def _rewrite(path: Path, before: bytes, after: bytes) -> None:
    """Writes in place, which keeps the owner, the permissions and links of both kinds.

    A copy lies beside the file meanwhile, and is left there only if the file could be neither written nor restored.
    """
    with path.open("r+b", buffering=0) as file:
        if file.readall() != before:
            raise CannotFormat("it changed while it was being formatted; try again")
        backup = _back_up(path, before)
        try:
            _overwrite(file, after)
        except BaseException:
            try:
                _overwrite(file, before)
            except OSError as problem:
                raise CannotFormat(f"{problem.strerror}; its text is safe in {backup}") from None
            backup.unlink()
            raise
    backup.unlink()


def _back_up(path: Path, data: bytes) -> Path:
    descriptor, name = tempfile.mkstemp(prefix=f"{path.name[:50]}.", suffix=".bak", dir=path.resolve().parent)
    try:
        with FileIO(descriptor, "wb") as file:
            _overwrite(file, data)
    except BaseException:
        os.unlink(name)
        raise
    return Path(name)


def _overwrite(file: FileIO, data: bytes) -> None:
    file.seek(0)
    while file.tell() < len(data):
        file.write(data[file.tell() :])
    file.truncate()
    os.fsync(file.fileno())


def _name(path: Path) -> str:
    return printable(short_path(path, Path.cwd()))
