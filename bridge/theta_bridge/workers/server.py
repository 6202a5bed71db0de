"""Temporal, as a caller and a worker use it. Each call is one standalone activity."""

from __future__ import annotations

import math
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from typing import Any, Literal, TypeVar

import anyio
from temporalio.api.common.v1 import Payloads
from temporalio.api.enums.v1 import ActivityExecutionStatus as Status
from temporalio.api.enums.v1 import PendingActivityState as RunState
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DescribeActivityExecutionRequest,
    DescribeActivityExecutionResponse,
    DescribeTaskQueueRequest,
)
from temporalio.client import ActivityFailureError, Client
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityAlreadyStartedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RetryConfig, RPCError, RPCStatusCode

from . import ServerError
from .protocol import TRIES, VERSION, Heartbeat, Report, decode
from .sealing import unseal

CALL, PING, OTHER_VERSION = "theta.call", "theta.ping", "theta.version"
_NOTES = "theta.notes"  # a queue that nobody polls
_CONNECT_SECONDS, _OUTAGE_SECONDS, _NOTE_SECONDS = 10, 60, 600
_LONGEST_CALL, _LONGEST_POLL = timedelta(days=30), timedelta(seconds=70)
_RETRY_GAP = timedelta(seconds=2)  # after an outage, a worker that has finished has this long to say so
_PASSING = (
    *(RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED),
    *(RPCStatusCode.UNKNOWN, RPCStatusCode.INTERNAL, RPCStatusCode.ABORTED),
)
_T = TypeVar("_T")


@dataclass(slots=True)
class CallStatus:
    """How a call stands. `dropped` is one that was cancelled, or that the server does not know."""

    state: Literal["queued", "running", "reported", "failed", "mismatched", "dropped"]
    attempt: int = 0
    worker: str = ""
    heartbeat: Heartbeat | None = None  # of this attempt
    report: Report | None = None
    reason: str = ""  # of a failure, or the worker's version
    cursor: tuple[str, bytes] = ("", b"")  # with which the server waits for the next change


def ping_queue(queue: str) -> str:
    """The second queue that a worker polls, even while all its slots are taken."""
    return f"{queue}.theta-ping"


@cache
def _runtime() -> Runtime:
    return Runtime(telemetry=TelemetryConfig(logging=None))  # or the library writes over Pi's screen


