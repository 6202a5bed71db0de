"""Theta's slash commands: its own, and one for each theta on disk.

Pi waits for this at its start. The parser, the checker and the runtime take longer to import than all the rest, so
they are imported where they are first needed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from time import time
from typing import TYPE_CHECKING

import anyio

from theta_bridge.pi import Pi
from theta_bridge.pi.commands import Completion
from theta_bridge.settings import Settings, read_settings, settings_files
from theta_interp.journal.store import Store

from ..discovery.sources import Discovery, discover
from ..discovery.watching import Watcher
from . import notes
from .background_check import BackgroundCheck
from .card import Cards
from .delegating import Delegation
from .unknown_commands import UnknownCommands

if TYPE_CHECKING:
    from theta_bridge.engine.runner import Engine
    from theta_bridge.messages import ResumeRequest, RunOutcome, RunRequest

    from ..discovery.loading import Loader
    from .waiting import WaitingRuns

_RESERVED = ("theta-status", "theta-resume", "theta-serve")
# The terminal takes these before any extension sees them.
OF_THE_TERMINAL = (
    *("bug", "changelog", "clone", "compact", "copy", "export", "fork", "hotkeys", "import", "login", "logout"),
    *("model", "name", "new", "quit", "reload", "resume", "scoped-models", "session", "settings", "share"),
    *("thinking", "tree", "trust"),
)
# pi-theta has no such commands, so a theta of that name wins.
_YIELDING = ("thetas", "theta-runs", "theta-do", "theta-save", "loop", "monitors")
_HEAD_START_SECONDS = 0.3  # for a command given at the start, before other files are checked
_LAST_LOOK_SECONDS = 0.5
_LOOK_FOR_WAITING_SECONDS = 1  # out of the way of Pi's start


class Commands:
    def __init__(self, pi: Pi) -> None:
        self._pi, self._cards, self._store = pi, Cards(pi), Store.of(pi.session.agent_dir)
        self._settings, self._discovery = Settings(), Discovery()
        self._descriptions: dict[str, str] = {}  # of the commands that are registered
        self._displaced: dict[str, Callable[[], None]] = {}  # puts back a command that has yielded
        self._checker, self._checking = BackgroundCheck(pi), anyio.CancelScope()
        self._watcher, self._unknown = Watcher(pi), UnknownCommands(pi)
        self._delegation = Delegation(pi, self)
        self._waiting: WaitingRuns | None = None

    async def start(self) -> None:
        pi = self._pi
        pi.commands.add("thetas", self._list, "List the thetas that were found, and why any were refused")
        about = "[ID] [--retry failed|changed|PLACE] [--redo] [ANSWER] — Continue a run"
        pi.commands.add("theta-resume", self._resume, about, self._complete_resume)
        about = "[ID] — Watch runs; steer, stop or restart their subagents"
        pi.commands.add("theta-runs", self._inspect, about, self._complete_inspect)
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
        if pi.session.mode == "tui":
            pi.start_soon(self._find_waiting)

    def loader(self) -> Loader:
        from ..discovery.loading import Loader

        return Loader(self._pi, self._settings, self._discovery)

    @cached_property
    def engine(self) -> Engine:
        from ..assembly import engine_for

        return engine_for(self._pi, self.loader)

    def _waiting_runs(self) -> WaitingRuns:
        from .waiting import WaitingRuns

        self._waiting = self._waiting or WaitingRuns(self._pi, self._store)
        return self._waiting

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
        reserved = {*_RESERVED, *(OF_THE_TERMINAL if pi.session.mode == "tui" else ())}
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
        """Only checking the files shows which other folders they depend on."""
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
            await self.carry_out(RunRequest(theta=str(found.path), text=text))

    async def _resume(self, text: str) -> None:
        from .waiting import request_in

        self._delegation.hear_of_resume(await self.carry_out(request_in(text)))

    async def carry_out(
        self, request: RunRequest | ResumeRequest, started: Callable[[str], None] = lambda _: None
    ) -> RunOutcome:
        """`started` gets the run's id."""
        from .reports import CommandClient

        def begin(run_id: str) -> None:
            started(run_id)
            if self._waiting:
                self._waiting.hide(run_id)

        if not self._pi.session.has_ui:
            self._checker.unread.clear()  # the run tells of its own mistakes, and others' are beside the point
        client = CommandClient(self._pi, self._cards, self._settings.values.progress, begin)
        outcome = await self.engine.run(request, client)
        client.report(outcome)
        if outcome.state == "waiting" and outcome.id and self._pi.session.has_ui:
            self._waiting_runs().show(outcome.id)
        return outcome

    async def _serve(self, text: str) -> None:
        from .serving import serve

        self._checker.unread.clear()

        def trusted() -> list[Path]:
            return [found.path for found in self._discovery.commands.values() if not found.is_unvetted]

        await serve(self._pi, self.engine, text, trusted)

    async def _list(self, _: str) -> None:
        from .listing import list_thetas

        await self.rescan()
        await list_thetas(self._pi, self.loader())

    async def _inspect(self, text: str) -> None:
        from .inspector import inspect

        await inspect(self._pi, self._store, text.strip())

    async def _find_waiting(self) -> None:
        await anyio.sleep(_LOOK_FOR_WAITING_SECONDS)
        if self._store.unfinished():
            await self._waiting_runs().find()

    async def _complete(self, name: str, text: str) -> list[Completion]:
        from theta_bridge.engine.arguments.pairs import completions

        module = self.loader().check(self._discovery.commands[name].path, await self._pi.environment()).module
        return [Completion(*each) for each in completions(module, text)] if module else []

    async def _complete_resume(self, text: str) -> list[Completion]:
        from .waiting import completions

        return await anyio.to_thread.run_sync(completions, self._store, self._pi.session.cwd, text)

    async def _complete_inspect(self, text: str) -> list[Completion]:
        from .inspector.runs import completions

        return await anyio.to_thread.run_sync(completions, self._store, self._pi.session, text)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
