"""The page of one run."""

from __future__ import annotations

from html import escape

from msgspec import to_builtins

from theta_interp.effects import Fields
from theta_interp.journal.reading import Journal

from ..reports import report_of
from ..reports.text import headline
from .assembly import assemble


def page_of(trace: Fields) -> str:
    return assemble("trace", escape(f"{trace['steps'][0]['title']} · run {trace['id']}"), "<main></main>", trace)


def report_for_page(journal: Journal) -> Fields | None:
    """The report of a run that has worked in trees. For any other, the steps say as much."""
    if not any(step.kind == "worktree" for step in journal.root.walk()):
        return None
    report = report_of(journal)
    return {"headline": headline(report), "tasks": to_builtins(report.tasks), "commands": to_builtins(report.commands)}
