"""Finds the file that a tool's `path` means, by Pi's rules."""

from __future__ import annotations

import errno
import os
import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ..rpc import RequestError

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def resolve(argument: str, cwd: Path) -> Path:
    """The path as it is written. Links are not followed, so a file keeps the name by which the model knows it."""
    path = re.sub("[\ud800-\udfff]", "\ufffd", argument)  # as Node writes half of a surrogate pair
    if path == "~" or path.startswith("~/"):
        path = os.path.expanduser(path)
    elif path.startswith("file://"):
        path = unquote(urlsplit(path).path)
    if "\0" in path:
        raise RequestError("a path cannot hold NUL")
    return Path(os.path.normpath(cwd / path))


def resolve_existing(argument: str, cwd: Path) -> Path:
    """For a path that names nothing, this also tries plain spaces, and the ways in which macOS spells names."""
    spellings: list[str] = []
    for text in (argument, _ODD_SPACES.sub(" ", argument)):
        decomposed, narrow = unicodedata.normalize("NFD", text), re.sub(r"(?i) (?=[AP]M\.)", "\u202f", text)
        spellings += [text, narrow, decomposed, text.replace("'", "’"), decomposed.replace("'", "’")]
    paths = (resolve(spelling, cwd) for spelling in dict.fromkeys(spellings))
    return next(filter(os.path.lexists, paths), resolve(argument, cwd))


def in_nodes_words(error: OSError, action: str, path: Path | str) -> str:
    """Words a system's error as Node does, so that it reads like those of Pi's own tools."""
    number = error.errno or errno.EIO
    return f"{errno.errorcode[number]}: {os.strerror(number).lower()}, {action} '{path}'"
