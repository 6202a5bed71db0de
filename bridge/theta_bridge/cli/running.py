"""What `theta run` and `theta resume` share: their options, their progress on stderr, and their output."""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import sys
import termios
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from queue import SimpleQueue
from time import monotonic

from theta_interp.report import harmless, one_line, printable

from ..client import PiProcess, PiProcessError
from ..figures import spending
from ..messages import Event, ResumeRequest, RunOutcome, RunRequest
from .failure import CommandError

_PLAIN_GAP_SECONDS = 5  # between the lines about steps, where a log keeps them all


def add_pi_flags(parser: argparse.ArgumentParser) -> None:
    help_ = "more flags for Pi, as in --pi='--approve --no-extensions'"
    parser.add_argument("--pi", metavar="FLAGS", type=shlex.split, action="extend", default=[], help=help_)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a model or a role, in place of every choice that the theta makes")
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="json: the outcome, and nothing else"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument("--detach", action="store_true", help="print the run's id, and go on in the background")
    add_pi_flags(parser)


def started_pi(flags: list[str], *, cwd: Path | None = None, shares_output: bool = False) -> PiProcess:
    try:
        return PiProcess(cwd, flags, shares_output=shares_output)
    except PiProcessError as error:
        raise CommandError(error) from None


def read_stdin() -> str:
    data = sys.stdin.buffer.read()
    text = data.decode(errors="replace")
    if text.encode() != data:
        print(
            "theta: warning: standard input is not all UTF-8, and has \ufffd for the rest; `iconv` converts it",
            file=sys.stderr,
        )
    return text.removeprefix("\ufeff")


def warn_of_unread_input(advice: str) -> None:
    """Warns of piped input. It reads none, since a loop in the shell may be reading there."""
    with suppress(OSError):
        if not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4))):
            print(f"theta: warning: nothing read the piped input; {advice}", file=sys.stderr)


def carry_out(request: RunRequest | ResumeRequest, arguments: argparse.Namespace, cwd: Path | None = None) -> int:
    """Runs a request in a Pi of its own, and gives the exit status. Ctrl+C stops the run, and a second its `defer`s."""
    if arguments.detach:
        return _detach(request, arguments, cwd)
    inbox: SimpleQueue[Event | RunOutcome] = SimpleQueue()
    progress, signals = _Progress(arguments.format == "json"), list[int]()

    def interrupt(number: int, _: object) -> None:
        signals.append(number)
        stop()

    with started_pi(arguments.pi, cwd=cwd, shares_output=True) as pi:
        stop = pi.start(request, inbox.put, wants_steps=not arguments.quiet)
        usual = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        try:
            while isinstance(outcome := inbox.get(), Event):
                if not (arguments.quiet and outcome.kind == "progress"):
                    progress.show(outcome)
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
            progress.clear()
    _print(outcome, arguments)
    return 128 + signals[0] if signals and outcome.state == "cancelled" else outcome.status


def _detach(request: RunRequest | ResumeRequest, arguments: argparse.Namespace, cwd: Path | None) -> int:
    with started_pi(arguments.pi, cwd=cwd) as pi:
        result = pi.detach(request, lambda event: print(harmless(event.text), file=sys.stderr))
    if isinstance(result, RunOutcome):
        _print(result, arguments)
        return result.status
    print(json.dumps({"id": result, "state": "running"}) if arguments.format == "json" else result)
    if sys.stderr.isatty() and not arguments.quiet:
        print(f"To watch it: theta trace --follow {result}\nTo stop it: theta stop {result}", file=sys.stderr)
    return 0


def _print(outcome: RunOutcome, arguments: argparse.Namespace) -> None:
    try:
        if arguments.format == "json":
            print(json.dumps(outcome.summary()), flush=True)
        else:
            for text in outcome.output:
                _write_out(text)
    except OSError as error:
        if outcome.id:
            error.add_note(f"The output could not be written. To see the run: theta trace {outcome.id}")
        raise
    if outcome.report:
        print(harmless(_with_pi_flags(outcome.report, arguments.pi)), file=sys.stderr)


def _with_pi_flags(report: str, flags: list[str]) -> str:
    """Adds the flags to each command that resumes, which would otherwise run without a guard that they have loaded."""
    shown = [flag for before, flag in pairwise(["", *flags]) if "--api-key" not in (before, flag.partition("=")[0])]
    option = f" --pi={shlex.quote(shlex.join(shown))}" if shown else ""
    return re.sub(r"(?m): theta resume \w+.*", lambda command: command[0] + option, report)


def _write_out(text: str) -> None:
    text = harmless(text) if sys.stdout.isatty() else text
    print(text, end="" if text.endswith("\n") else "\n", flush=True)


class _Progress:
    """One live line on a terminal, and plain lines elsewhere."""

    def __init__(self, keeps_stdout: bool) -> None:
        self._keeps_stdout, self._is_live = keeps_stdout, sys.stderr.isatty()
        self._last_step, self._run_id = monotonic(), ""

    def show(self, event: Event) -> None:
        if event.kind == "start":
            self._run_id = event.text
            return
        self.clear()
        if event.kind == "question":
            if self._run_id and "/" in event.place:  # else the run is suspended at once, and says so
                advice = f"To answer: theta answer {self._run_id} {event.place} ANSWER"
                print(f"A question is open: {one_line(event.text, 200)}\n  {advice}", file=sys.stderr)
        elif event.kind == "print" and not self._keeps_stdout:
            _write_out(event.text)
        elif event.kind not in ("step", "progress"):
            print(harmless(event.text), file=sys.stderr)
        elif self._is_live:
            print(self._line(event)[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
        elif event.kind == "progress" or monotonic() > self._last_step + _PLAIN_GAP_SECONDS:
            self._last_step = monotonic()
            print(self._line(event), file=sys.stderr)

    def clear(self) -> None:
        if self._is_live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _line(self, event: Event) -> str:
        total = event.details.get("total")
        share = f"{event.details.get('done', 0)}/{total} " if total else ""
        return printable(f"[{spending(event.usage)}] {share}{event.text}")
