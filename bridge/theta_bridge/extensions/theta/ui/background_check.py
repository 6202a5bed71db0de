"""Checks the thetas that nobody has run yet, to report their mistakes early. A run checks its own files afresh."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import anyio

from theta_bridge.pi import Pi
from theta_interp.diagnostics import Diagnostic

from . import notes

if TYPE_CHECKING:
    from ..discovery.loading import Loader


class BackgroundCheck:
    def __init__(self, pi: Pi) -> None:
        self.unread: list[Path] = []  # the last is read first
        self.folders: set[Path] = set()  # of all that the files have been seen to import or call
        self._pi = pi
        self._told: dict[Path | None, set[tuple[Path, str]]] = {}  # by the file that was checked

    async def read(self, loader: Callable[[], Loader], seconds: float = float("inf")) -> None:
        if not self.unread:
            return
        deadline, has_ui = monotonic() + seconds, self._pi.session.has_ui
        state = await self._pi.environment()
        while self.unread and (started := monotonic()) < deadline:
            path = self.unread.pop()
            program = loader().check(path, state)
            module = program.module
            # A run waits for the tools of an MCP server, and says so if they do not come.
            awaited = [name for name in program.unknown_tools if name.startswith("mcp__")]
            problems = [problem for problem in program.problems if problem.span.text not in awaited]
            self.tell(problems if has_ui or module is None else [], path)
            reached = [each.path for each in module.reachable(invokes=True)] if module else []
            self.folders.update(each.parent for each in (*reached, *(p.span.source.path for p in problems)))
            await anyio.sleep(monotonic() - started if has_ui else 0)  # leaves half of the time to other work

    def tell(self, problems: list[Diagnostic], checked: Path | None = None) -> None:
        """Each problem is told once, though it may move in its file, or be found from several files."""
        told = set().union(*self._told.values()) if problems else set()
        self._told[checked] = {(problem.span.source.path, problem.message) for problem in problems}
        for problem in problems:
            if (problem.span.source.path, problem.message) not in told:
                notes.report(self._pi, problem)
