"""Keeps Pi's commands in step with the thetas on disk."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from time import monotonic, time

import anyio

from theta_interp.check.header import text_of
from theta_interp.check.model import Environment
from theta_interp.diagnostics import Diagnostic, Reporter
from theta_interp.report import printable
from theta_interp.source import Source, read_from_disk
from theta_interp.syntax.frontmatter import read_frontmatter

from ...pi import Pi
from ...pi.commands import Completion
from . import notes
from .arguments import completions
from .discovery import Discovery, discover
from .environment import check, environment_of
from .runner import Runner
from .settings import read_settings, settings_files
from .watching import watch

_RESERVED = ("theta-status", "theta-resume", "theta-job")
_YIELDING = ("thetas", "loop", "monitors")  # pi-theta has no such commands, so a theta of that name wins
_HEAD_START_SECONDS = 0.3  # for a command given at the start, before other files are checked
_LAST_LOOK_SECONDS = 0.5


class Catalog:
    """A file is checked afresh whenever it is run. Checking all the files is only to report mistakes early."""

    def __init__(self, pi: Pi, runner: Runner) -> None:
        self.discovery = Discovery()
        self._pi, self._runner = pi, runner
        self._descriptions: dict[str, str] = {}  # of the commands that are registered
        self._unchecked: list[Path] = []
        self._is_checking = False
        self._reported: dict[Path | None, set[tuple[str, str]]] = {}  # by the file that was checked
        self._library_folders: set[Path] = set()
        self._scanned = 0.0
        self._watched: set[Path] = set()
        self._watching = anyio.CancelScope()

    def start(self) -> None:
        for kind in (notes.NOTE, notes.PRINTED):
            self._pi.ui.declare_entry(kind)
        self._scan({command["name"] for command in self._pi.session.commands})
        if self._pi.session.has_ui:
            self._pi.start_soon(self._follow_changes)
        else:
            self._pi.farewells.append(partial(self._check_files, _LAST_LOOK_SECONDS))

    async def environment(self) -> Environment:
        return environment_of(await self._pi.environment(), self.discovery.roots)

    async def rescan(self) -> None:
        self._scan({command["name"] for command in (await self._pi.environment())["commands"]})
        self._pi.commands.refresh()

    def _scan(self, taken: set[str]) -> None:
        pi, self._scanned = self._pi, time()
        settings = self._runner.settings = read_settings(pi.session)
        of_python = set(pi.commands) - self._descriptions.keys() - {*_YIELDING}
        self.discovery = discover(pi.session, settings, taken | {*_RESERVED} | of_python)
        self.discovery.problems[:0] = settings.problems
        self._runner.roots = list(self.discovery.roots)
        self._report(None, self.discovery.problems)
        for name in self._descriptions.keys() - self.discovery.commands.keys():
            del self._descriptions[name]
            pi.commands.remove(name)
        for name, found in self.discovery.commands.items():
            description = _describe(found.path) if pi.session.has_ui else ""
            if self._descriptions.get(name) != description:
                self._descriptions[name] = description
                pi.commands.add(name, partial(self._run, name), description, partial(self._complete, name))
        self._unchecked = [found.path for found in self.discovery.commands.values()]
        if pi.session.has_ui:
            self._unchecked.sort(key=_modified)
            self._renew_watch()
            if self._unchecked and not self._is_checking:
                pi.start_soon(self._check_in_background)

    async def _run(self, name: str, text: str) -> None:
        if found := self.discovery.commands.get(name):
            self._unchecked = [path for path in self._unchecked if path != found.path or self._pi.session.has_ui]
            await self._runner.run_command(found.path, text)

    async def _complete(self, name: str, text: str) -> list[Completion]:
        module, _ = check(self.discovery.commands[name].path, await self.environment())
        return completions(module, text) if module else []

    async def _check_in_background(self) -> None:
        self._is_checking = True
        try:
            await anyio.sleep(_HEAD_START_SECONDS if len(self._reported) == 1 else 0)
            await self._check_files()
        finally:
            self._is_checking = False

    async def _check_files(self, seconds: float = float("inf")) -> None:
        """The newest file first."""
        deadline = monotonic() + seconds
        state = await self._pi.environment() if self._unchecked else {}
        while self._unchecked and (started := monotonic()) < deadline:
            path = self._unchecked.pop()
            module, problems = check(path, environment_of(state, self.discovery.roots))
            self._report(path, [each for each in problems if self._pi.session.has_ui or module is None])
            reached = [each.path for each in module.reachable(invokes=True)] if module else []
            self._library_folders.update(each.parent for each in (*reached, *(p.span.source.path for p in problems)))
            await anyio.sleep(monotonic() - started if self._pi.session.has_ui else 0)  # runs come first
        self._renew_watch()

    def _report(self, checked: Path | None, problems: list[Diagnostic]) -> None:
        """Each problem is told once, though it may move in its file, or be found from several files."""
        told = set().union(*self._reported.values()) if problems else set()
        self._reported[checked] = set()
        for problem in problems:
            key = str(problem.span.source.path), problem.message
            self._reported[checked].add(key)
            if key not in told:
                notes.report(self._pi, problem)

    def _places(self) -> set[Path]:
        return self.discovery.places | self._library_folders | {f.parent for f in settings_files(self._pi.session)}

    def _renew_watch(self) -> None:
        if self._places() != self._watched:
            self._watching.cancel()

    async def _follow_changes(self) -> None:
        while True:
            self._watched = self._places()
            with anyio.CancelScope() as self._watching:
                await watch(self._watched, self._scanned, self.rescan)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _describe(path: Path) -> str:
    """Pi shows an extension's command with a description alone, so the hint goes in front of it."""
    try:
        source = Source(path, read_from_disk(path).decode(errors="replace"))
    except OSError:
        return ""
    frontmatter, _ = read_frontmatter(source, Reporter(source))
    entries = {entry.key.text: entry.value for entry in frontmatter.entries} if frontmatter else {}
    hint = entries.get("argument-hint")
    parts = [
        hint and (text_of(hint) or source.span(hint).text),
        "description" in entries and text_of(entries["description"]),
    ]
    return printable(" — ".join(part for part in parts if part))
