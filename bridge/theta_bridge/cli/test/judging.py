"""Runs one test."""

from __future__ import annotations

import os
import shlex
from collections.abc import Awaitable
from pathlib import Path
from time import monotonic
from typing import NamedTuple, TypeVar

import anyio

from theta_interp.check.model import Module
from theta_interp.check.workspace import Workspace
from theta_interp.journal.differences import DivergenceError
from theta_interp.report import Paint, plain, printable, render
from theta_interp.source import reason_of
from theta_interp.testing.format import Recording, read
from theta_interp.testing.replay import replay
from theta_interp.testing.yaml_text import TextError

from ..failure import CommandError
from .cases import Case

_MOST_SECONDS = 60
_T = TypeVar("_T")


class Verdict(NamedTuple):
    case: Case
    seconds: float
    failure: DivergenceError | str | None

    def describe(self, paint: Paint = plain) -> str:
        if isinstance(self.failure, DivergenceError):
            return self.failure.describe(Path.cwd(), paint)
        return "\n".join(map(printable, (self.failure or "").split("\n")))


class Judge:
    def __init__(self) -> None:
        self._workspace = Workspace()

    def verdict_on(self, case: Case) -> Verdict:
        started = monotonic()
        failure: DivergenceError | str | None = None
        try:
            module = self.module(case.theta)
            if not os.path.lexists(case.test):
                given = "".join(f" {each.name}=…" for each in module.header.params if each.default is None)
                command = f"theta test -u {shlex.quote(str(case.theta))}{given}"
                raise CommandError(f"it has no test; write {case.test.name}, or record one: {command}")
            anyio.run(in_time, replay(module, recording_in(case.test)))
        except DivergenceError as difference:
            failure = difference
        except CommandError as error:
            failure = str(error)
        return Verdict(case, monotonic() - started, failure)

    def module(self, theta: Path) -> Module:
        try:
            module = self._workspace.check(theta)
        except OSError as error:
            raise CommandError(f"{theta} cannot be read: {reason_of(error)}") from None
        if errors := module.errors():
            raise CommandError("\n".join(render(error, Path.cwd()) for error in errors))
        return module


def recording_in(test: Path) -> Recording:
    try:
        return read(test)
    except TextError as error:
        raise CommandError(f"{test}:{error.line}: {error}") from None


async def in_time(replaying: Awaitable[_T]) -> _T:
    with anyio.move_on_after(_MOST_SECONDS):
        return await replaying
    raise CommandError(f"it did not end in {_MOST_SECONDS} s; look for an endless loop")
