"""Where `--html` writes its page."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from theta_interp.source import reason_of

from .failure import CommandError

_START = b"<!doctype html>"


def check_place(path: Path) -> None:
    """A slip, such as `--html review.theta`, must not cost the person a file."""
    if not os.path.isdir(path.parent):
        raise CommandError(f"{path} cannot be written: there is no folder {path.parent}")
    if os.path.isfile(path) and path.suffix.lower() not in (".html", ".htm"):
        with path.open("rb") as file:
            if file.read(len(_START)).lower() not in (b"", _START):
                raise CommandError(f"--html would write over {path}, which is no page; name another, such as page.html")


def write(path: Path, page: str) -> None:
    try:  # it holds what journals hold, so it is as private
        with open(path, "w", encoding="utf-8", errors="replace", opener=partial(os.open, mode=0o600)) as file:
            file.write(page)
    except OSError as error:
        raise CommandError(f"{path} cannot be written: {reason_of(error)}") from None
