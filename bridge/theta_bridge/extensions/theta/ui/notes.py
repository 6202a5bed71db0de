"""Theta's messages to the person. They are entries in the session, which the model never receives."""

from __future__ import annotations

from theta_bridge.pi import Pi
from theta_bridge.pi.pictures import Line, lines_of, styled
from theta_bridge.pi.ui import Level
from theta_interp.diagnostics import Diagnostic
from theta_interp.report import render

NOTE, PRINTED = "theta-system-note", "theta-print"


def note(pi: Pi, text: str, level: Level = "info") -> None:
    first, _, rest = text.partition("\n")
    color = "muted" if level == "info" else level
    pi.ui.entry(NOTE, [[styled(first, color)], *(lines_of(rest, "muted") if rest else ())], level)


def fail(pi: Pi, text: str) -> None:
    note(pi, text, "error")
    if not pi.session.has_ui:
        pi.ui.set_exit_status(1)


def diagnostic_lines(pi: Pi, diagnostic: Diagnostic) -> list[Line]:
    first, _, rest = render(diagnostic, pi.session.cwd).partition("\n")
    return [[styled(first, diagnostic.severity)], *lines_of(rest, "muted")]


def report(pi: Pi, diagnostic: Diagnostic) -> None:
    pi.ui.entry(NOTE, diagnostic_lines(pi, diagnostic), diagnostic.severity)
