"""What an eval has found, as plain data. It is what `--format json` prints; docs/evals.md describes it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean, median
from typing import Any

from msgspec import Struct

from theta_interp.budget import NOTHING

from . import stats
from .cases import Case
from .scoring import expected_of
from .thetas import Theta, names_of
from .trials import Trial

VERSION = 1


class RunReport(Struct):
    case: int  # its position in `cases`
    repeat: int
    id: str | None
    state: str
    score: float
    reason: str | None
    value: Any
    error: str | None
    repairs: int
    usage: dict[str, float]
    seconds: float
    journal: str | None
    patch: str | None


class VariantReport(Struct):
    name: str
    file: str
    model: str | None
    score: float
    interval: tuple[float, float]
    failures: int
    repairs: int
    requests: int
    tokens: int
    cost: float
    median_seconds: float
    runs: list[RunReport]


class CaseReport(Struct):
    name: str
    line: int
    arguments: dict[str, Any]
    expected: Any
    scores: list[float]  # for each variant, the mean of its repeats
    differs: bool


class Comparison(Struct):
    better: str
    worse: str
    difference: float
    wins: int
    losses: int
    p_value: float
    could_be_chance: bool


class Report(Struct, kw_only=True):
    version: int = VERSION
    complete: bool
    repeat: int
    best: str | None = None
    variants: list[VariantReport] = []
    cases: list[CaseReport] = []
    comparisons: list[Comparison] = []
    judge_cost: float = 0.0


def report_on(variants: Sequence[Theta], trials: Sequence[Trial], repeat: int) -> Report:
    """A case counts only if all its runs have a score, so that every variant is measured on the same cases."""
    unscored = {trial.case for trial in trials if trial.score is None}
    counted = [trial for trial in trials if trial.case not in unscored]
    report = Report(complete=not unscored, repeat=repeat)
    report.judge_cost = _rounded(sum(trial.judgement.usage.cost for trial in trials if trial.judgement))
    if not counted:
        return report

    scores: defaultdict[tuple[Case, Theta], list[float]] = defaultdict(list)
    arguments: defaultdict[Case, dict[str, Any]] = defaultdict(dict)  # of all the variants
    first_trials: dict[Case, Trial] = {}
    for trial in counted:
        scores[trial.case, trial.variant].append(trial.score or 0.0)
        arguments[trial.case] |= trial.arguments
        first_trials.setdefault(trial.case, trial)
    positions = {case: position for position, case in enumerate(first_trials)}
    for case in positions:
        means = [fmean(scores[case, variant]) for variant in variants]
        differs = bool(stats.differences([max(means)], [min(means)]))
        first = first_trials[case]
        expected = expected_of(case, first.variant, first.result and first.result.value) if case.has_expected else None
        report.cases.append(CaseReport(case.name, case.line, arguments[case], expected, means, differs))

    columns = [[case.scores[column] for case in report.cases] for column in range(len(variants))]
    for variant, name, column in zip(variants, names_of(variants), columns, strict=True):
        own = [trial for trial in counted if trial.variant is variant]
        report.variants.append(_variant(variant, name, column, own, positions))
    if report.complete:  # the cases that are missing may be the hard ones
        ranked = sorted(zip(report.variants, columns, strict=True), key=lambda pair: rank(pair[0]))
        report.best, report.comparisons = ranked[0][0].name, _comparisons(ranked)
    return report


def rank(variant: VariantReport) -> tuple[float, float]:
    """The best sorts first. Of two with one score, it is the cheaper."""
    return -variant.score, variant.cost


def _variant(
    variant: Theta, name: str, scores: list[float], trials: list[Trial], positions: dict[Case, int]
) -> VariantReport:
    runs = [_run(trial, positions[trial.case]) for trial in trials]
    usage = sum((trial.result.usage for trial in trials if trial.result), NOTHING)
    return VariantReport(
        name=name,
        file=str(variant.file),
        model=variant.conditions.model,
        score=_rounded(fmean(scores)),
        interval=stats.interval(scores),
        failures=sum(run.state == "failed" for run in runs),
        repairs=sum(run.repairs for run in runs),
        requests=usage.requests,
        tokens=usage.tokens,
        cost=_rounded(usage.cost),
        median_seconds=_rounded(median(run.seconds for run in runs)),
        runs=runs,
    )


def _run(trial: Trial, position: int) -> RunReport:
    result, journal = trial.result, trial.folder.journal()
    assert result and trial.score is not None
    return RunReport(
        case=position,
        repeat=trial.repeat,
        id=result.id,
        state="finished" if result.error is None else "failed",
        score=trial.score,
        reason=trial.reason,
        value=result.value,
        error=result.error,
        repairs=result.repairs,
        usage=result.usage.totals(),
        seconds=result.seconds,
        journal=str(journal) if journal else None,
        patch=str(trial.folder.patch) if trial.folder.patch.exists() else None,
    )


def _comparisons(ranked: list[tuple[VariantReport, list[float]]]) -> list[Comparison]:
    """All pairs, since which one is the best is only known from the same scores."""
    pairs = [
        (better, worse, stats.differences(first, second))
        for (better, first), (worse, second) in combinations(ranked, 2)
    ]
    p_values = stats.adjusted([stats.p_value(gaps) for _, _, gaps in pairs])
    return [
        Comparison(
            better=better.name,
            worse=worse.name,
            difference=_rounded(better.score - worse.score),
            wins=sum(gap > 0 for gap in gaps),
            losses=sum(gap < 0 for gap in gaps),
            p_value=p_value,
            could_be_chance=p_value >= stats.LEVEL,
        )
        for (better, worse, gaps), p_value in zip(pairs, p_values, strict=True)
    ]


def _rounded(number: float) -> float:
    """Without the error of summing, which would break a tie or miss `--min-score`."""
    return round(number, 12)
