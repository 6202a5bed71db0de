"""A report as one HTML file. All text is escaped, and the page's policy allows no script but its own two."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from msgspec import convert, to_builtins

from theta_interp.effects import Fields
from theta_interp.journal.reading import read
from theta_interp.journal.trace import trace_of
from theta_interp.journal.writer import JournalError
from theta_interp.report import one_line
from theta_interp.secrets import Secrets

from ..evals.report import CaseReport, Report, RunReport
from ..evals.text import conclusions, heading, runs_by_case, summary_rows, what_it_gave
from .plot import plot_of
from .trace import page_of as trace_page_of


def page_of(report: Report, secrets: Secrets) -> str:
    page, style, script = (
        files(__package__).joinpath(f"eval.{end}").read_text("utf-8") for end in ("html", "css", "js")
    )
    # One copy of the trace's page serves every run. Its frame is under this page's policy too.
    viewer = trace_page_of({"trace": "here"})
    own_hash = f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    traces, masked = secrets.mask([_traces(report), to_builtins(report)])
    report = convert(masked, Report)
    data = {"viewer": viewer.split('{"trace":"here"}'), "traces": traces}
    titles, *rows = summary_rows(report)
    return Template(page).substitute(
        style=style,
        script=script,
        script_hashes=" ".join([own_hash, *re.findall(r"'sha256-[^']*'", viewer)]),
        heading=escape(heading(report)),
        summary=_row("th", map(escape, titles)) + "".join(_row("td", map(escape, row)) for row in rows),
        conclusions=escape(" ".join(conclusions(report))),
        plot=plot_of(report.variants),
        cases="\n".join(_case_rows(report, traces)),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _traces(report: Report) -> dict[str, Fields]:
    traces = {}
    for run in (run for variant in report.variants for run in variant.runs):
        if run.id and run.journal:
            with suppress(JournalError), read(Path(run.journal)) as journal:  # the run is then shown without a link
                traces[run.id] = trace_of(journal, with_texts=True)
    return traces


def _case_rows(report: Report, traces: dict[str, Fields]) -> Iterator[str]:
    """Those on which the variants differ come first."""
    runs = [runs_by_case(variant) for variant in report.variants]
    yield _row("th", ["Case", "Expected", *(escape(variant.name) for variant in report.variants)])
    for position, case in sorted(enumerate(report.cases), key=lambda pair: not pair[1].differs):
        name = f"{escape(case.name)}{' <mark>differs</mark>' if case.differs else ''}"
        arguments = f"<small>{_brief(json.dumps(case.arguments, ensure_ascii=False))}</small>"
        expected = "" if case.expected is None else _brief(json.dumps(case.expected, ensure_ascii=False))
        cells = ["".join(_run(run, case, run.id in traces) for run in own[position]) for own in runs]
        yield _row("td", [name + arguments, expected, *cells])


def _run(run: RunReport, case: CaseReport, has_trace: bool) -> str:
    grade = "full" if run.score == 1 else "partial" if run.score else "none"
    link = f' href="#{escape(run.id or "")}"' if has_trace else ""
    remark = f"<small>{_brief(run.error or run.reason or '')}</small>"
    return f'<a class="run {grade}"{link}><b>{run.score:.2f}</b> {_brief(what_it_gave(run, case))}{remark}</a>'


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"


def _brief(text: str) -> str:
    return escape(one_line(text, 200))
