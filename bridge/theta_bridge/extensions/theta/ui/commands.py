"""Theta's slash commands: its own, and one for each theta on disk.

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

from theta_bridge.pi import Pi
from theta_bridge.pi.commands import Completion
from theta_bridge.settings import Settings, read_settings, settings_files

from ..discovery.sources import Discovery, discover
from ..discovery.watching import Watcher
from . import notes
from .background_check import BackgroundCheck
from .delegating import Delegation
from .launcher import Launcher
from .unknown_commands import UnknownCommands

if TYPE_CHECKING:
    from theta_bridge.messages import ResumeRequest, RunOutcome, RunRequest

    from ..discovery.loading import Loader

_RESERVED = ("theta-status", "theta-resume", "theta-serve")
# The terminal takes these before any extension sees them.
_OF_THE_TERMINAL = (
    *("bug", "changelog", "clone", "compact", "copy", "export", "fork", "hotkeys", "import", "login", "logout"),
    *("model", "name", "new", "quit", "reload", "resume", "scoped-models", "session", "settings", "share"),
    *("thinking", "tree", "trust"),
)
# pi-theta has no such commands, so a theta of that name wins.
_YIELDING = ("thetas", "theta-runs", "theta-report", "theta-do", "theta-save", "loop", "monitors")
_HEAD_START_SECONDS = 0.3  # for a command given at the start, before other files are checked
_LAST_LOOK_SECONDS = 0.5


class Commands:
    def __init__(self, pi: Pi) -> None:
        self._pi, self._launcher = pi, Launcher(pi, self.loader)
        self._settings, self._discovery = Settings(), Discovery()
        self._descriptions: dict[str, str] = {}  # of the commands that are registered
        self._displaced: dict[str, Callable[[], None]] = {}  # puts back a command that has yielded
        self._checker, self._checking = BackgroundCheck(pi), anyio.CancelScope()
        self._watcher, self._unknown = Watcher(pi), UnknownCommands(pi)
        self._delegation = Delegation(pi, self._launcher, self.rescan, _OF_THE_TERMINAL)

    async def start(self) -> None:
        pi = self._pi
        pi.commands.add("thetas", self._list, "List the thetas that were found, and why any were refused")
        about = "[ID] [--retry failed|changed|PLACE] [--redo] [ANSWER] — Continue a run"
        pi.commands.add("theta-resume", self._resume, about, self._complete_resume)
        about = "[ID] — Watch runs; answer them; steer, stop or restart their subagents"
        pi.commands.add("theta-runs", self._inspect, about, self._complete_run)
        about = "[ID] — Show what became of each task of a run, to you and to the model"
        pi.commands.add("theta-report", self._report, about, self._complete_run)
        if pi.session.mode == "print":
            pi.commands.add("theta-serve", self._serve, "What the `theta` command asks of Pi")
        await self._delegation.start()
        for kind in (notes.NOTE, notes.PRINTED):
            pi.ui.declare_entry(kind)
        self._scan({command["name"] for command in pi.session.commands}, _HEAD_START_SECONDS)
        if pi.session.has_ui:
            pi.start_soon(partial(self._watcher.follow, self.rescan))
        else:
            pi.on_shutdown.append(partial(self._checker.read, self.loader, _LAST_LOOK_SECONDS))

    def loader(self) -> Loader:
        from ..discovery.loading import Loader

        return Loader(self._pi, self._settings, self._discovery)

    async def rescan(self) -> None:
        taken = {command["name"] for command in (await self._pi.environment())["commands"]}
        offered = dict(self._descriptions)
        self._scan(taken)
        if self._descriptions != offered:
            self._pi.commands.refresh()

    def _scan(self, taken: set[str], delay: float = 0) -> None:
        pi, read_at = self._pi, time()
        settings = self._settings = read_settings(pi.session, self._settings)
        pi.gate.is_local_allowed = settings.values.local_exec
        self._delegation.follow_setting(settings.values.run_tool)
        of_python = set(pi.commands) - self._descriptions.keys() - {*_YIELDING}
        reserved = {*_RESERVED, *(_OF_THE_TERMINAL if pi.session.mode == "tui" else ())}
        self._discovery = discover(pi.session, settings, taken | reserved | of_python, _YIELDING)
        pi.commands.only_if_typed = {name for name, found in self._discovery.commands.items() if found.is_unvetted}
        pi.commands.only_if_typed.add("theta-save")  # a model writes loops' prompts too
        self._discovery.problems[:0] = settings.problems
        self._register()
        self._unknown.expect(self._discovery.problems)
        self._checker.tell(self._discovery.problems)
        self._checker.unread = [found.path for found in self._discovery.commands.values()]
        if pi.session.has_ui:
            self._checking.cancel()
            self._checking = anyio.CancelScope()
            pi.start_soon(partial(self._look_closer, self._checking, read_at, delay))

    def _register(self) -> None:
        pi = self._pi
        for name in self._descriptions.keys() - self._discovery.commands.keys():
            del self._descriptions[name]
            pi.commands.remove(name)
            if name in self._displaced:
                self._displaced.pop(name)()
        for name, found in self._discovery.commands.items():
            description = ""
            if pi.session.has_ui:
                from ..discovery.descriptions import describe

                description = describe(found.path)
            if name in pi.commands and name not in self._descriptions:
                self._displaced[name] = pi.commands.restorer(name)
            if self._descriptions.get(name) != description:
                self._descriptions[name] = description
                pi.commands.add(name, partial(self._run, name), description, partial(self._complete, name))

    async def _look_closer(self, scope: anyio.CancelScope, read_at: float, delay: float) -> None:
        """Checks the thetas, and then watches the other folders that they turn out to depend on."""
        checker = self._checker
        places = self._discovery.places | {file.parent for file in settings_files(self._pi.session)}
        self._watcher.searched = self._discovery.searched
        with scope:
            await self._watcher.aim(places | checker.folders, read_at)
            await anyio.sleep(delay)
            checker.unread.sort(key=_modified)
            await checker.read(self.loader)
            await self._watcher.aim(places | checker.folders, read_at)

    async def _run(self, name: str, text: str) -> None:
        from theta_bridge.messages import RunRequest

        if found := self._discovery.commands.get(name):
            await self._carry_out(RunRequest(theta=str(found.path), text=text))

    async def _resume(self, text: str) -> None:
        from .waiting import request_in

        self._delegation.hear_of_resume(await self._carry_out(request_in(text)))

    async def _carry_out(self, request: RunRequest | ResumeRequest) -> RunOutcome:
        if not self._pi.session.has_ui:
            self._checker.unread.clear()  # the run tells of its own mistakes, and others' are beside the point
        return await self._launcher.carry_out(request)

    async def _serve(self, text: str) -> None:
        from .serving import serve

        self._checker.unread.clear()

        def trusted() -> list[Path]:
            return [found.path for found in self._discovery.commands.values() if not found.is_unvetted]

        await serve(self._pi, self._launcher.engine, text, trusted)

    async def _list(self, _: str) -> None:
        from .listing import list_thetas

        await self.rescan()
        await list_thetas(self._pi, self.loader())

    async def _inspect(self, text: str) -> None:
        from .inspector import inspect

        if request := await inspect(self._pi, self._launcher, text.strip()):
            self._delegation.hear_of_resume(await self._carry_out(request))

    async def _report(self, text: str) -> None:
        from .reporting import show_report

        await show_report(self._pi, self._launcher, text.strip())

    async def _complete(self, name: str, text: str) -> list[Completion]:
        from theta_bridge.engine.arguments.pairs import completions

        module = self.loader().check(self._discovery.commands[name].path, await self._pi.environment()).module
        return [Completion(*each) for each in completions(module, text)] if module else []

    async def _complete_resume(self, text: str) -> list[Completion]:
        from .waiting import completions

        return await anyio.to_thread.run_sync(completions, self._launcher.store, self._pi.session.cwd, text)

    async def _complete_run(self, text: str) -> list[Completion]:
        from .inspector.runs import completions

        return await anyio.to_thread.run_sync(completions, self._launcher.store, self._pi.session, text)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
