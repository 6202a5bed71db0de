"""`/theta-serve SOCKET`, through which another process runs thetas in this Pi. client.py is the other end.

The protocol is JSON-RPC. The request `run` is answered with an outcome, the notification `event` tells of its progress,
and the notification `stop` stops it. The request `thetas` lists the files that Pi has found and trusts.
"""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec

from theta_bridge.engine.run import Client, Run
from theta_bridge.engine.runner import Engine
from theta_bridge.messages import VERSION, Event, ResumeRequest, RunOutcome, RunRequest, WorkRequest
from theta_bridge.pi import Pi, PiError
from theta_bridge.rpc import Peer
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.limits import MAX_JSON_DEPTH
from theta_interp.schema.validation import InvalidError, check_depth

_MOST_DEPTH = 500  # of a value, for a Python with the usual limit on recursion


class _SocketClient(Client):
    def __init__(self, peer: Peer, number: int) -> None:
        self.is_detached = False
        self.scope = anyio.CancelScope()
        self._peer, self._number = peer, number
        self.stop: Callable[[], None] = self.scope.cancel
        self._taken_over: Path | None = None  # the journal of a run that another Pi has sent to the background

    def hear(self, event: Event) -> None:
        if not self._peer.is_closed:
            self._peer.notify("event", {"run": self._number, "event": msgspec.to_builtins(event)})

    def watch(self, run: Run) -> None:
        self.stop = run.stop

    async def confirm(self, title: str, message: str) -> bool:
        if self._taken_over is None:
            return False
        from .background import may_repeat_what_was_cut  # few sessions need it

        return may_repeat_what_was_cut(self._taken_over)

    async def run(self, pi: Pi, engine: Engine, given: object) -> RunOutcome:
        try:
            request = msgspec.convert(given, RunRequest | ResumeRequest | WorkRequest)
        except msgspec.ValidationError as error:  # `theta_pi` passes on what a script gives it
            return RunOutcome(name="", state="refused", text=f"an argument has the wrong type: {error}")
        if isinstance(request, ResumeRequest) and request.waits_for_lock:
            with suppress(JournalError):  # the engine says so too
                self._taken_over = Store.of(pi.session.agent_dir).find(request.id)
        with self.scope:
            if isinstance(request, WorkRequest):
                from theta_bridge.workers.worker import Worker  # few sessions need it

                worker = Worker(pi, engine, self, request)
                self.stop = worker.stop
                outcome = await worker.work()
            else:
                outcome = await engine.run(request, self)
        await anyio.lowlevel.checkpoint_if_cancelled()  # Pi has gone, which is not the same as being told to stop
        return _readable(outcome)


def _readable(outcome: RunOutcome) -> RunOutcome:
    try:
        check_depth(outcome.value, MAX_JSON_DEPTH - _MOST_DEPTH + 1)
    except InvalidError:
        text = f"theta /{outcome.name} gave a value that is nested more than {_MOST_DEPTH} deep; give a flatter one"
        return RunOutcome(name=outcome.name, state="failed", id=outcome.id, text=text, usage=outcome.usage)
    return outcome


async def serve(pi: Pi, engine: Engine, text: str, thetas: Callable[[], list[Path]]) -> None:
    """Serves until the other side goes. Its runs are then cancelled, except for detached ones, which go on."""
    version, _, path = text.partition(" ")
    if version != str(VERSION):
        raise PiError("/theta-serve is for the `theta` command of the same version as Pi's Theta package. Update both.")
    clients: dict[int, _SocketClient] = {}

    def client_for(params: dict[str, Any]) -> _SocketClient:
        """A `stop` can be handled before the task of its `run` has started."""
        return clients.setdefault(params["run"], _SocketClient(peer, params["run"]))

    async def run(params: dict[str, Any]) -> object:
        client = client_for(params)
        client.wants_steps, client.is_detached = params["steps"], params["detached"]
        try:
            return msgspec.to_builtins(await client.run(pi, engine, params["request"]))
        finally:
            del clients[params["run"]]

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        peer = Peer(connection.fileno(), os.dup(connection.fileno()))
        peer.methods |= {"run": run, "stop": lambda params: client_for(params).stop()}
        peer.methods["thetas"] = lambda _: list(map(str, thetas()))
        async with anyio.create_task_group() as tasks:
            await peer.listen(tasks)
            for client in clients.values():
                if not client.is_detached:
                    client.is_gone = True
                    client.scope.cancel()
    await pi.conversation.take_reply()
