"""Text measured in a terminal's columns."""

from __future__ import annotations

import wcwidth

from theta_interp.report import printable, without_colours

_MOST_CHARACTERS = 1000  # more than any screen is wide


def width_of(text: str) -> int:
    return wcwidth.width(_line(text))


def fitted(text: str, width: int) -> str:
    """One line, cut or padded to that width."""
    line = _line(text)
    if wcwidth.width(line) > width:
        line = f"{wcwidth.clip(line, 0, width - 1)}…" if width > 0 else ""
    return wcwidth.ljust(line, width)


def wrapped(text: str, width: int) -> list[str]:
    width = max(width, 10)
    lines = [printable(line.expandtabs(4)) for line in without_colours(text).splitlines()]
    return [part for line in lines for part in ([line] if wcwidth.width(line) <= width else wcwidth.wrap(line, width))]


def _line(text: str) -> str:
    return printable(without_colours(text[: 10 * _MOST_CHARACTERS])[:_MOST_CHARACTERS].replace("\t", " "))
