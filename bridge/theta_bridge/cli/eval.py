"""Run thetas over cases, and say which file or model does best.

The same command goes on where it stopped. The status is 1 if the eval is incomplete or a score is under --min-score."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import to_builtins

from theta_interp.diagnostics import count
from theta_interp.report import harmless
from theta_interp.source import PROGRAM_SUFFIXES, reason_of

from ..client import PiProcess, PiProcessError
from ..evals import store
from ..evals.cases import Case, read_cases, refuse
from ..evals.checkouts import Checkouts, head_commit
from ..evals.options import MOST_RUNS, add_arguments
from ..evals.page import page_of
from ..evals.progress import Progress
from ..evals.report import Report, report_on
from ..evals.runner import Runner
from ..evals.scoring import what_judge_lacks
from ..evals.text import lines_of
from ..evals.thetas import Theta, load, refuse_twins
from ..evals.trials import Trial, Trials, plan
from ..messages import Conditions
from . import pages
from .failure import CommandError
from .running import started_pi
from .terminal import paint_for

__all__ = ["add_arguments", "run"]

_MOST_REASONS = 5


def run(arguments: argparse.Namespace) -> int:
    _check_paths(arguments)
    cases = read_cases(arguments.cases)
    runs = len(cases) * len(arguments.files) * max(1, len(arguments.model)) * arguments.repeat
    if runs > MOST_RUNS:
        raise CommandError(f"that makes {runs:,} runs, and an eval takes {MOST_RUNS:,} at most")
    commit = head_commit() if arguments.worktree else None
    try:
        with started_pi(arguments.pi) as pi:
            variants, judge = _load(pi, cases, commit, arguments)
            runner = Runner(pi, arguments.budget, arguments.redo)
            checkouts = Checkouts(commit, lambda text: runner.warn(f"theta: warning: {text}")) if commit else None
            with _planned(variants, judge, cases, arguments) as (trials, judging), _caught_signals() as signals:
                progress = Progress(trials, runner.ledger, arguments.quiet)
                Trials(runner, judging, checkouts).carry_out(trials, arguments.jobs, progress.tick, signals)
                progress.end()
    except PiProcessError as error:
        raise CommandError(error) from None
    except OSError as error:
        raise CommandError(f"{error.filename} cannot be used: {reason_of(error)}") from None

    report = report_on(variants, trials, arguments.repeat)
    if arguments.format == "json":
        print(json.dumps(report, default=to_builtins, indent=2))
    elif report.variants:
        print(*lines_of(report, paint_for(sys.stdout)), sep="\n")
    sys.stdout.flush()
    shortfalls = list(_shortfalls(report, arguments.min_score))
    for note in (*runner.warnings, *_notes(trials, runner.why_stopped, arguments), *shortfalls):
        print(harmless(note), file=sys.stderr)
    if arguments.html and report.variants:
        pages.write(arguments.html, page_of(report))
    if signals and not report.complete:
        return 128 + signals[0]
    return int(bool(shortfalls) or not report.complete)


def _check_paths(arguments: argparse.Namespace) -> None:
    if arguments.cases.suffix in PROGRAM_SUFFIXES:
        raise CommandError(f"the last file must hold the cases, and {arguments.cases} is a theta")
    for file in filter(None, [*arguments.files, arguments.judge]):
        if file.suffix not in PROGRAM_SUFFIXES or not os.path.isfile(file):
            raise CommandError(f"{file} is not a .theta file" if os.path.exists(file) else f"there is no file {file}")
    if arguments.html:
        pages.check_place(arguments.html)


def _load(
    pi: PiProcess, cases: Sequence[Case], commit: str | None, arguments: argparse.Namespace
) -> tuple[list[Theta], Theta | None]:
    """The variants and the judge. Whatever can be known to be wrong is refused here, before any request."""
    setting = [str(Path.cwd()), arguments.pi]
    judge = load(pi, arguments.judge, Conditions(is_isolated=True), setting) if arguments.judge else None
    if commit:  # a judge looks at the checkout, which is gone once it has, so another judge needs other runs
        setting += [commit, judge and judge.key]
    variants = [
        load(pi, file, Conditions(model=model, budget=arguments.run_budget, is_isolated=True), setting)
        for file in arguments.files
        for model in arguments.model or [None]
    ]
    refuse_twins(variants)
    problems = []
    for case in cases:
        found = [variant.misfit(case.arguments) for variant in variants]
        found.append(what_judge_lacks(judge, case) if judge else None)
        problems += [(case.line, problem) for problem in found if problem]
    refuse(arguments.cases, problems)
    return variants, judge


@contextmanager
def _planned(
    variants: Sequence[Theta], judge: Theta | None, cases: Sequence[Case], arguments: argparse.Namespace
) -> Iterator[tuple[list[Trial], tuple[Theta, Path] | None]]:
    """The trials, and the judge with its folder. The folders are locked meanwhile."""
    with ExitStack() as locks:
        folders = {variant: locks.enter_context(store.held(variant.key)) for variant in variants}
        judging = (judge, locks.enter_context(store.held(f"judge-{judge.key}", is_shared=True))) if judge else None
        store.prune()
        trials = plan(folders, cases, arguments.repeat)
        if arguments.fresh:
            for trial in trials:
                trial.folder.clear()
        yield trials, judging


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """The signals that have come. They are only noted, since a handler must not wait for a lock."""
    signals: list[int] = []
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    usual = {number: signal.signal(number, lambda number, _: signals.append(number)) for number in endings}
    try:
        yield signals
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _notes(trials: Sequence[Trial], why_stopped: str | None, arguments: argparse.Namespace) -> Iterator[str]:
    """What the reader of the table must know about how it came about."""
    again = "The same command without --fresh" if arguments.fresh else "The same command"
    if kept := sum(trial.was_kept for trial in trials):
        yield f"Kept {count(kept, 'run')} from an earlier eval; --fresh runs everything again."
    if not arguments.judge and (unchecked := {trial.case for trial in trials if not trial.case.has_expected}):
        yield f"With no `expected` and no --judge, any run that finishes scores 1 in {count(len(unchecked), 'case')}."
    if unanswered := sum(trial.result.is_providers_fault for trial in trials if trial.result):
        yield f"{count(unanswered, 'run')} scored 0 because a request failed. {again} tries that request again."
    unscored = [trial for trial in trials if trial.score is None]
    reasons = Counter(trial.reason for trial in unscored if trial.reason)
    for reason, times in reasons.most_common(_MOST_REASONS):
        first = next(trial for trial in unscored if trial.reason == reason)
        yield f"No score for {count(times, 'run')}, the first at line {first.case.line}: {reason}"
    if unscored:
        state = f"stopped: {why_stopped}" if why_stopped else "is incomplete"
        yield f"theta: the eval {state}"
        yield f"{len(trials) - len(unscored)} of {count(len(trials), 'run')} scored. {again} goes on from there."


def _shortfalls(report: Report, least: float | None) -> Iterator[str]:
    for variant in report.variants:
        if least is not None and variant.score < least:
            yield f"theta: {variant.name} scores {variant.score:.4g}, which is under --min-score {least:g}"
