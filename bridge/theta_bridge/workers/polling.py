"""Takes calls from a queue, and keeps the server told of each."""

from __future__ import annotations

import asyncio
import logging
import warnings
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from datetime import timedelta

import anyio
from msgspec import msgpack
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import Worker

from . import ServerError
from .protocol import VERSION, Envelope, Heartbeat, Job, Report, decode, encode, key_note
from .sealing import new_key, public_half, seal, unseal
from .server import CALL, OTHER_VERSION, PING, Server, ping_queue

_LOOK_SECONDS = 1  # between looks at what a call has spent
_DOING_SECONDS = 10  # between heartbeats that only say what a call is doing
_HEARTBEATS_TO_LOSS = 3  # heartbeats in each `lostAfter`
_LEAST_HEARTBEAT_GAP = timedelta(seconds=0.1)


@dataclass(slots=True)
class Attempt:
    id: str  # of the call
    number: int
    waited: float  # seconds since the call was sent
    public_key: bytes  # with which all that goes to the caller is sealed
    heartbeat: Callable[[], Heartbeat]
    key: str = ""  # only of a sealed job
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    _context: Context = field(default_factory=copy_context)  # the activity's, which Pi's callbacks do not run in

    def send_heartbeat(self) -> None:
        self._context.run(activity.heartbeat, seal(encode(self.heartbeat()), self.public_key))


Make = Callable[[Job, Attempt], Awaitable[Report]]  # an exception leaves the call to the next try


