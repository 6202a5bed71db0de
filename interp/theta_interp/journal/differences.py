"""Compares what a program does with what it did, and shows where they part."""

from __future__ import annotations

import difflib
import json
from pathlib import Path

from ..effects import Fields
from ..host import InterruptionError
from ..report import Paint, plain, printable
from ..source import Span
from ..values import Json

_MOST_LINES, _MOST_COLUMNS, _MOST_COMPARED = 40, 200, 2000
_ABSENT = object()


class DivergenceError(InterruptionError):
    """`before` and `now` are shown as a diff."""

    def __init__(self, reason: str, span: Span | None, before: Fields | None = None, now: Fields | None = None) -> None:
        super().__init__(reason)
        self.span, self._before, self._now = span, before or {}, now or {}

    def describe(self, base: Path | None, paint: Paint = plain) -> str:
        lines = [paint("bold", printable(str(self)))]
        if span := self.span:
            lines.append(f"  at {printable(span.describe(base))}")
            lines.append(paint("dim", printable(f"  {span.line} | {span.source.lines[span.line - 1].strip()[:200]}")))
        roles = {"-": "error", "+": "accent"}
        changes = _changes(self._before, self._now)
        lines += (paint(roles.get(line[0], "dim"), f"  {printable(line)}") for line in changes[:_MOST_LINES])
        if len(changes) > _MOST_LINES:
            lines.append(f"  … and {len(changes) - _MOST_LINES} more lines")
        return "\n".join(lines)


def same(one: Json, other: Json) -> bool:
    """As JSON, where `true` is not 1."""
    return bool(one == other) and _has_booleans_alike(one, other)


def _has_booleans_alike(one: Json, other: Json) -> bool:
    kind = type(one)
    if kind is list:
        return all(map(_has_booleans_alike, one, other))
    if isinstance(one, dict):
        return all(
            type(item) is str or _has_booleans_alike(item, other[key]) for key, item in one.items() if item is not None
        )
    return (kind is bool) == (type(other) is bool)


def _changes(before: Fields, now: Fields) -> list[str]:
    lines = []
    for key in before | now:
        sides = before.get(key, _ABSENT), now.get(key, _ABSENT)
        if not same(*sides):
            old, new = (_lines(side, as_text=True) for side in sides)
            if old == new:  # such as "1" and 1
                old, new = (_lines(side, as_text=False) for side in sides)
            lines += [f"{key}:", *_diff(old, new)]
    return lines


def _lines(value: Json, as_text: bool) -> list[str]:
    if value is _ABSENT:
        return []
    is_text = as_text and isinstance(value, str)
    return str(value if is_text else json.dumps(value, indent=2, ensure_ascii=False)).split("\n")


def _diff(old: list[str], new: list[str]) -> list[str]:
    """Only a stretch from the first change on is compared, because difflib takes quadratic time."""
    first = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    stretch = slice(max(0, first - 2), first + _MOST_COMPARED)
    pair = (old[first], new[first]) if first < min(len(old), len(new)) else ("", "")
    column = next((n for n, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), min(map(len, pair)))
    left = column - _MOST_COLUMNS // 4 if column > _MOST_COLUMNS // 2 else 0
    lines = []
    for line in list(difflib.unified_diff(old[stretch], new[stretch], n=2, lineterm=""))[3:]:
        text = line[1:]
        text = f"…{text[left:]}" if left and text in pair else text
        if line[0] in "+-":  # a change may be nothing but blanks that an editor has added or removed
            text = text.rstrip(" \t").ljust(len(text), "·")
        lines.append(
            "  …" if line[0] == "@" else f"{line[0]} {text[:_MOST_COLUMNS]}{'…' * (len(text) > _MOST_COLUMNS)}"
        )
    return lines
