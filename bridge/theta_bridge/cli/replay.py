"""Run a theta as it now is over a run's journal, and show its `log` lines.

It makes no request and has no effect. It stops where the journal ends, or where the theta now does something else."""

from __future__ import annotations

import argparse
import sys
from itertools import islice
from pathlib import Path

import anyio

from theta_interp.check.model import Environment
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.rehearsal import Rehearsal
from theta_interp.report import harmless
from theta_interp.run.explaining import describe_failure, describe_panic, logged
from theta_interp.run.text import display
from theta_interp.source import Span
from theta_interp.values import Ok

from ..messages import SHORTFALL_STATUS
from .failure import CommandError
from .journals import opened_run
from .terminal import paint_for
from .test.judging import Judge

_MOST_PANICS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="or its start; default: this folder's latest run")


class _Replay(Rehearsal):
    def log(self, text: str, span: Span, place: str) -> None:
        print(harmless(logged(text, span, Path.cwd())), file=sys.stderr)


def run(arguments: argparse.Namespace) -> int:
    with opened_run(arguments.id) as journal:
        module, replay = Judge().module(Path(journal.run.theta)), _Replay(journal)
        try:
            anyio.run(replay.play, module, Environment())
            if isinstance(replay.ending, Ok | None):  # else its failure is why steps are missing
                replay.raise_if_changed()
        except DivergenceError as difference:
            details = difference.describe(Path.cwd(), paint_for(sys.stderr))
            print(f"theta: /{journal.run.name} has changed since run {journal.id}: {details}", file=sys.stderr)
            return 1
    panics = (describe_panic(panic, call, Path.cwd()) for panic, call in replay.shortfalls.panics.values())
    for text in islice(panics, _MOST_PANICS):
        print(harmless(text), file=sys.stderr)
    if replay.ending is None:
        print(f"The journal ends here; the state of run {journal.id} is `{journal.state}`.", file=sys.stderr)
    elif not isinstance(replay.ending, Ok):
        raise CommandError(describe_failure(journal.run.name, replay.ending, Path.cwd()).removeprefix("theta "))
    elif replay.ending.value is not None:
        text = display(replay.ending.value)
        print(harmless(text) if sys.stdout.isatty() else text)
    if replay.ending is not None and (shortfall := replay.shortfalls.describe()):
        print(harmless(f"theta /{journal.run.name} finished, but {shortfall}."), file=sys.stderr)
        return SHORTFALL_STATUS
    return 0
