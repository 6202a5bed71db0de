"""Replaces a file in one step, so that neither a reader nor a crash ever meets half of it."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial


def write_whole(
    path: str | os.PathLike[str], content: bytes, *, is_private: bool = False, is_durable: bool = False
) -> None:
    """Writes a draft beside the file, and renames it. What `is_durable` also outlasts a loss of power."""
    folder = os.path.dirname(path) or "."
    draft = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if is_private else 0o666)) as file:
            file.write(content)
            if is_durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    if is_durable:
        with suppress(OSError):  # not every file system can sync a folder
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
