"""A peer: one JSON text a line, requests in both directions at once, and cancellation."""

from __future__ import annotations

import json
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from inspect import isawaitable
from itertools import count
from typing import Any

import anyio
from anyio.abc import TaskGroup

Handler = Callable[[Any], Any]  # takes the parameters, and may be async unless it serves a notification

_CANCEL = "$/cancel"
_CANCEL_GRACE_SECONDS = 1.5
_FAILED, _UNKNOWN_METHOD, _CANCELLED = -32000, -32601, -32800
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode  # ASCII escapes keep lone surrogates
_log = logging.getLogger(__name__)


class RequestError(Exception):
    """A request failed, for a reason that is fit to show as it is. Raised by the other side, or for it."""


class _Reply:
    def __init__(self) -> None:
        self.arrived = anyio.Event()
        self.message: dict[str, Any] = {}


class Peer:
    def __init__(self, reading: int, writing: int) -> None:
        self.methods: dict[str, Handler] = {}
        self._reading, self._output = reading, open(writing, "wb")  # noqa: SIM115
        self._writing = threading.Lock()
        self._ids = count(1)
        self._awaited: dict[int, _Reply] = {}
        self._serving: dict[object, anyio.CancelScope] = {}
        self.is_closed = False

    async def listen(self, tasks: TaskGroup) -> None:
        """Takes messages until the other side closes, which fails the requests that it has not answered.

        Its requests are served in `tasks`.
        """
        pieces: list[bytes] = []
        while True:
            await anyio.wait_readable(self._reading)
            try:
                chunk = os.read(self._reading, 1 << 18)
            except ConnectionResetError:
                break
            if not chunk:
                break
            *finished, rest = chunk.split(b"\n")
            for last_piece in finished:
                self._receive(b"".join([*pieces, last_piece]), tasks)
                pieces.clear()
            pieces.append(rest)
        self.is_closed = True
        for reply in self._awaited.values():
            reply.arrived.set()

    async def request(self, method: str, params: object = None) -> Any:
        """When cancelled, this tells the other side, and gives it a moment to really stop."""
        await anyio.lowlevel.checkpoint_if_cancelled()
        request_id = next(self._ids)
        reply = self._awaited[request_id] = _Reply()
        try:
            self._send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
            if not self.is_closed:
                await reply.arrived.wait()
        except anyio.get_cancelled_exc_class():
            self.notify(_CANCEL, {"id": request_id})
            with anyio.move_on_after(0 if self.is_closed else _CANCEL_GRACE_SECONDS, shield=True):
                await reply.arrived.wait()
            raise
        finally:
            del self._awaited[request_id]
        if not reply.message:
            await anyio.lowlevel.checkpoint()  # work that is cancelled for the same reason ends so, and does not fail
            raise RequestError("the other process has ended")
        if "error" in reply.message:
            raise RequestError(reply.message["error"]["message"])
        return reply.message.get("result")

    def notify(self, method: str, params: object = None) -> None:
        """Messages arrive in the order in which they are sent. Any thread may call this."""
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def _send(self, message: dict[str, object]) -> None:
        line = _encode(message).encode() + b"\n"
        # Node always reads, so this does not block for long. If it has gone, `listen` is about to end.
        with self._writing, suppress(ConnectionError):
            self._output.write(line)
            self._output.flush()

    def _receive(self, line: bytes, tasks: TaskGroup) -> None:
        try:
            message = json.loads(line)
            method, request_id = message.get("method"), message.get("id")
            if method is None:
                if reply := self._awaited.get(request_id):
                    reply.message = message
                    reply.arrived.set()
            elif method == _CANCEL:
                if scope := self._serving.get(message["params"]["id"]):
                    scope.cancel()
            elif isinstance(request_id, int | str):  # a float might be infinite, and so could not be sent back
                self._serving[request_id] = scope = anyio.CancelScope()
                tasks.start_soon(self._serve, request_id, method, message.get("params"), scope)
            elif request_id is None and (handler := self.methods.get(method)):
                handler(message.get("params"))
        except Exception:
            _log.exception("a message from Pi was dropped")

    async def _serve(self, request_id: object, method: str, params: object, scope: anyio.CancelScope) -> None:
        """Every request is answered, a cancelled one too: that is how the other side knows that it is over."""
        code, reason = _CANCELLED, "Cancelled"
        try:
            with scope:
                if method not in self.methods:
                    code, reason = _UNKNOWN_METHOD, f"Python no longer serves {method}. Try /reload."
                    return
                result = self.methods[method](params)
                self._send(
                    {"jsonrpc": "2.0", "id": request_id, "result": await result if isawaitable(result) else result}
                )
                reason = ""
        except RequestError as error:
            code, reason = _FAILED, str(error)
        except Exception as error:
            _log.debug("%s failed", method, exc_info=True)
            code, reason = _FAILED, f"internal error in {method}: {type(error).__name__}: {error}"
        finally:
            self._serving.pop(request_id, None)
            if reason:
                self._send({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": reason}})
