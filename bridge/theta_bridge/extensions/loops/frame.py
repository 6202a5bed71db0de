"""Text cut and padded to a terminal's columns, in a frame."""

from __future__ import annotations

import re

import wcwidth

from theta_bridge.columns import fitted
from theta_bridge.pi.pictures import Line, Styled, styled

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SPACE = re.compile("[ \t\n\u2028\u2029]+")
MARGIN = 4  # columns that the frame takes


def visible(text: str) -> str:
    """One line, with each control character spelled out."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", _SPACE.sub(" ", text).strip(" "))


def fit(text: str, width: int) -> str:
    return text if wcwidth.width(text) <= width else fitted(text, width).rstrip()


def framed(lines: list[list[Styled]], width: int) -> list[Line]:
    rule = "─" * max(width - 2, 0)
    picture: list[Line] = [[styled(f"╭{rule}╮", "border")]]
    for spans in lines:
        room = max(width - MARGIN, 0)
        line: Line = [styled("│ ", "border")]
        for span in spans:
            text = fit(span["text"], room)
            room -= wcwidth.width(text)
            line.append({**span, "text": text})
        picture.append([*line, " " * room, styled(" │", "border")])
    return [*picture, [styled(f"╰{rule}╯", "border")]]
