"""A report in words and tables. The page uses the same cells and sentences."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from wcwidth import wcswidth

from theta_interp.diagnostics import count
from theta_interp.report import Paint, one_line, printable

from .report import CaseReport, Report, RunReport, VariantReport, rank

_MOST_CASES, _MOST_ERRORS, _CELL = 20, 3, 32


def lines_of(report: Report, paint: Paint) -> Iterator[str]:
    yield from (heading(report), "")
    yield from _table(summary_rows(report), paint, first_figure=1)
    for lines in (_differences(report, paint), _failures(report), conclusions(report)):
        if paragraph := list(lines):
            yield from ("", *paragraph)


def heading(report: Report) -> str:
    runs = count(len(report.cases) * report.repeat, "run")
    partly = "" if report.complete else " (incomplete)"
    return f"{count(len(report.cases), 'case')}{partly}, {runs} of each variant"


def summary_rows(report: Report) -> list[list[str]]:
    rows = [["Variant", "Score", "95% interval", "Failures", "Repairs", "Cost", "Median time"]]
    for variant in sorted(report.variants, key=rank):
        low, high = variant.interval
        scores = [f"{variant.score:.2f}", f"{low:.2f} to {high:.2f}"]
        spent = [dollars(variant.cost), f"{variant.median_seconds:.2f} s"]
        rows.append([variant.name, *scores, str(variant.failures), str(variant.repairs), *spent])
    return rows


def conclusions(report: Report) -> Iterator[str]:
    if not report.complete:
        yield "The eval is incomplete, so no variant is called the best."
    for each in report.comparisons:
        if each.better != report.best:
            continue
        better, worse = printable(each.better), printable(each.worse)
        lead = f"leads {worse} by {each.difference:.2g}" if each.difference else f"ties with {worse}"
        yield f"{better} {lead}: better on {count(each.wins, 'case')}, worse on {each.losses}."
        if each.difference:
            p_value = "p < 0.001" if each.p_value < 0.001 else f"p = {each.p_value:.3f}"
            yield f"That {'could' if each.could_be_chance else 'is unlikely to'} be chance ({p_value})."
    if report.judge_cost:
        yield f"The judge cost {dollars(report.judge_cost)} more."


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:.2f}"


def runs_by_case(variant: VariantReport) -> dict[int, list[RunReport]]:
    runs = defaultdict(list)
    for run in variant.runs:
        runs[run.case].append(run)
    return runs


def what_it_gave(run: RunReport, case: CaseReport) -> str:
    """Of an object, only the fields that are expected, if it has any."""
    value = run.value
    if isinstance(value, dict) and isinstance(case.expected, dict):
        value = {key: value[key] for key in case.expected if key in value} or value
    return "failed" if run.state == "failed" else json.dumps(value, ensure_ascii=False)


def _differences(report: Report, paint: Paint) -> Iterator[str]:
    """With one variant, they are its differences from a full score."""
    is_alone = len(report.variants) == 1
    chosen = [n for n, case in enumerate(report.cases) if case.differs or (is_alone and case.scores[0] < 1)]
    if not chosen:
        return
    columns = sorted(range(len(report.variants)), key=lambda column: rank(report.variants[column]))
    runs = [runs_by_case(variant) for variant in report.variants]
    has_expected = any(case.expected is not None for case in report.cases)
    rows = [["Case", *["Expected"] * has_expected, *(report.variants[column].name for column in columns)]]
    for position in chosen[:_MOST_CASES]:
        case = report.cases[position]
        cells = [_cell(case, case.scores[column], runs[column][position]) for column in columns]
        expected = _shortened(json.dumps(case.expected, ensure_ascii=False))
        rows.append([_shortened(case.name), *[expected] * has_expected, *cells])
    yield f"{'It falls short' if is_alone else 'The variants differ'} on {count(len(chosen), 'case')}:"
    yield from (f"  {line}" for line in _table(rows, paint, first_figure=len(rows[0])))
    if len(chosen) > _MOST_CASES:
        yield f"  and {len(chosen) - _MOST_CASES} more, which --html and --format json show"


def _cell(case: CaseReport, score: float, runs: list[RunReport]) -> str:
    worst = min(runs, key=lambda run: run.score)
    return _shortened(f"{score:.2f} {what_it_gave(worst, case)}")


def _failures(report: Report) -> Iterator[str]:
    for variant in report.variants:
        errors = Counter(one_line(run.error, 200) for run in variant.runs if run.error is not None)
        for error, times in errors.most_common(_MOST_ERRORS):
            yield printable(f"{count(times, 'run')} of {variant.name} failed: {error}")


def _shortened(text: str) -> str:
    return text if len(text) <= _CELL else f"{text[: _CELL - 1]}…"


def _table(rows: Sequence[Sequence[str]], paint: Paint, first_figure: int) -> Iterator[str]:
    """The columns from `first_figure` on are set to the right."""
    cells = [[printable(cell).replace("\t", " ") for cell in row] for row in rows]
    widths = [max(map(wcswidth, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = []
        for column, cell in enumerate(row):
            room = " " * (widths[column] - wcswidth(cell))
            padded.append(cell + room if column < first_figure else room + cell)
        line = "  ".join(padded).rstrip()
        yield line if number else paint("bold", line)
