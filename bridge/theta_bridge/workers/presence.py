"""Tells a queue whose workers are busy from one that has none."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NoReturn

import anyio

from . import ServerError

if TYPE_CHECKING:
    from .server import CallStatus, Server

_FIRST_LOOK_SECONDS, _TRUSTED_SECONDS = 1, 10
_ANSWER_SECONDS, _RETURN_SECONDS = 4, 30  # a worker that was there lately may be slow, or restarting


class NoWorkerError(Exception):
    """No worker can take the call. The message is for the person."""


class Presence:
    """What one run knows of its queues, so that a thousand lanes ask once."""

    def __init__(self) -> None:
        self._seen: dict[str, float] = {}
        self._empty: set[str] = set()
        self._asking = anyio.Lock()

    def note_seen(self, queue: str) -> None:
        self._seen[queue] = anyio.current_time()

    def refuse_if_empty(self, queue: str) -> None:
        if queue in self._empty:
            raise NoWorkerError(f"no worker is on the queue `{queue}`; start one with `theta worker --queue {queue}`")

    async def until_taken(
        self, server: Server, queue: str, next_status: Callable[[], Awaitable[CallStatus]]
    ) -> CallStatus:
        """Waits for a queued call's next status. Raises `NoWorkerError` and `ServerError`."""
        found: list[CallStatus | NoWorkerError | ServerError] = []

        async def settle(work: Callable[[], Awaitable[CallStatus]]) -> None:
            try:
                found.append(await work())
            except (NoWorkerError, ServerError) as error:  # a task group would wrap it
                found.append(error)
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(settle, next_status)
            tasks.start_soon(settle, lambda: self._watch(server, queue))
        if isinstance(found[0], Exception):
            raise found[0]
        return found[0]

    async def _watch(self, server: Server, queue: str) -> NoReturn:
        await anyio.sleep(_FIRST_LOOK_SECONDS)
        while True:
            async with self._asking:
                if queue not in self._empty and not self._is_fresh(queue):
                    await self._look(server, queue)
                self.refuse_if_empty(queue)
            await anyio.sleep(_TRUSTED_SECONDS)

    def _is_fresh(self, queue: str) -> bool:
        return anyio.current_time() < self._seen.get(queue, -math.inf) + _TRUSTED_SECONDS

    async def _look(self, server: Server, queue: str) -> None:
        has_answered = await server.ping(queue, _ANSWER_SECONDS)
        if not (has_answered or self._is_fresh(queue)) and (queue in self._seen or await server.has_had_worker(queue)):
            has_answered = await server.ping(queue, _RETURN_SECONDS)
        if has_answered:
            self.note_seen(queue)
        elif not self._is_fresh(queue):
            self._empty.add(queue)
