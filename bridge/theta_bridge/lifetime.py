"""Serves one Pi session, from the shim's first message to its last."""

from __future__ import annotations

import gc
import logging
import os
import sys

import anyio
from anyio.abc import TaskGroup

from . import extensions
from .pi import Pi, PiError
from .pi.last_start import StartRecord
from .pi.link import JsonObject, Link, Session
from .pi.protocol import PROTOCOL
from .rpc import Peer, claim_stdio

_SHUTDOWN_SECONDS = 5
_log = logging.getLogger(__name__)


class _Lifetime:
    def __init__(self, peer: Peer, tasks: TaskGroup) -> None:
        self.over = anyio.Event()
        self._peer, self._tasks = peer, tasks
        self._session: tuple[Link, Pi] | None = None
        peer.methods |= {"flags": extensions.flags, "session.start": self.start, "session.stop": self.stop}
        peer.methods["$/ping"] = lambda _: None

    async def start(self, given: JsonObject) -> None:
        if given["protocol"] != PROTOCOL:
            raise PiError(
                f"The Pi package speaks protocol {given['protocol']}, and the Python package in {sys.prefix} "
                f"speaks {PROTOCOL}. Update both to the same version."
            )
        link = Link(self._peer, self._tasks, Session.from_json(given), StartRecord(given.get("record")))
        self._session = link, Pi(link)
        await extensions.set_up_all(self._session[1])
        link.start.save()

    def stop(self, _: object = None) -> None:
        if self._session:
            self._session[0].is_stopping = True
        self.over.set()

    async def shut_down(self) -> None:
        for handler in self._session[1].on_shutdown if self._session else ():
            try:
                with anyio.move_on_after(_SHUTDOWN_SECONDS):
                    await handler()
            except Exception:
                _log.exception("an extension did not stop cleanly")

    def kill_processes(self) -> None:
        if self._session:
            self._session[1].gate.kill_all()


async def _serve(peer: Peer) -> None:
    # The listener outlives the work, which needs Pi's answers while it winds down.
    async with anyio.create_task_group() as outer:
        async with anyio.create_task_group() as work:
            lifetime = _Lifetime(peer, work)

            async def listen() -> None:
                await peer.listen(work)
                lifetime.stop()
                work.cancel_scope.cancel()

            outer.start_soon(listen)
            await lifetime.over.wait()
            await lifetime.shut_down()
            work.cancel_scope.cancel()
        lifetime.kill_processes()
        outer.cancel_scope.cancel()


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        cause = (
            f": {record.exc_info[0].__name__}: {record.exc_info[1]}" if record.exc_info and record.exc_info[0] else ""
        )
        return f"theta: {record.getMessage()}{cause}"


def serve_session() -> None:
    peer = Peer(*claim_stdio())
    logging.basicConfig()
    if os.environ.get("THETA_DEBUG"):
        logging.getLogger("theta_bridge").setLevel(logging.DEBUG)
    else:
        logging.root.handlers[0].setFormatter(_OneLine())
    extensions.preload()
    gc.freeze()
    anyio.run(_serve, peer)
