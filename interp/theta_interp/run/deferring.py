"""Ends a block: runs its `defer`s, and stops its background commands."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import anyio

from .. import codes
from ..diagnostics import Diagnostic
from ..host import InterruptionError, Part
from ..limits import CLEANUP_SECONDS
from ..source import Span
from ..values import Ok, Value
from .explaining import reason_for
from .failures import contained
from .frame import Frame

Deferred = Callable[[Frame], Awaitable[Value]]


class Cleanup:
    """The time that a run's deferred code has. No timeout cuts it short, and stopping the run starts its clock."""

    def __init__(self) -> None:
        self.is_off = False  # the run is interrupted, and will go on later from where it is
        self._deadline = math.inf
        self._scopes: set[anyio.CancelScope] = set()

    @property
    def is_stopping(self) -> bool:
        return self._deadline < math.inf

    def end_within(self, seconds: float = CLEANUP_SECONDS) -> None:
        self._deadline = min(self._deadline, anyio.current_time() + seconds)
        for scope in self._scopes:
            scope.deadline = self._deadline

    @contextmanager
    def shielded(self) -> Iterator[None]:
        with anyio.CancelScope(deadline=self._deadline, shield=True) as scope:
            self._scopes.add(scope)
            try:
                yield
            finally:
                self._scopes.remove(scope)


class Deferrals:
    """Those of one block. Each has its place from when it is met, so that is the same however the block ends."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._pending: list[tuple[str, Span, Deferred]] = []
        self.servers: list[str] = []  # the places of its background commands, which end however the block does

    def add(self, span: Span, body: Deferred) -> None:
        self._pending.append((self._frame.next_place(), span, body))

    async def __aenter__(self) -> Deferrals:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, GeneratorExit):
            return
        try:
            if not (isinstance(error, InterruptionError) or self._frame.run.cleanup.is_off):
                for deferral in reversed(self._pending):
                    await self._run(*deferral)
        finally:
            for place in reversed(self.servers):
                await self._frame.run.host.stop_server(place)

    async def _run(self, place: str, span: Span, body: Deferred) -> None:
        run, reason = self._frame.run, "the run was stopped, and its time ran out"
        with run.cleanup.shielded():
            await anyio.lowlevel.checkpoint()  # lets the run notice that it is being stopped
            ending = await run.host.part(Part("defer", place, span), lambda: contained(body(self._frame.below(place))))
            if isinstance(ending, Ok):
                return
            reason = reason_for(ending)
        run.host.warn(Diagnostic.of(codes.DEFER_FAILED, span, reason=reason))
