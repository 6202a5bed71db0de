"""Orders for a run that is under way, from any process of its owner. engine/control_channel.py is the other end.

They go through a named pipe beside the journal, and each is answered through a pipe of its own. A socket would do with
one, but its path may be only about 100 bytes long, and a sandbox that guards files may let an agent connect to it.
"""

from __future__ import annotations

import errno
import json
import os
import select
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from theta_interp.source import reason_of

MOST_CHARACTERS = 4000  # of a message or an answer, so that an order fits in the pipe
_ANSWER_SECONDS = 5

Action = Literal["steer", "stop", "restart", "pause", "unpause", "answer", "suspend"]


class Order(Struct):
    action: Action
    place: str  # empty for the run itself
    text: str
    sender: Annotated[str, Meta(pattern=r"\A[0-9a-f]+\Z")]  # names the pipe for the answer


class Answer(Struct):
    place: str = ""  # of the call that got the order
    refusal: str | None = None


class OrderError(Exception):
    """The order was not carried out. The message says why."""


class NotRunningError(OrderError):
    """Nobody takes the run's orders."""


def pipe_of(journal: Path, sender: str = "") -> Path:
    return journal.with_suffix(f".{sender}.answer" if sender else ".orders")


def give(journal: Path, action: Action, place: str = "", text: str = "") -> str:
    """Waits until the run has taken the order, and gives the place of the call that got it."""
    if len(text) > MOST_CHARACTERS:
        raise OrderError(f"the message is longer than {MOST_CHARACTERS:,} characters")
    order = Order(action, place, text, os.urandom(5).hex())
    try:
        answer = _exchange(journal, order)
    except TimeoutError:
        raise OrderError(f"run {journal.stem} did not answer in {_ANSWER_SECONDS} s; is its Pi suspended?") from None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENXIO, errno.EPIPE):
            raise NotRunningError(f"run {journal.stem} cannot be reached: it is not under way") from None
        raise OrderError(f"run {journal.stem} cannot be reached: {reason_of(error)}") from None
    if answer.refusal:
        raise OrderError(answer.refusal)
    return answer.place


def _exchange(journal: Path, order: Order) -> Answer:
    with ExitStack() as undo:
        orders = os.open(pipe_of(journal), os.O_WRONLY | os.O_NONBLOCK)
        undo.callback(os.close, orders)
        own = pipe_of(journal, order.sender)
        os.mkfifo(own, 0o600)
        undo.callback(own.unlink)
        answers = os.open(own, os.O_RDWR | os.O_NONBLOCK)
        undo.callback(os.close, answers)
        os.write(orders, json.dumps(msgspec.to_builtins(order)).encode() + b"\n")
        if not select.select([answers], [], [], _ANSWER_SECONDS)[0]:
            raise TimeoutError
        return msgspec.convert(json.loads(os.read(answers, 65_536)), Answer)
