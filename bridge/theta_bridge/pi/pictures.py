"""Styled text, which the shim draws. Control characters in it are shown, and never obeyed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NotRequired, TypedDict


class Styled(TypedDict):
    text: str
    color: NotRequired[str]  # a colour of Pi's theme: "accent", "muted", "dim", "success", "error", "warning", …
    bold: NotRequired[bool]
    path: NotRequired[str]  # highlights the text as code from a file of that name


Line = list[str | Styled]


class Picture(TypedDict):
    lines: list[Line]
    wrap: NotRequired[bool]  # otherwise long lines are cut


def styled(text: str, color: str, *, bold: bool = False) -> Styled:
    return {"text": text, "color": color, "bold": bold}


def lines_of(text: str, color: str = "text") -> list[Line]:
    return [[styled(line, color)] for line in text.split("\n")]


def plain_text(lines: Iterable[Line]) -> str:
    return "\n".join("".join(span if isinstance(span, str) else span["text"] for span in line) for line in lines)
