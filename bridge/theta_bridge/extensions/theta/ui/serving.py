"""`/theta-serve SOCKET`, through which another process runs thetas in this Pi. client.py is the other end."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
import msgspec
from anyio.streams.buffered import BufferedByteReceiveStream

from theta_bridge.engine import Client, Engine, Run
from theta_bridge.messages import VERSION, Event, ResumeRequest, RunOutcome, RunRequest, WorkRequest
from theta_bridge.pi import Pi, PiError
from theta_interp.limits import MAX_JSON_DEPTH
from theta_interp.schema.validation import InvalidError, check_depth

_MOST_BYTES = 1 << 30
_MOST_DEPTH = 500  # of a value, for a Python with the usual limit on recursion


class _Remote(Client):
    def __init__(self, send: Callable[[str, object], None], wants_steps: bool) -> None:
        self.send, self.wants_steps = send, wants_steps
        self._scope = anyio.CancelScope()
        self._run: Run | None = None

    def hear(self, event: Event) -> None:
        self.send("event", event)

    def watch(self, run: Run) -> None:
        self._run = run

    async def run(self, engine: Engine, given: object) -> None:
        try:
            request = msgspec.convert(given, RunRequest | ResumeRequest | WorkRequest)
        except msgspec.ValidationError as error:  # `theta_pi` passes on what a script gives it
            text = f"an argument has the wrong type: {error}"
            return self.send("outcome", RunOutcome(name="", state="refused", text=text))
        with self._scope:
            try:
                self.send("outcome", _readable(await engine.run(request, self)))
            except Exception as error:  # or the other runs would end too
                text = f"internal error: {type(error).__name__}: {error}"
                self.send("outcome", RunOutcome(name="", state="failed", text=text))

    def stop(self) -> None:
        if self._run:
            self._run.stop()
        else:
            self._scope.cancel()


def _readable(outcome: RunOutcome) -> RunOutcome:
    try:
        check_depth(outcome.value, MAX_JSON_DEPTH - _MOST_DEPTH + 1)
    except InvalidError:
        text = f"theta /{outcome.name} gave a value that is nested more than {_MOST_DEPTH} deep; give a flatter one"
        return RunOutcome(name=outcome.name, state="failed", id=outcome.id, text=text, usage=outcome.usage)
    return outcome


async def serve(pi: Pi, engine: Engine, text: str) -> None:
    """Each line is JSON with an `id`. When the other side goes, its runs are cancelled."""
    version, _, path = text.partition(" ")
    if version != str(VERSION):
        raise PiError("/theta-serve is for the `theta` command of the same version as Pi's Theta package. Update both.")
    outbox, outgoing = anyio.create_memory_object_stream[bytes](math.inf)
    clients: dict[int, _Remote] = {}

    async def write() -> None:
        with suppress(anyio.BrokenResourceError):
            async for line in outgoing:
                await stream.send(line)

    async def answer(number: int, message: dict[str, Any]) -> None:
        await clients[number].run(engine, message["request"])
        del clients[number]

    def sender(number: int) -> Callable[[str, object], None]:
        return lambda key, data: outbox.send_nowait(
            json.dumps({"id": number, key: data}, default=msgspec.to_builtins).encode() + b"\n"
        )

    async with await anyio.connect_unix(path) as stream, anyio.create_task_group() as tasks:
        tasks.start_soon(write)
        lines = BufferedByteReceiveStream(stream)
        with suppress(anyio.IncompleteRead, anyio.BrokenResourceError):
            while True:
                message = json.loads(await lines.receive_until(b"\n", _MOST_BYTES))
                number = message["id"]
                if "request" in message:
                    clients[number] = _Remote(sender(number), message["steps"])
                    tasks.start_soon(answer, number, message)
                elif number in clients:
                    clients[number].stop()
        for client in clients.values():
            client.is_gone = True
        tasks.cancel_scope.cancel()
    await pi.conversation.take_reply()
