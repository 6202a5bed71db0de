"""Make the calls that other machines send to a queue.

Whoever can write to the queue can run code here. SIGTERM or Ctrl+C lets the worker finish what it has; a second one
hands that back to the queue."""

from __future__ import annotations

import argparse
import os
import signal
import socket
import sys
from queue import SimpleQueue

from theta_interp.report import harmless

from ..messages import Event, RunOutcome, WorkRequest
from .failure import CommandError
from .running import add_pi_flags, started_pi

_MOST_SLOTS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--queue", required=True, help="as `with { on }` and `theta run --on` name it")
    parser.add_argument("--slots", metavar="N", type=int, default=4, help="how many calls it makes at once (4)")
    parser.add_argument("--tools", metavar="A,B", help="the only tools that a call may use")
    parser.add_argument("--name", help="what callers see it as (HOST:PID)")
    add_pi_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if not 1 <= arguments.slots <= _MOST_SLOTS:
        raise CommandError(f"--slots takes a number from 1 to {_MOST_SLOTS}")
    if not arguments.queue.strip():
        raise CommandError("--queue needs a name")
    request = WorkRequest(
        queue=arguments.queue,
        slots=arguments.slots,
        name=arguments.name or f"{socket.gethostname()}:{os.getpid()}",
        tools=None if arguments.tools is None else arguments.tools.replace(",", " ").split(),
    )
    inbox: SimpleQueue[Event | RunOutcome] = SimpleQueue()
    with started_pi(arguments.pi, shares_output=True) as pi:
        stop = pi.start(request, inbox.put)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: stop())
        while isinstance(message := inbox.get(), Event):
            print(harmless(message.text), file=sys.stderr, flush=True)
    if message.state not in ("finished", "cancelled"):
        raise CommandError(message.text)
    return message.status
