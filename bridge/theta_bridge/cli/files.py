"""Finds the Theta files that a command's arguments mean."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES

SUFFIXES = PROGRAM_SUFFIXES + LIBRARY_SUFFIXES


def theta_files(paths: Iterable[Path], any_case: bool = False, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """Each path that is not a folder, and the Theta files at any depth of each that is.

    Hidden folders are left out, but for `.pi`, and so are packages that others wrote.
    """
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        for folder, folders, names in os.walk(path):
            installed = ("node_modules", "npm", "git") if Path(folder).name == ".pi" else ("node_modules",)
            folders[:] = sorted(f for f in folders if f not in installed and (f == ".pi" or not f.startswith(".")))
            found += (Path(folder, n) for n in sorted(names) if (n.lower() if any_case else n).endswith(suffixes))
    return list(dict.fromkeys(found))
