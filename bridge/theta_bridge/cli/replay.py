"""Run a theta as it now is over a run's journal, and show its `log` lines.

It makes no request and has no effect. It stops where the journal ends, or where the theta now does something else."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import anyio

from theta_interp.check.model import Environment
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.rehearsal import Rehearsal
from theta_interp.report import harmless
from theta_interp.run.explaining import describe_failure, logged
from theta_interp.run.text import display
from theta_interp.source import Span
from theta_interp.values import Ok

from .failure import CommandError
from .journals import opened_run
from .terminal import paint_for
from .test.judging import Judge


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
            if replay.ending is None or isinstance(replay.ending, Ok):  # else its failure is why steps are missing
                replay.raise_if_changed()
        except DivergenceError as difference:
            details = difference.describe(Path.cwd(), paint_for(sys.stderr))
            print(f"theta: /{journal.run.name} has changed since run {journal.id}: {details}", file=sys.stderr)
            return 1
    if replay.ending is None:
        print(f"The journal ends here; the state of run {journal.id} is `{journal.state}`.", file=sys.stderr)
    elif not isinstance(replay.ending, Ok):
        raise CommandError(describe_failure(journal.run.name, replay.ending, Path.cwd()).removeprefix("theta "))
    elif replay.ending.value is not None:
        text = display(replay.ending.value)
        print(harmless(text) if sys.stdout.isatty() else text)
    return 0
