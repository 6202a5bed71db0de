"""The report of a run: what became of each task, and what the person can do next. It is made from the journal alone."""

from __future__ import annotations

from .building import report_of
from .model import Report
from .text import markdown, short

__all__ = ["Report", "markdown", "report_of", "short"]
