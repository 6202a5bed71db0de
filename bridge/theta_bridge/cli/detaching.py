"""`--detach`: a copy of this process carries the run out, in a session of its own, so that no terminal ends it."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import BinaryIO, NoReturn

import msgspec

from ..client import PiProcess, PiProcessError
from ..messages import Event, ResumeRequest, RunOutcome, RunRequest


def detach(request: RunRequest | ResumeRequest, flags: list[str]) -> tuple[list[Event], str | RunOutcome]:
    """Waits until the run has begun. Gives what was said before that, and its id or why it has not begun."""
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(reading)
        _carry_out(request, flags, os.fdopen(writing, "wb", buffering=0))
    os.close(writing)
    events: list[Event] = []
    with open(reading, "rb") as lines:
        for message in map(json.loads, lines):
            if "state" in message:
                return events, msgspec.convert(message, RunOutcome)
            event = msgspec.convert(message, Event)
            if event.kind == "start":
                return events, event.text
            events.append(event)
    return events, _refusal("the process in the background ended before the run began")


def _carry_out(request: RunRequest | ResumeRequest, flags: list[str], parent: BinaryIO) -> NoReturn:
    def tell(message: Event | RunOutcome) -> None:
        """If the parent has been interrupted, this raises, which stops the run."""
        if not parent.closed:
            parent.write(json.dumps(message, default=msgspec.to_builtins).encode() + b"\n")

    def hear(event: Event) -> None:
        tell(event)
        if event.kind == "start":
            parent.close()

    try:
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        with PiProcess(None, flags) as pi:
            tell(pi.run(request, hear))
    except PiProcessError as error:
        with suppress(OSError):
            tell(_refusal(str(error)))
    finally:
        os._exit(0)


def _refusal(reason: str) -> RunOutcome:
    return RunOutcome(name="", state="refused", text=f"theta: {reason}")
