"""The rules for a Theta file's name, which is also its command."""

from __future__ import annotations

import re
from pathlib import Path

from . import codes
from .diagnostics import Diagnostic
from .source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES, Source, Span

_COMMAND_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")


def check_file_name(path: Path) -> Diagnostic | None:
    """What is wrong with the name of a file whose extension is Theta's, in whatever case."""
    if path.suffix not in PROGRAM_SUFFIXES + LIBRARY_SUFFIXES:
        return Diagnostic.of(codes.NON_CANONICAL_EXTENSION, Span(Source(path)), suffix=path.suffix.lower())
    if path.suffix in PROGRAM_SUFFIXES and not _COMMAND_NAME.fullmatch(path.stem):
        return Diagnostic.of(codes.INVALID_SLASH_NAME, Span(Source(path)), name=path.stem)
    return None
