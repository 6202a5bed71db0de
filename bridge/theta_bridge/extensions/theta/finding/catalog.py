"""Keeps Pi's commands in step with the thetas on disk.

Pi waits for this at its start. The parser, the checker and the runtime take longer to import than all the rest, so
they are imported where they are first needed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import time
from typing import TYPE_CHECKING

import anyio

from ....pi import Pi
from ....pi.commands import Completion
from .. import notes
from ..display.card import Cards
from ..resuming.journals import Journals
from ..settings import Settings, read_settings, settings_files
from .discovery import Discovery, discover
from .proofreading import Proofreader
from .strays import Strays
from .watching import Watcher

if TYPE_CHECKING:
    from ..running.runner import Runner

_RESERVED = ("theta-status", "theta-resume", "theta-job")
# The terminal takes these before any extension sees them.
_OF_THE_TERMINAL = (
    *("bug", "changelog", "clone", "compact", "copy", "export", "fork", "hotkeys", "import", "login", "logout"),
    *("model", "name", "new", "quit", "reload", "resume", "scoped-models", "session", "settings", "share"),
    *("thinking", "tree", "trust"),
)
_YIELDING = ("thetas", "loop", "monitors")  # pi-theta has no such commands, so a theta of that name wins
_HEAD_START_SECONDS = 0.3  # for a command given at the start, before other files are checked
_LAST_LOOK_SECONDS = 0.5


class Catalog:
    def __init__(self, pi: Pi) -> None:
        self.discovery = Discovery()
        self.journals = Journals(pi)
        self._pi, self._cards, self._settings = pi, Cards(pi), Settings()
        self._runner: Runner | None = None
        self._descriptions: dict[str, str] = {}  # of the commands that are registered
        self._displaced: dict[str, Callable[[], None]] = {}  # puts back a command that has yielded
        self._proofreader = Proofreader(pi)
        self._proofreading = anyio.CancelScope()
        self._watcher, self._strays = Watcher(pi), Strays(pi)

    def start(self) -> None:
        pi = self._pi
        for kind in (notes.NOTE, notes.PRINTED):
            pi.ui.declare_entry(kind)
        self._scan({command["name"] for command in pi.session.commands}, _HEAD_START_SECONDS)
        if pi.session.has_ui:
            pi.start_soon(partial(self._watcher.follow, self.rescan))
        else:
            pi.farewells.append(partial(self._proofreader.read, self.discovery.roots, _LAST_LOOK_SECONDS))

    def runner(self) -> Runner:
        """With the settings and folders as they are now."""
        from ..running.runner import Runner

        self._runner = self._runner or Runner(self._pi, self.journals, self._cards)
        self._runner.settings, self._runner.roots = self._settings, list(self.discovery.roots)
        return self._runner

    async def rescan(self) -> None:
        self._scan({command["name"] for command in (await self._pi.environment())["commands"]})
        self._pi.commands.refresh()

    def _scan(self, taken: set[str], delay: float = 0) -> None:
        pi, read_at = self._pi, time()
        settings = self._settings = read_settings(pi.session)
        of_python = set(pi.commands) - self._descriptions.keys() - {*_YIELDING}
        reserved = {*_RESERVED, *(_OF_THE_TERMINAL if pi.session.mode == "tui" else ())}
        self.discovery = discover(pi.session, settings, taken | reserved | of_python)
        self.discovery.problems[:0] = settings.problems
        self._register()
        self._strays.expect(self.discovery.problems)
        self._proofreader.tell(self.discovery.problems)
        self._proofreader.unread = [found.path for found in self.discovery.commands.values()]
        if pi.session.has_ui:
            self._proofreading.cancel()
            self._proofreading = anyio.CancelScope()
            pi.start_soon(partial(self._look_closer, self._proofreading, read_at, delay))

    def _register(self) -> None:
        pi = self._pi
        for name in self._descriptions.keys() - self.discovery.commands.keys():
            del self._descriptions[name]
            pi.commands.remove(name)
            if name in self._displaced:
                self._displaced.pop(name)()
        for name, found in self.discovery.commands.items():
            description = ""
            if pi.session.has_ui:
                from .descriptions import describe

                description = describe(found.path)
            if name in pi.commands and name not in self._descriptions:
                self._displaced[name] = pi.commands.restorer(name)
            if self._descriptions.get(name) != description:
                self._descriptions[name] = description
                pi.commands.add(name, partial(self._run, name), description, partial(self._complete, name))

    async def _look_closer(self, scope: anyio.CancelScope, read_at: float, delay: float) -> None:
        """Only checking the files shows which other folders they depend on."""
        proofreader = self._proofreader
        places = self.discovery.places | {file.parent for file in settings_files(self._pi.session)}
        self._watcher.searched = self.discovery.searched
        with scope:
            await self._watcher.aim(places | proofreader.folders, read_at)
            await anyio.sleep(delay)
            proofreader.unread.sort(key=_modified)
            await proofreader.read(self.discovery.roots)
            await self._watcher.aim(places | proofreader.folders, read_at)

    async def _run(self, name: str, text: str) -> None:
        if found := self.discovery.commands.get(name):
            if not self._pi.session.has_ui and found.path in self._proofreader.unread:
                self._proofreader.unread.remove(found.path)  # the run tells of its mistakes
            await self.runner().run_command(found.path, text)

    async def _complete(self, name: str, text: str) -> list[Completion]:
        from ..binding.pairs import completions
        from ..environment import check, environment_of

        environment = environment_of(await self._pi.environment(), self.discovery.roots)
        module, _ = check(self.discovery.commands[name].path, environment)
        return completions(module, text) if module else []


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
