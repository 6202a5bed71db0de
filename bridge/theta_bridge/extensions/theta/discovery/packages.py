"""Finds the installed packages that may hold thetas."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from theta_bridge.pi.link import Session
from theta_bridge.settings import Settings


def installed_packages(session: Session, settings: Settings) -> Iterator[tuple[Path, bool]]:
    """Each folder, and whether it is the project's own. Those come first.

    Pi knows the ones in its settings. pi-theta also searches the folders that Pi and npm install into.
    """
    if session.trust != "no":
        own = chain(_installed_by_pi(session.cwd / ".pi"), _npm(session.cwd / "node_modules"))
        yield from ((folder, True) for folder in own)
    known = chain(map(Path, session.packages), settings.packages, _installed_by_pi(session.agent_dir))
    yield from ((folder, False) for folder in known)


def _installed_by_pi(folder: Path) -> Iterator[Path]:
    yield from _npm(folder / "npm")
    yield from _npm(folder / "npm" / "node_modules")
    yield from _clones(folder / "git", levels=5)


def _npm(folder: Path) -> Iterator[Path]:
    for child in _folders_in(folder):
        yield from _folders_in(child) if child.name.startswith("@") else [child]


def _clones(folder: Path, levels: int) -> Iterator[Path]:
    """They lie under `<host>/<path>`, and the path has any number of parts."""
    for child in _folders_in(folder) if levels else ():
        yield from [child] if os.path.exists(child / "package.json") else _clones(child, levels - 1)


def _folders_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [folder / name for name in sorted(e.name for e in entries if e.is_dir())]
    except OSError:
        return []
