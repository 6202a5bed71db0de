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
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from msgspec import to_builtins

from theta_interp.diagnostics import count
from theta_interp.report import harmless
from theta_interp.secrets import Secrets
from theta_interp.source import PROGRAM_SUFFIXES, reason_of, short_path

from ...client import PiProcess, PiProcessError
from ...evals import EvalError, store
from ...evals.cases import Case, Expectation, read_cases
from ...evals.checkouts import Checkouts, head_commit, ignored_paths
from ...evals.files import Project
from ...evals.inputs import OUTSIDE, Inputs
from ...evals.report import Report, report_on
from ...evals.rows import refuse
from ...evals.runner import Runner
from ...evals.scoring import problems_with
from ...evals.text import lines_of
from ...evals.thetas import Theta, load, refuse_twins
from ...evals.trials import Trial, Trials, plan, withhold_shared_scores
from ...messages import Conditions
from ...pages.eval import page_of
from .. import pages
from ..failure import CommandError
from ..running import started_pi
from ..terminal import paint_for
from .options import MOST_RUNS, add_arguments
from .progress import Progress

__all__ = ["add_arguments", "run"]

_MOST_REASONS = 5


def run(arguments: argparse.Namespace) -> int:
    _check_paths(arguments)
    try:
        commit = head_commit() if arguments.worktree else None
        with started_pi(arguments.pi) as pi:
            variants, judge = _load(pi, commit, arguments)
            cases = _cases(variants, judge, arguments)
            runner = Runner(pi, arguments.budget, arguments.redo)
            trials, signals = _carry_out(variants, judge, cases, commit, runner, arguments)
    except (EvalError, PiProcessError) as error:
        raise CommandError(error) from None
    except OSError as error:
        raise CommandError(f"{error.filename} cannot be used: {reason_of(error)}") from None

    report = report_on(variants, trials, arguments.repeat)
    if arguments.format == "json":
        print(json.dumps(Secrets.of(Path.cwd()).mask(to_builtins(report)), indent=2))
    elif report.variants:
        print(*lines_of(report, paint_for(sys.stdout)), sep="\n")
    sys.stdout.flush()
    shortfalls = list(_shortfalls(report, arguments.min_score))
    for note in (*runner.warnings, *_notes(trials, runner, arguments), *shortfalls):
        print(harmless(note), file=sys.stderr)
    if arguments.html and report.variants:
        pages.write(arguments.html, page_of(report, Secrets.of(Path.cwd())))
    if signals and not report.complete:
        return 128 + signals[0]
    return int(bool(shortfalls) or not report.complete)


def _check_paths(arguments: argparse.Namespace) -> None:
    if arguments.cases.suffix in PROGRAM_SUFFIXES:
        raise CommandError(f"the last file must hold the cases, and {arguments.cases} is a theta")
    if not os.path.exists(arguments.cases):
        raise CommandError(f"there is no file {arguments.cases}")
    for file in filter(None, [*arguments.files, arguments.judge]):
        if file.suffix not in PROGRAM_SUFFIXES or not os.path.isfile(file):
            raise CommandError(f"{file} is not a .theta file" if os.path.exists(file) else f"there is no file {file}")
    if arguments.html:
        pages.check_place(arguments.html)


def _load(pi: PiProcess, commit: str | None, arguments: argparse.Namespace) -> tuple[list[Theta], Theta | None]:
    """The variants and the judge."""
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
    return variants, judge


def _cases(variants: Sequence[Theta], judge: Theta | None, arguments: argparse.Namespace) -> list[Case]:
    """Whatever can be known to be wrong with them is refused here, before any request."""
    cases = read_cases(arguments.cases, variants, judge, Expectation(arguments.expected, arguments.expected_pattern))
    runs = len(cases) * len(variants) * arguments.repeat
    if runs > MOST_RUNS:
        raise CommandError(f"that makes {runs:,} runs, and an eval takes {MOST_RUNS:,} at most")
    refuse(arguments.cases, [(case.line, each) for case in cases for each in problems_with(case, variants, judge)])
    return cases


