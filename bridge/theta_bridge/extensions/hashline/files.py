"""Finding the file that a path argument means, as Pi does, and naming it in a result."""

from __future__ import annotations

import errno
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

from theta_bridge.pi import PiError

from .labels import Snapshot, well_formed

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def resolve(argument: str, cwd: Path) -> Path:
    """Links are not followed, so a file keeps the name by which the model knows it."""
    path = _ODD_SPACES.sub(" ", well_formed(argument)).removeprefix("@")
    if path == "~" or path.startswith("~/"):
        path = os.path.expanduser(path)
    elif path.startswith("file://"):
        path = unquote(urlsplit(path).path)
    return Path(os.path.normpath(cwd / path))


def resolve_to_read(argument: str, cwd: Path) -> Path:
    """For a missing file, this also tries the ways in which macOS spells the names of screenshots."""
    path = str(resolve(argument, cwd))
    decomposed = unicodedata.normalize("NFD", path)
    narrow = re.sub(r"(?i) (?=[AP]M\.)", "\u202f", path)
    spellings = (path, narrow, decomposed, path.replace("'", "’"), decomposed.replace("'", "’"))
    return Path(next(filter(os.path.exists, spellings), path))


def is_editable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.W_OK)


def name_of(path: Path, cwd: Path) -> str:
    name = str(path.relative_to(cwd) if path.is_relative_to(cwd) else path)
    if "\n" in name or "\r" in name:
        raise PiError(f"Cannot use hashline tools on {name!r}: the path holds a line break.")
    return f"./{name}" if name == "~" or name.startswith("~/") else name


def decode(data: bytes, name: str) -> Snapshot:
    try:
        return Snapshot.of(data)
    except UnicodeDecodeError:
        raise PiError(f"Cannot use hashline tools on {name}: the file is not valid UTF-8.") from None


@contextmanager
def system_errors(action: str, path: Path) -> Iterator[None]:
    """Words the system's errors as Node does, so that they read like those of Pi's own tools."""
    try:
        yield
    except OSError as error:
        number = error.errno or errno.EIO
        raise PiError(f"{errno.errorcode[number]}: {os.strerror(number).lower()}, {action} '{path}'") from None
