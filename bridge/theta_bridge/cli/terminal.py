"""How output looks."""

from __future__ import annotations

import os
from typing import TextIO

from theta_interp.budget import Usage
from theta_interp.diagnostics import count
from theta_interp.report import Paint, ansi, plain


def paint_for(stream: TextIO) -> Paint:
    return ansi if stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb" else plain


def spending(usage: Usage) -> str:
    return f"{count(usage.requests, 'request')} · {usage.tokens:,} tokens · ${usage.cost:.2f}"
