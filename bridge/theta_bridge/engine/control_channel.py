"""Takes a run's orders from the pipe beside its journal. orders.py is the other end."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import assert_never

import anyio
import msgspec

from theta_interp.source import reason_of

from ..messages import Event
from ..orders import Answer, Order, pipe_of
from .controls import ControlError, Controls
from .run import Run


@contextmanager
def taking_orders(run: Run, controls: Controls) -> Iterator[None]:
    """Listens for orders. That is outside the run's scope, so that a second `stop` can end the first one's cleanup."""
    if not run.writer:
        yield
        return
    journal, scope = run.writer.path, anyio.CancelScope()
    path = pipe_of(journal)
    try:
        path.unlink(missing_ok=True)  # a killed process leaves it behind
        os.mkfifo(path, 0o600)
        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, or it would end with each sender
    except OSError as error:
        run.client.hear(Event("warning", f"theta /{run.name} runs, but takes no orders: {path}: {reason_of(error)}"))
    else:
        run.backend.start_soon(partial(_listen, run, controls, journal, pipe, scope))
    try:
        yield
    finally:
        scope.cancel()
        with suppress(OSError):
            path.unlink()


async def _listen(run: Run, controls: Controls, journal: Path, pipe: int, scope: anyio.CancelScope) -> None:
    rest = b""
    with open(pipe, "rb", buffering=0) as orders, scope:
        while True:
            await anyio.wait_readable(pipe)
            *lines, rest = (rest + (orders.read(65_536) or b"")).split(b"\n")
            for line in lines:
                with suppress(OSError, ValueError, msgspec.ValidationError):  # there is nobody to tell
                    _answer(run, controls, journal, msgspec.convert(json.loads(line), Order))


def _answer(run: Run, controls: Controls, journal: Path, order: Order) -> None:
    """The sender's pipe is opened first: an order that it has given up on is not carried out."""
    sender = os.open(pipe_of(journal, order.sender), os.O_WRONLY | os.O_NONBLOCK)
    with open(sender, "wb", buffering=0) as answers:
        try:
            answer = Answer(_obey(run, controls, order))
        except ControlError as error:
            answer = Answer(refusal=str(error))
        answers.write(json.dumps(msgspec.to_builtins(answer)).encode())


def _obey(run: Run, controls: Controls, order: Order) -> str:
    if run.is_over.is_set():
        raise ControlError(f"run {run.id} has ended")
    match order.action:
        case "stop" if not order.place:
            run.stop()
        case "stop":
            return controls.stop(order.place)
        case "restart":
            return controls.restart(order.place)
        case "steer":
            return controls.steer(order.place, order.text)
        case "answer":
            controls.answer(order.place, order.text)
        case "suspend":
            controls.suspend(order.text)
        case "pause":
            controls.pause()
        case "unpause":
            controls.unpause()
        case _:
            assert_never(order.action)
    return ""