class Poller:
    def __init__(self, server: Server, queue: str, slots: int, make: Make) -> None:
        self._server, self._make = server, make
        self._attempts: list[Attempt] = []
        logging.getLogger("temporalio").setLevel(logging.CRITICAL)  # it would print a traceback for each failed try
        warnings.filterwarnings("ignore", "Cannot find activity to cancel")  # one that has just sent its own report
        self._workers = [
            Worker(
                server.client,
                task_queue=queue,
                activities=[self._take],
                max_concurrent_activities=slots,
                max_heartbeat_throttle_interval=_LEAST_HEARTBEAT_GAP,
                graceful_shutdown_timeout=timedelta(days=30),
            ),
            Worker(server.client, task_queue=ping_queue(queue), activities=[_answer_ping]),
        ]

    async def run(self, is_draining: anyio.Event) -> None:
        """Takes calls until `is_draining` is set, and finishes them. If cancelled, it hands them back."""
        polls = [asyncio.create_task(worker.run()) for worker in self._workers]  # a cancelled one would not wind down
        drain = asyncio.create_task(is_draining.wait())
        try:
            await asyncio.wait([*polls, drain], return_when=asyncio.FIRST_COMPLETED)
            await self._wind_down(polls)
        finally:
            drain.cancel()
            for attempt in self._attempts:
                attempt.scope.cancel()
            with anyio.move_on_after(15, shield=True):
                await self._wind_down(polls)
        for error in filter(None, (poll.exception() for poll in polls)):
            raise ServerError(f"the Temporal server at {self._server.address} refuses: {error.__cause__ or error}")

    async def _wind_down(self, polls: list[asyncio.Task[None]]) -> None:
        workers = (worker for worker, poll in zip(self._workers, polls, strict=True) if not poll.done())
        endings = [asyncio.create_task(worker.shutdown()) for worker in workers]
        try:
            await asyncio.wait(polls)
        finally:
            for ending in endings:
                ending.cancel()

    @activity.defn(name=CALL)
    async def _take(self, version: str, data: bytes) -> bytes:
        if version != VERSION:
            raise ApplicationError(VERSION, type=OTHER_VERSION, non_retryable=True)
        info, envelope = activity.info(), msgpack.decode(data, type=Envelope)
        waited = (info.started_time - info.scheduled_time).total_seconds()
        attempt = Attempt(
            info.activity_id, info.attempt, waited, envelope.public_key, lambda: Heartbeat(attempt=info.attempt)
        )
        # Temporal cancels this task in asyncio's way, which no shield stops. So the work has a task of its own.
        work = asyncio.create_task(self._report_on(envelope, attempt))
        assert info.heartbeat_timeout
        gap = info.heartbeat_timeout.total_seconds() / _HEARTBEATS_TO_LOSS
        helpers = [asyncio.create_task(_keep_alive(attempt, gap)), asyncio.create_task(self._hear_cancel(attempt))]
        self._attempts.append(attempt)
        try:
            await asyncio.wait([work])
            return work.result() or activity.raise_complete_async()
        finally:
            for helper in helpers:
                helper.cancel()
            self._attempts.remove(attempt)
            attempt.scope.cancel()
            with suppress(Exception):
                await work

    async def _hear_cancel(self, attempt: Attempt) -> None:
        """Waits for a cancellation by a long poll, and then sends the heartbeat whose answer delivers it."""
        await anyio.sleep(_LOOK_SECONDS / 2)  # a quick call costs no poll
        with suppress(ServerError):
            status = await self._server.status_of(attempt.id)
            while status.state == "running" and status.attempt == attempt.number:
                status = await self._server.status_of(attempt.id, status)
            if status.state != "reported":
                attempt.send_heartbeat()

    async def _report_on(self, envelope: Envelope, attempt: Attempt) -> bytes | None:
        """Makes the call, and gives its report unless the server has that already.

        A server that is down may give this attempt up. A note then keeps the next from repeating the call.
        """
        note, token = f"{attempt.id}/report", activity.info().task_token
        with attempt.scope:
            if attempt.number > 1 and (earlier := await self._server.read_note(note)):
                return earlier
            try:
                report = seal(encode(await self._open_and_make(envelope, attempt)), attempt.public_key)
            except Exception as error:  # Temporal would keep its words in the clear
                reason = seal(str(error).encode(errors="replace"), attempt.public_key)
                raise ApplicationError("it has failed", reason) from None
            with anyio.CancelScope(shield=True):
                try:  # the library would not say whether the result has arrived
                    await self._server.client.get_async_activity_handle(task_token=token).complete(report)
                except RPCError:
                    return await self._server.leave_note(note, report)
                return None
        raise ApplicationError("it was stopped")

    async def _open_and_make(self, envelope: Envelope, attempt: Attempt) -> Report:
        """Makes the call. For a sealed job, it first asks the caller for the key."""
        if not envelope.is_sealed:
            return await self._make(decode(envelope.job, Job), attempt)
        own_key = new_key()
        attempt.heartbeat = lambda: Heartbeat(attempt=attempt.number, wants_key=public_half(own_key))
        attempt.send_heartbeat()
        note = await self._server.wait_for_note(key_note(attempt.id, attempt.number))
        if not note:
            return Report(worker=self._server.client.identity, attempt=attempt.number, state="abandoned")
        attempt.key = unseal(note, own_key).decode()
        attempt.heartbeat = lambda: Heartbeat(attempt=attempt.number)
        return await self._make(decode(unseal(envelope.job, attempt.key), Job), attempt)


async def _keep_alive(attempt: Attempt, gap: float) -> None:
    """Sends a heartbeat when there is news, and otherwise only to show life. Temporal Cloud bills each."""
    told, last = Heartbeat(attempt=attempt.number), anyio.current_time()
    while True:
        await anyio.sleep(min(_LOOK_SECONDS, last + gap - anyio.current_time()))
        heartbeat, silence = attempt.heartbeat(), anyio.current_time() - last
        does_other = heartbeat.doing != told.doing and (silence >= _DOING_SECONDS or not told.doing)
        if heartbeat.usage != told.usage or does_other or silence >= gap:
            told, last = heartbeat, anyio.current_time()
            attempt.send_heartbeat()


@activity.defn(name=PING)
async def _answer_ping() -> None:
    pass