class Server:
    """A connection to Temporal. Each method waits out a short outage, and then raises `ServerError`."""

    def __init__(self, client: Client, address: str) -> None:
        self.client, self.address = client, address

    @classmethod
    async def connect(cls, address: str, namespace: str | None, identity: str | None) -> Server:
        """Connects, with the TLS and keys of Temporal's own file and variables."""
        try:
            options: dict[str, Any] = {**ClientConfig.load_client_connect_config(), "target_host": address}
            options |= {"namespace": namespace} if namespace else {}
            options["retry_config"] = RetryConfig(max_interval_millis=500)
            with anyio.fail_after(_CONNECT_SECONDS):
                return cls(await Client.connect(**options, identity=identity, runtime=_runtime()), address)
        except (RuntimeError, ValueError, OSError) as error:
            server = f"the Temporal server at {address} cannot be reached"
            raise ServerError(f"{server}: {_why_unreachable(str(error))}") from None

    async def submit(self, id_: str, queue: str, job: bytes, summary: str, lost_after: float) -> None:
        await self._start(
            CALL,
            id_,
            queue,
            args=[VERSION, job],
            summary=summary,
            start_to_close_timeout=_LONGEST_CALL,
            heartbeat_timeout=timedelta(seconds=lost_after),
            retry_policy=RetryPolicy(_RETRY_GAP, maximum_attempts=TRIES),
        )

    async def status_of(self, id_: str, earlier: CallStatus | None = None, key: str | None = None) -> CallStatus:
        """A call's status, once it differs from `earlier`. Without the `key`, it lacks all that the worker has said."""
        run_id, token = earlier.cursor if earlier else ("", b"")
        while True:
            found = await self._describe(
                id_, run_id=run_id, long_poll_token=token, include_outcome=True, include_heartbeat_details=True
            )
            if found is None:
                return CallStatus("dropped")
            if found.HasField("info"):  # else the poll's time was up
                return _status(found, key)

    async def cancel(self, id_: str) -> bool:
        """Cancels a call. False if it has ended already."""

        async def request() -> bool:
            try:
                await self.client.get_activity_handle(id_).cancel()
            except RPCError as error:
                if error.status not in (RPCStatusCode.NOT_FOUND, RPCStatusCode.FAILED_PRECONDITION):
                    raise
                return error.status == RPCStatusCode.NOT_FOUND
            return True

        return await self._with_retries(request)

    async def has_had_worker(self, queue: str) -> bool:
        """Whether a worker has polled the queue in the last few minutes."""
        asked = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=ping_queue(queue)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        found = await self._with_retries(partial(self.client.workflow_service.describe_task_queue, asked))
        return bool(found.pollers)

    async def ping(self, queue: str, seconds: float) -> bool:
        """Whether a worker answers in that time."""
        id_ = f"theta/ping/{os.urandom(8).hex()}"
        await self._start(PING, id_, ping_queue(queue), schedule_to_close_timeout=timedelta(seconds=seconds))
        try:
            await self._with_retries(self.client.get_activity_handle(id_).result)
        except ActivityFailureError:
            return False
        return True

    async def leave_note(self, id_: str, data: bytes) -> bytes:
        """Stores data that the other side can read at any later time. The first note of an id stands, and is given.

        A note is the input of an activity that nobody takes. The server keeps it as long as any finished activity.
        """
        is_new = await self._start(_NOTES, id_, _NOTES, args=[data], schedule_to_close_timeout=timedelta(seconds=1))
        return data if is_new else await self.read_note(id_) or data

    async def read_note(self, id_: str) -> bytes | None:
        found = await self._describe(id_, include_input=True)
        return found.input.payloads[0].data if found else None

    async def wait_for_note(self, id_: str) -> bytes | None:
        """A note that the caller is to leave. None if it does not, as when it has been killed and not resumed."""
        pause = 0.02
        with anyio.move_on_after(_NOTE_SECONDS):
            while not (note := await self.read_note(id_)):
                await anyio.sleep(pause)
                pause = min(1, pause * 1.5)
            return note
        return None

    async def _start(self, kind: str, id_: str, queue: str, **options: Any) -> bool:
        """Starts an activity. False if there is one of that id."""
        once = {
            "id_reuse_policy": ActivityIDReusePolicy.REJECT_DUPLICATE,
            "id_conflict_policy": ActivityIDConflictPolicy.FAIL,
        }
        try:
            await self._with_retries(
                partial(self.client.start_activity, kind, id=id_, task_queue=queue, **once | options)
            )
        except ActivityAlreadyStartedError:
            return False
        return True

    async def _describe(self, id_: str, **fields: Any) -> DescribeActivityExecutionResponse | None:
        """The library's own `describe` cannot wait for a change."""
        asked = DescribeActivityExecutionRequest(namespace=self.client.namespace, activity_id=id_, **fields)

        async def request() -> DescribeActivityExecutionResponse | None:
            try:
                return await self.client.workflow_service.describe_activity_execution(asked, timeout=_LONGEST_POLL)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                return None

        return await self._with_retries(request)

    async def _with_retries(self, request: Callable[[], Awaitable[_T]]) -> _T:
        deadline = math.inf
        while True:
            try:
                return await request()
            except RPCError as error:
                if error.status != RPCStatusCode.RESOURCE_EXHAUSTED:  # a busy server is worth any wait
                    deadline = min(deadline, anyio.current_time() + _OUTAGE_SECONDS)
                    if error.status not in _PASSING or anyio.current_time() > deadline:
                        raise ServerError(self._explain(error)) from None
            await anyio.sleep(0.5)

    def _explain(self, error: RPCError) -> str:
        server = f"the Temporal server at {self.address}"
        if error.status in _PASSING:
            return f"{server} has not answered for {_OUTAGE_SECONDS} s: {error.message}"
        if error.status == RPCStatusCode.UNIMPLEMENTED:
            return f"{server} has no standalone activities; use 1.31 or later, with `activity.enableStandalone`"
        return f"{server} refuses: {error.message}"


def _why_unreachable(error: str) -> str:
    if "InvalidContentType" in error:
        advice = "set TEMPORAL_TLS=false to send the key in the clear, or unset TEMPORAL_API_KEY"
        return f"it does not speak TLS, which an API key also turns on; {advice}"
    if "ConnectionRefused" in error:
        return "nothing listens there; start it, or mend the setting `theta.temporal`"
    advice = "check the setting `theta.temporal`, and whether the server needs TLS (TEMPORAL_TLS=true)"
    return f"{error[:300] or 'it does not answer'}; {advice}"


def _status(found: DescribeActivityExecutionResponse, key: str | None) -> CallStatus:
    info, failure = found.info, found.outcome.failure
    status = CallStatus(
        "dropped", info.attempt, info.last_worker_identity, cursor=(found.run_id, found.long_poll_token)
    )

    def opened(said: Payloads) -> list[bytes]:
        return [] if key is None else [unseal(payload.data, key) for payload in said.payloads]

    if info.status == Status.ACTIVITY_EXECUTION_STATUS_COMPLETED:
        status.state = "reported"
        status.report = next((decode(data, Report) for data in opened(found.outcome.result)), None)
    elif info.status in (Status.ACTIVITY_EXECUTION_STATUS_FAILED, Status.ACTIVITY_EXECUTION_STATUS_TIMED_OUT):
        status.state = "mismatched" if failure.application_failure_info.type == OTHER_VERSION else "failed"
        reason = b"".join(opened(failure.application_failure_info.details)).decode() or failure.message
        status.reason = "it stopped answering" if failure.HasField("timeout_failure_info") else reason
    elif info.run_state == RunState.PENDING_ACTIVITY_STATE_STARTED:
        status.state = "running"
        heartbeats = (decode(data, Heartbeat) for data in opened(info.heartbeat_details))
        status.heartbeat = next((heartbeat for heartbeat in heartbeats if heartbeat.attempt == info.attempt), None)
    elif info.status == Status.ACTIVITY_EXECUTION_STATUS_RUNNING:
        is_cancelled = info.run_state == RunState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED
        status.state = "dropped" if is_cancelled else "queued"
    return status
