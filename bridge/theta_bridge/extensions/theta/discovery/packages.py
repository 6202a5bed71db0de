"""Finds the installed packages that may hold thetas."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from theta_bridge.pi.link import Session
from theta_bridge.settings import Settings
from theta_interp.packages import npm_packages, packages_in


def installed_packages(session: Session, settings: Settings) -> Iterator[tuple[Path, bool]]:
    """Each folder, and whether it is the project's own. Those come first.

    Pi knows the ones in its settings. pi-theta also searches the folders that Pi and npm install into.
    """
    if session.trust != "no":
        own = chain(packages_in(session.cwd / ".pi"), npm_packages(session.cwd / "node_modules"))
        yield from ((folder, True) for folder in own)
    known = chain(map(Path, session.packages), settings.packages, packages_in(session.agent_dir))
    yield from ((folder, False) for folder in known)
