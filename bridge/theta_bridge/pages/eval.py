"""The page of an eval: its variants, a plot, its cases, and the trace of each run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

from msgspec import convert, to_builtins

from theta_interp.effects import Fields
from theta_interp.journal.reading import Journal, read
from theta_interp.journal.trace import Text, shown, trace_of
from theta_interp.journal.writer import JournalError
from theta_interp.report import one_line
from theta_interp.secrets import Secrets

from ..evals.report import CaseReport, Report, RunReport, VariantReport, rank
from ..evals.text import conclusions, heading, runs_by_case, summary_rows, what_it_gave
from .assembly import assemble
from .plot import plot_of

_DIALOG = """<dialog aria-labelledby="run">
<form method="dialog"><h2 id="run"></h2><button>Close</button></form>
<div class="contents"><div class="scoring"></div><div class="view"></div></div>
</dialog>"""


def page_of(report: Report, secrets: Secrets) -> str:
    traces, masked = secrets.mask([_traces(report), to_builtins(report)])
    report = convert(masked, Report)
    variants = sorted(report.variants, key=rank)
    titles, *rows = summary_rows(report)
    body = f"""<main>
<h1>{escape(heading(report))}</h1>
<p>{escape(" ".join(conclusions(report)))}</p>
{_table("variants", titles, (list(map(escape, row)) for row in rows))}
<figure>{plot_of(variants)}
<figcaption>The bars are 95% intervals. Higher and further left is better.</figcaption></figure>
<h2>Cases</h2>
<p class="facts">Choose a run to see its trace.</p>
{_table("cases", ["Case", "Expected", *(variant.name for variant in variants)], _case_rows(report, variants))}
</main>
{_DIALOG}"""
    runs = {
        run.id: _scoring(run, variant, report.cases[run.case]) | traces.get(run.id, {})
        for variant in variants
        for run in variant.runs
    }
    return assemble("eval", "Theta eval", body, runs)


def _traces(report: Report) -> dict[str, Fields]:
    """Each run's trace and the models that replied in it, by its id."""
    traces = {}
    for run in (run for variant in report.variants for run in variant.runs):
        if run.id and run.journal:
            with suppress(JournalError), read(Path(run.journal)) as journal:
                trace = trace_of(journal, with_texts=True, is_folded=True)
                traces[run.id] = {"trace": trace, "model": ", ".join(_models_in(journal))}
    return traces


def _models_in(journal: Journal) -> list[str]:
    """A reply names the model that gave it. Failing that, the query may name the one that it asked."""
    models = set()
    for turn in (step for step in journal.root.walk() if step.kind == "turn"):
        replied = {f"{each.get('provider')}/{each['model']}" for each in turn.messages() if each.get("model")}
        models |= replied or {journal.run.terms.get("model") or turn.request.model or "Pi's default"}
    return sorted(models)


def _scoring(run: RunReport, variant: VariantReport, case: CaseReport) -> Fields:
    texts = [
        Text("arguments", "Arguments", shown(case.arguments or None)),
        Text("other", "Expected", shown(case.expected)),
        Text("reply", "It gave", shown(run.value)),
        Text("error", "It failed", run.error or ""),
        Text("reply", "Reason for the score", run.reason or ""),
    ]
    filled = [text._asdict() for text in texts if text.text]
    return {"variant": variant.name, "name": case.name, "score": run.score, "texts": filled}


def _case_rows(report: Report, variants: Sequence[VariantReport]) -> Iterator[list[str]]:
    """Those on which the variants differ come first, and those that all get right come last."""
    runs = [runs_by_case(variant) for variant in variants]
    for position, case in sorted(
        enumerate(report.cases), key=lambda pair: (not pair[1].differs, min(pair[1].scores) == 1)
    ):
        name = f"{escape(case.name)}{' <mark>differs</mark>' if case.differs else ''}"
        arguments = f"<small>{_brief(json.dumps(case.arguments, ensure_ascii=False))}</small>"
        expected = "" if case.expected is None else _brief(json.dumps(case.expected, ensure_ascii=False))
        yield [name + arguments, expected, *("".join(_run(run, case) for run in own[position]) for own in runs)]


def _run(run: RunReport, case: CaseReport) -> str:
    state = "done" if run.score == 1 else "waiting" if run.score else "failed"
    score = f'<b class="{state}">{run.score:.2f}</b>'
    remark = f"<small>{_brief(run.error or run.reason or '')}</small>"
    return f'<a class="run" href="#{escape(run.id or "")}">{score} {_brief(what_it_gave(run, case))}{remark}</a>'


def _table(name: str, titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML. Each has its column's title too, for a screen on which rows become cards."""
    head = "".join(f"<th>{escape(title)}</th>" for title in titles)
    body = [
        "".join(f'<td data-title="{escape(title)}">{cell}</td>' for title, cell in zip(titles, row, strict=True))
        for row in rows
    ]
    return f'<table id="{name}"><thead><tr>{head}</tr></thead><tbody><tr>{"</tr><tr>".join(body)}</tr></tbody></table>'


def _brief(text: str) -> str:
    return escape(one_line(text, 200))
