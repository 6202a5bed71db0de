"""Loads people's own Python extensions, which are written against the public module `theta_pi`."""

from pathlib import Path

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject

from .discovery import find, places


class NotLoadedError(Exception):
    """An extension has failed to load, and the person has been told."""


async def setup(pi: Pi) -> None:
    session = pi.session
    if not session.finds_extensions:
        return
    project = session.cwd if session.is_trusted else None
    pi.start.depends_on(places(project, session.agent_dir))
    if sources := find(project, session.agent_dir):
        pi.start.is_repeatable = False  # what they register is theirs to decide, at each start
        from .loading import load_all

        if not await load_all(pi, sources):
            raise NotLoadedError


def flags(place: JsonObject) -> JsonObject:
    """The flags of every extension that may come to be loaded. Pi asks before it knows whether to trust the project."""
    from .declared_flags import declared_flags

    sources = find(Path(place["cwd"]) if place["mayBeTrusted"] else None, Path(place["agentDir"]))
    return {name: flag for source in reversed(sources) for name, flag in declared_flags(source.file).items()}
