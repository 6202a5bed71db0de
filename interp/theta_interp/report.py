"""Shows diagnostics to a person: the cause, the source with the place marked, and the fix."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from .diagnostics import Diagnostic
from .source import Span, short_path

Paint = Callable[[str, str], str]  # takes a role ("error", "warning", "accent", "dim" or "bold") and the text

_WIDTH = 110
# Control characters, and those that reorder text, would let a file take over the terminal that shows it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[@-_]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
# Colours, links, and the two codes that grep and tput send with each colour.
_STYLES = re.compile(r"\x1b(?:\[[0-9;:]*m|\[0?K|\(B|\]8;[^\x07\x1b\n]*(?:\x07|\x1b\\))")
_ANSI = {"error": "1;31", "warning": "1;33", "accent": "1;34", "dim": "2", "bold": "1"}


def plain(role: str, text: str) -> str:
    return text


def ansi(role: str, text: str) -> str:
    return f"\x1b[{_ANSI[role]}m{text}\x1b[0m"


def printable(text: str) -> str:
    """One line of text that does nothing to a terminal."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0] == "\n" else "\ufffd", text)


def harmless(text: str) -> str:
    """Lines of text that do nothing to a terminal."""
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))


def without_colours(text: str) -> str:
    """A command's output without the codes that style it. Other escapes stay, for `printable` to mark."""
    return _STYLES.sub("", text)


def without_escapes(text: str) -> str:
    """The text without terminal escapes, or control characters other than line feed and tab."""
    return _ESCAPES.sub("", text)


def one_line(text: str, length: int) -> str:
    return " ".join(without_escapes(text[: 20 * length]).split())[:length]


def render(diagnostic: Diagnostic, base: Path | None = None, paint: Paint = plain) -> str:
    """A diagnostic as text. Paths are shown from `base` where they lie below it."""
    span, severity = diagnostic.span, diagnostic.severity
    gutter = len(str(max(each.line for each in (span, *(related.span for related in diagnostic.related)))))
    lines = [paint(severity, f"{severity}[{diagnostic.code}]") + paint("bold", f": {printable(diagnostic.message)}")]
    lines += _excerpt(span, "^", "", severity, gutter, base, paint)
    for related in diagnostic.related:
        excerpt = _excerpt(related.span, "-", related.message, "accent", gutter, base, paint)
        lines += excerpt[1:] if related.span.source is span.source else excerpt
    if diagnostic.hint:
        lines.append(f"{' ' * gutter} {paint('accent', '=')} {paint('bold', 'help')}: {printable(diagnostic.hint)}")
    return "\n".join(lines)


def _excerpt(span: Span, mark: str, label: str, role: str, gutter: int, base: Path | None, paint: Paint) -> list[str]:
    source, margin = span.source, " " * gutter
    if not source.text:
        return [f"{margin}{paint('accent', '-->')} {printable(short_path(source.path, base))}"]
    number, column = source.position(min(span.start, len(source.text)))
    line = source.lines[number - 1]
    start, end = column - 1, min(column - 1 + span.end - span.start, len(line))
    left = max(0, start - _WIDTH // 2) if len(line) > _WIDTH else 0
    right = left + _WIDTH
    before = ("…" if left > 0 else "") + _shown(line[left:start])
    marked = _shown(line[start : min(end, right)])
    after = _shown(line[end:right]) + ("…" if len(line) > right else "")
    underline = paint(role, f"{mark * max(1, _columns(marked))} {printable(label)}".rstrip())
    bar = paint("accent", "|")
    return [
        f"{margin}{paint('accent', '-->')} {printable(span.describe(base))}",
        f"{margin} {bar}",
        f"{paint('accent', str(number).rjust(gutter))} {bar} {before}{marked}{after}".rstrip(),
        f"{margin} {bar} {' ' * _columns(before)}{underline}",
    ]


def _shown(text: str) -> str:
    return printable(text).replace("\t", "    ")


def _columns(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
