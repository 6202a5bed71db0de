"""Runs thetas from Python. docs/python.md is the manual."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import anyio

from theta_bridge import messages
from theta_bridge.client import PiProcess, PiProcessError
from theta_interp.journal.reading import summarize
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.packages import agent_dir

StrPath = str | os.PathLike[str]


class ThetaError(Exception):
    """A run could not start. A run that starts and then fails gives an `Outcome`."""


@dataclass(frozen=True, slots=True)
class Usage:
    requests: int
    tokens: int
    cost: float


@dataclass(frozen=True, slots=True)
class Event:
    kind: Literal["start", "step", "print", "progress", "question", "note", "warning", "error"]
    text: str  # for "start", the run's id
    place: str
    usage: Usage  # so far, for "step" and "progress"


@dataclass(frozen=True, slots=True)
class Outcome:
    id: str | None  # None if journals are off
    state: Literal["finished", "failed", "cancelled", "waiting"]
    value: Any  # plain data, with wire names
    error: str | None
    question: str | None
    choices: list[str] | None
    usage: Usage
    failed_lanes: int
    status: int  # as `theta run` exits
    shortfall: str  # why a run that has finished is no success
    warnings: list[str]


OnEvent = Callable[[Event], object] | None


class Pi:
    """One Pi, held open for many runs. They may go at once, from threads or tasks, and share no conversation."""

    def __init__(self, cwd: StrPath | None = None, *, flags: Sequence[str] = ()) -> None:
        self._cwd, self._is_isolated = Path(os.path.abspath(cwd or ".")), True
        try:
            self._process = PiProcess(self._cwd, flags)
        except PiProcessError as error:
            raise ThetaError(str(error)) from None

    def __enter__(self) -> Pi:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.close()

    def run(
        self,
        path: StrPath,
        arguments: Mapping[str, Any] | None = None,
        *,
        cwd: StrPath | None = None,
        model: str | None = None,
        on_event: OnEvent = None,
    ) -> Outcome:
        return self._wait(self._request(path, arguments, cwd, model), on_event)

    async def run_async(
        self,
        path: StrPath,
        arguments: Mapping[str, Any] | None = None,
        *,
        cwd: StrPath | None = None,
        model: str | None = None,
        on_event: OnEvent = None,
    ) -> Outcome:
        return await self._await(self._request(path, arguments, cwd, model), on_event)

    def resume(
        self,
        id: str,
        *,
        answer: str | None = None,
        retry: str | Sequence[str] | None = None,
        redo: bool = False,
        model: str | None = None,
        on_event: OnEvent = None,
    ) -> Outcome:
        return self._wait(_resumption(id, answer, retry, redo, model), on_event)

    async def resume_async(
        self,
        id: str,
        *,
        answer: str | None = None,
        retry: str | Sequence[str] | None = None,
        redo: bool = False,
        model: str | None = None,
        on_event: OnEvent = None,
    ) -> Outcome:
        return await self._await(_resumption(id, answer, retry, redo, model), on_event)

    def _request(
        self, path: StrPath, arguments: Mapping[str, Any] | None, cwd: StrPath | None, model: str | None
    ) -> messages.RunRequest:
        """The request for a run. A relative path starts from the script's folder, or else from Pi's."""
        theta = Path(path) if os.path.exists(path) else self._cwd / path
        if not os.path.isfile(theta):
            raise ThetaError(f"there is no file {path}")
        if cwd and not os.path.isdir(cwd):
            raise ThetaError(f"there is no folder {cwd}")
        try:
            plain = json.loads(json.dumps(dict(arguments or {}), allow_nan=False, default=os.fspath))
        except (TypeError, ValueError) as error:
            raise ThetaError(f"the arguments must be plain data, as JSON has it: {error}") from None
        conditions = messages.Conditions(model=model, is_isolated=self._is_isolated)
        folder = os.path.abspath(cwd) if cwd else None
        return messages.RunRequest(theta=os.path.realpath(theta), arguments=plain, cwd=folder, conditions=conditions)

    def _wait(self, request: messages.RunRequest | messages.ResumeRequest, on_event: OnEvent) -> Outcome:
        try:
            return _outcome(self._process.run(request, (lambda event: on_event(_event(event))) if on_event else None))
        except PiProcessError as error:
            raise ThetaError(str(error)) from None

    async def _await(self, request: messages.RunRequest | messages.ResumeRequest, on_event: OnEvent) -> Outcome:
        loop, inbox = asyncio.get_running_loop(), asyncio.Queue[messages.Event | messages.RunOutcome]()

        def receive(message: messages.Event | messages.RunOutcome) -> None:
            with suppress(RuntimeError):  # the loop has been closed, and other runs need the thread that calls this
                loop.call_soon_threadsafe(inbox.put_nowait, message)

        try:
            stop = self._process.start(request, receive, bool(on_event))
        except PiProcessError as error:
            raise ThetaError(str(error)) from None
        try:
            while isinstance(message := await inbox.get(), messages.Event):
                if on_event:
                    on_event(_event(message))
        except BaseException:
            stop()
            with anyio.CancelScope(shield=True):  # a caller that uses anyio cancels every wait
                while isinstance(await inbox.get(), messages.Event):
                    pass
            raise
        return _outcome(message)


def run(
    path: StrPath,
    arguments: Mapping[str, Any] | None = None,
    *,
    cwd: StrPath | None = None,
    model: str | None = None,
    on_event: OnEvent = None,
    flags: Sequence[str] = (),
) -> Outcome:
    """Runs a theta in a Pi of its own. Raises `ThetaError` if it cannot start."""
    with _for_one_run(cwd, flags) as pi:
        return pi.run(path, arguments, model=model, on_event=on_event)


async def run_async(
    path: StrPath,
    arguments: Mapping[str, Any] | None = None,
    *,
    cwd: StrPath | None = None,
    model: str | None = None,
    on_event: OnEvent = None,
    flags: Sequence[str] = (),
) -> Outcome:
    async with _opened(cwd, flags) as pi:
        return await pi.run_async(path, arguments, model=model, on_event=on_event)


def resume(
    id: str,
    *,
    answer: str | None = None,
    retry: str | Sequence[str] | None = None,
    redo: bool = False,
    cwd: StrPath | None = None,
    model: str | None = None,
    on_event: OnEvent = None,
    flags: Sequence[str] = (),
) -> Outcome:
    """Continues a run, in the folder where it started."""
    with _for_one_run(cwd or _folder_of(id), flags) as pi:
        return pi.resume(id, answer=answer, retry=retry, redo=redo, model=model, on_event=on_event)


async def resume_async(
    id: str,
    *,
    answer: str | None = None,
    retry: str | Sequence[str] | None = None,
    redo: bool = False,
    cwd: StrPath | None = None,
    model: str | None = None,
    on_event: OnEvent = None,
    flags: Sequence[str] = (),
) -> Outcome:
    async with _opened(cwd or _folder_of(id), flags) as pi:
        return await pi.resume_async(id, answer=answer, retry=retry, redo=redo, model=model, on_event=on_event)


def _for_one_run(cwd: StrPath | None, flags: Sequence[str]) -> Pi:
    pi = Pi(cwd, flags=flags)
    pi._is_isolated = False
    return pi


@asynccontextmanager
async def _opened(cwd: StrPath | None, flags: Sequence[str]) -> AsyncIterator[Pi]:
    """A Pi for one run. It is closed even after a cancellation during its start."""
    starting = asyncio.ensure_future(asyncio.to_thread(_for_one_run, cwd, flags))
    try:
        yield await asyncio.shield(starting)
    finally:
        with anyio.CancelScope(shield=True):
            await asyncio.wait([starting])
            if not starting.exception():
                await asyncio.to_thread(starting.result().close)


def _folder_of(run_id: str) -> str:
    try:
        return summarize(Store.of(agent_dir()).find(run_id)).run.cwd
    except JournalError as error:
        raise ThetaError(str(error)) from None


def _resumption(
    id: str, answer: str | None, retry: str | Sequence[str] | None, redo: bool, model: str | None
) -> messages.ResumeRequest:
    choices = [retry] if retry and isinstance(retry, str) else list(retry or ())
    return messages.ResumeRequest(id=id, answer=answer, retry=choices, redo=redo, model=model)


def _event(event: messages.Event) -> Event:
    return Event(event.kind, event.text, event.place, Usage(event.usage.requests, event.usage.tokens, event.usage.cost))


def _outcome(outcome: messages.RunOutcome) -> Outcome:
    if outcome.state == "refused":
        raise ThetaError(outcome.text)
    summary = outcome.summary()
    summary["usage"] = Usage(**summary["usage"])
    return Outcome(**summary)
