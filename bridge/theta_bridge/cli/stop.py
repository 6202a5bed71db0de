"""Stop a run that is under way, or one of its subagents, agents or checks.

A stopped run can be resumed. The caller of a stopped subagent gets a `cancelled` error, and goes on."""

from __future__ import annotations

import argparse
from pathlib import Path

from theta_interp.journal.reading import Journal, read
from theta_interp.journal.survey import Survey
from theta_interp.report import printable

from ..orders import OrderError, give
from .failure import CommandError
from .journals import comes_true, opened_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="or its start")
    parser.add_argument("place", metavar="PLACE", nargs="?", help="of a lane or a step, as `theta trace` shows it")


def run(arguments: argparse.Namespace) -> int:
    with opened_store() as store, read(path := store.find(arguments.id)) as journal:
        if journal.state != "running":
            raise CommandError(f"run {journal.id} is not running; its state is `{journal.state}`")
        try:
            if arguments.place is None:
                _stop_run(path, journal)
            else:
                _stop_step(path, journal, arguments.place)
        except OrderError as error:
            raise CommandError(error) from None
    return 0


def _stop_run(path: Path, journal: Journal) -> None:
    give(path, "stop")
    if not comes_true(journal, lambda: journal.state != "running"):
        raise CommandError(f"run {journal.id} has been told to stop, but has not ended yet")
    if journal.state == "finished":
        print(f"Run {journal.id} finished before it could be stopped.")
    else:
        print(f"Stopped run {journal.id}. To continue: theta resume {journal.id}")


def _stop_step(path: Path, journal: Journal, place: str) -> None:
    step, survey = journal.steps.get(place), Survey(journal)
    if not (place and step):
        raise CommandError(f"run {journal.id} has no step `{place[:40]}`; `theta trace {journal.id}` shows the places")
    target = survey.target_of(step, is_stop=True)
    if not target and survey.state(step) != "running":
        raise CommandError(f"step {place} is not running; its state is `{survey.state(step)}`")
    if not (target and target.place):
        advice = f"name a lane that has one at work, or stop the whole run: theta stop {journal.id}"
        raise CommandError(f"step {place} is no subagent, agent or check; {advice}")
    name = printable(f"{survey.name_of(target)} at {target.place}")
    give(path, "stop", target.place)
    if not comes_true(
        journal, lambda: (target.ended is not None and target.cause != "cut_short") or journal.state != "running"
    ):
        raise CommandError(f"{name} has been told to stop, but has not ended yet")
    has_stopped = target.cause == "stopped" if target.kind == "call" else target.failure
    print(f"Stopped {name}." if has_stopped else f"{name} ended before it could be stopped.")
