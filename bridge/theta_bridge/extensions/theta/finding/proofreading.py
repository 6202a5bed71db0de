"""Checks the thetas that nobody has run yet, to report their mistakes early. A run checks its own files afresh."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from time import monotonic

import anyio

from theta_interp.diagnostics import Diagnostic

from ....pi import Pi
from .. import notes


class Proofreader:
    def __init__(self, pi: Pi) -> None:
        self.unread: list[Path] = []  # the last is read first
        self.folders: set[Path] = set()  # of all that the files have been seen to import or call
        self._pi = pi
        self._told: dict[Path | None, set[tuple[Path, str]]] = {}  # by the file that was checked

    async def read(self, roots: Iterable[Path], seconds: float = float("inf")) -> None:
        if not self.unread:
            return
        from ..environment import check, environment_of, may_yet_connect

        deadline, has_ui = monotonic() + seconds, self._pi.session.has_ui
        environment = environment_of(await self._pi.environment(), roots)
        while self.unread and (started := monotonic()) < deadline:
            path = self.unread.pop()
            module, problems = check(path, environment)
            problems = [problem for problem in problems if not may_yet_connect(problem)]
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
