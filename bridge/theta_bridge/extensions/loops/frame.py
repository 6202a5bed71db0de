"""Text cut and padded to a terminal's columns, in a frame."""

from __future__ import annotations

import re
import unicodedata

from ...pi.pictures import Line, Styled, styled

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SPACE = re.compile("[ \t\n\u2028\u2029]+")
MARGIN = 4  # columns that the frame takes


def visible(text: str) -> str:
    """One line, with each control character spelled out."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", _SPACE.sub(" ", text).strip(" "))


def _columns(character: str) -> int:
    if character == "\ufe0f":  # makes the symbol before it a wide emoji
        return 1
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_columns, text))


def fit(text: str, width: int) -> str:
    if width_of(text[: 4 * width + 1]) <= width and len(text) <= 4 * width:
        return text
    text = text[: max(width - 1, 0)]
    while width_of(text) >= width > 0:
        text = text[:-1]
    return text + "…" * (width > 0)


def framed(lines: list[list[Styled]], width: int) -> list[Line]:
    rule = "─" * max(width - 2, 0)
    picture: list[Line] = [[styled(f"╭{rule}╮", "border")]]
    for spans in lines:
        room = max(width - MARGIN, 0)
        line: Line = [styled("│ ", "border")]
        for span in spans:
            text = fit(span["text"], room)
            room -= width_of(text)
            line.append({**span, "text": text})
        picture.append([*line, " " * room, styled(" │", "border")])
    return [*picture, [styled(f"╰{rule}╯", "border")]]