def _carry_out(
    variants: Sequence[Theta],
    judge: Theta | None,
    cases: Sequence[Case],
    commit: str | None,
    runner: Runner,
    arguments: argparse.Namespace,
) -> tuple[list[Trial], list[int]]:
    """The trials as far as they have come, and the signals that have stopped them."""
    with ExitStack() as stack:
        homes = {variant: stack.enter_context(store.held(variant.key)) for variant in variants}
        trials = plan(homes, cases, arguments.repeat)
        if judge:
            homes[judge] = stack.enter_context(store.held(f"judge-{judge.key}", is_shared=True))
        store.prune()
        for trial in trials if arguments.fresh else ():
            trial.folder.clear()

        own_files = [
            arguments.cases,
            *filter(None, [arguments.html]),
            *(path for each in homes for path in each.stamps),
        ]
        project = Project(Path.cwd(), own_files, ignored_paths() if commit else None)
        inputs = {theta: Inputs(theta, home, project, arguments.pi, arguments.keep) for theta, home in homes.items()}
        if expired := sum(inputs[trial.variant].has_expired(trial.folder) for trial in trials):
            why = "the servers that they reached may have changed"
            print(f"Making {count(expired, 'run')} again, as {why}; --keep uses them as they are.", file=sys.stderr)
        checkouts = Checkouts(commit, lambda text: runner.warn(f"theta: warning: {text}")) if commit else None
        progress = Progress(trials, runner.ledger, arguments.quiet)
        work = Trials(runner, inputs, (judge, homes[judge]) if judge else None, checkouts)
        with closing(project), _caught_signals() as signals:
            work.carry_out(trials, arguments.jobs, progress.tick, signals)
        progress.end()

        written = {name for variant in variants for name in project.written.get(homes[variant], ())}
        if written and not commit and len(trials) > 1:
            example = short_path(Path(min(written)), Path.cwd())
            runner.warn(f"theta: warning: the runs share one folder, and have written {example} there; see --worktree")
            if judge and len(trials) > len(cases) and inputs[judge].may_have_read(written):
                withhold_shared_scores(trials, example)
        if all(trial.score is not None for trial in trials):
            work.expire(trials)
    return trials, signals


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


def _notes(trials: Sequence[Trial], runner: Runner, arguments: argparse.Namespace) -> Iterator[str]:
    """What the reader of the table must know about how it came about."""
    again = "The same command without --fresh" if arguments.fresh else "The same command"
    if kept := sum(trial.was_kept for trial in trials):
        yield f"Kept {count(kept, 'run')} from an earlier eval; --fresh runs everything again."
    if not arguments.judge and (unchecked := {trial.case for trial in trials if not trial.case.has_expected}):
        yield f"With no `expected` and no --judge, any run that finishes scores 1 in {count(len(unchecked), 'case')}."
    for change, times in runner.changes.most_common(_MOST_REASONS):
        if change != OUTSIDE:  # which was said before the runs
            yield f"Discarded {count(times, 'run')} of an earlier eval, as {change} has changed."
    unscored = [trial for trial in trials if trial.score is None]
    reasons = Counter(trial.reason for trial in unscored if trial.reason)
    for reason, times in reasons.most_common(_MOST_REASONS):
        first = next(trial for trial in unscored if trial.reason == reason)
        yield f"No score for {count(times, 'run')}, the first at line {first.case.line}: {reason}"
    if unscored:
        state = f"stopped: {runner.why_stopped}" if runner.why_stopped else "is incomplete"
        yield f"theta: the eval {state}"
        yield f"{len(trials) - len(unscored)} of {count(len(trials), 'run')} scored. {again} goes on from there."


def _shortfalls(report: Report, least: float | None) -> Iterator[str]:
    for variant in report.variants if report.complete else ():
        if least is not None and variant.score < least:
            yield f"theta: {variant.name} scores {variant.score:.4g}, which is under --min-score {least:g}"
