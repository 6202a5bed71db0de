"""What the person sees of a call: numbered, highlighted lines and diffs, with no tag or anchor."""

from __future__ import annotations

import re
from textwrap import wrap
from typing import NamedTuple

from theta_bridge.pi.pictures import Line, Picture, lines_of, styled
from theta_bridge.pi.tools import Card, ToolResult

_HEADER = re.compile(r"@file (.*)#[\w-]{8}")
_ROW = re.compile(r"(>> |   |)([0-9]+)#[a-z]{3}\|(.*)")
_NOTICES = re.compile(r"(?:\n\n\[.*\])*\Z")
_DIFF_ROW = re.compile(r"([+ -] *[0-9]+ )(.*)")
_DIFF_COLORS = {"+": "toolDiffAdded", "-": "toolDiffRemoved", " ": "toolDiffContext"}


class _Row(NamedTuple):
    marker: str
    number: str
    text: str
    path: str


def draw_read(card: Card) -> Picture:
    if not card.result:
        return _call(card, "read", "path", _extra(card, "offset", "from {}"), _counted(card, "limit", "line", "lines"))
    return _listing(card, card.result, most=10, shows_paths=False)


def draw_grep(card: Card) -> Picture:
    if not card.result:
        extras = _extra(card, "path", "{}"), _extra(card, "glob", "{}"), _extra(card, "ignoreCase", "ignore case")
        return _call(card, "grep", "pattern", *extras, _counted(card, "limit", "match", "matches"))
    return _listing(card, card.result, most=15, shows_paths=True)


def draw_edit(card: Card) -> Picture:
    if not card.result:
        return _call(card, "edit", "path", _counted(card, "edits", "range", "ranges"))
    if card.result.is_error:
        return _error(card.result)
    diff = (card.result.details or {}).get("diff")
    path = _extra(card, "path", "{}")
    return {"lines": [_diff_line(row, path) for row in diff.split("\n")] if diff else [], "wrap": True}


def _call(card: Card, tool: str, subject: str, *extras: str) -> Picture:
    """The arguments may still be arriving, so any of them may be missing, or of the wrong type."""
    title = styled(tool, "toolTitle", bold=True), styled(_extra(card, subject, " {}"), "accent")
    return {"lines": [[*title, styled("".join(f" · {extra}" for extra in extras if extra), "muted")]], "wrap": True}


def _extra(card: Card, argument: str, form: str) -> str:
    return form.format(value) if (value := card.arguments.get(argument)) else ""


def _counted(card: Card, argument: str, one: str, several: str) -> str:
    value = card.arguments.get(argument)
    count = len(value) if isinstance(value, list) else value
    return f"{count} {one if count == 1 else several}" if count and isinstance(count, int) else ""


def _error(result: ToolResult) -> Picture:
    return {"lines": lines_of(result.text, "error"), "wrap": True}


def _listing(card: Card, result: ToolResult, most: int, shows_paths: bool) -> Picture:
    if result.is_error:
        return _error(result)
    body = _NOTICES.sub("", result.text)
    rows = _parse(body, shows_paths)
    shown = rows if card.is_expanded else rows[:most]
    gutter = max((len(row.number) for row in shown if isinstance(row, _Row)), default=0)
    lines = [_numbered(row, gutter) if isinstance(row, _Row) else row for row in shown]
    if hidden := len(rows) - len(shown):
        lines.append([styled(f"… {hidden} more line{'s' if hidden > 1 else ''} · ctrl+o expand", "muted")])
    for notice in result.text[len(body) :].split("\n"):  # wrapped here, because a collapsed card cuts its lines
        lines += ([styled(part, "muted")] for part in wrap(notice, max(card.width, 1)))
    return {"lines": lines, "wrap": card.is_expanded}


def _parse(body: str, shows_paths: bool) -> list[_Row | Line]:
    rows: list[_Row | Line] = []
    path = ""
    for text in body.split("\n"):
        if (found := _HEADER.fullmatch(text)) and (shows_paths or not (rows or path)):
            path = found[1]
            if shows_paths:
                rows.append([styled(path, "muted")])
        elif path and (found := _ROW.fullmatch(text)):
            rows.append(_Row(found[1], found[2], found[3], path))
        else:
            rows.append([styled(text.removesuffix("\r"), "toolOutput")])
    return rows


def _numbered(row: _Row, gutter: int) -> Line:
    number = styled(f"{row.number:>{gutter}} ", "muted")
    return [styled(row.marker, "accent"), number, {"text": row.text, "path": row.path, "color": "toolOutput"}]


def _diff_line(row: str, path: str) -> Line:
    found = _DIFF_ROW.fullmatch(row)
    if not found:
        return [styled(row, "muted")]
    color = _DIFF_COLORS[row[0]]
    return [styled(found[1], color), {"text": found[2], "path": path, "color": color}]
