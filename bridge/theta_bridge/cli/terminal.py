"""How output looks."""

from __future__ import annotations

import os
from typing import TextIO

from theta_interp.report import Paint, ansi, plain


def paint_for(stream: TextIO) -> Paint:
    return ansi if stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb" else plain
