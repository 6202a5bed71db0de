"""Sends runs to an OpenTelemetry receiver. docs/telemetry.md is the manual.

spans.py reads a journal as spans, and otlp.py sends them. For a run that is under way, __main__.py does that in a
process of its own, so that neither the libraries nor a slow receiver cost the run anything.
"""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.util import find_spec
from mmap import ACCESS_READ, mmap
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import anyio

from ..extras import missing_extra

_LAST_SPANS_SECONDS = 1  # the sender goes on after this, but a container that ends with the run would end it too


class TelemetryError(Exception):
    """Spans were not sent. The message is for the person."""


def send_run(journal: Path, with_content: bool = False) -> int:
    """Sends all that a run has done so far, and gives the number of spans. Raises `TelemetryError`."""
    _need_libraries()
    from .otlp import Sender

    with journal.open("rb") as file:
        sender = Sender(file, journal.stem, with_content)
        sender.catch_up(is_last=True)
    if not sender.sent:
        causes = "OTEL_SDK_DISABLED, OTEL_TRACES_SAMPLER or the run's TRACEPARENT leaves it out, or no step has ended"
        raise TelemetryError(f"no span of run {journal.stem} was sent: {causes}")
    return sender.sent


@asynccontextmanager
async def exporting(journal: Path, warn: Callable[[str], None], with_content: bool = False) -> AsyncIterator[None]:
    """Sends the spans that end while this is open. It should close after the journal's last line is written."""
    try:
        sender = _start_sender(journal, with_content)
    except (TelemetryError, OSError) as error:
        warn(f"theta: this run is not sent to OpenTelemetry: {error}")
        sender = None
    try:
        yield
    finally:
        if sender and (problem := await _finish(sender)):
            warn(f"theta: {problem}\nTo send the run again: theta trace --otel {journal.stem}")


def _start_sender(journal: Path, with_content: bool) -> Popen[bytes]:
    _need_libraries()
    with journal.open("rb") as file:  # a finished journal is moved, so the sender gets it open
        with mmap(file.fileno(), 0, access=ACCESS_READ) as lines:
            start = lines.rfind(b"\n") + 1  # a resume cuts off a line that a crash has torn
        arguments = [journal.stem, file.fileno(), start, int(with_content)]
        command = [sys.executable, "-I", "-X", "utf8", "-m", __name__, *map(str, arguments)]
        return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, pass_fds=[file.fileno()], start_new_session=True)


async def _finish(sender: Popen[bytes]) -> str:
    """Tells the sender that the run is over, and gives what has gone wrong for it so far."""
    assert sender.stdin and sender.stdout
    sender.stdin.close()
    with sender.stdout, anyio.move_on_after(_LAST_SPANS_SECONDS, shield=True):
        await anyio.wait_readable(sender.stdout)
        return os.read(sender.stdout.fileno(), 4000).decode(errors="replace").strip()
    return ""


def _need_libraries() -> None:
    try:
        is_installed = find_spec("opentelemetry.sdk") and find_spec("opentelemetry.exporter.otlp.proto.http")
    except ModuleNotFoundError:
        is_installed = None
    if not is_installed:
        raise TelemetryError(missing_extra("sending a run", "otel"))
