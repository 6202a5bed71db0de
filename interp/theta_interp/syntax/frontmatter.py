"""Reads the YAML between the `---` lines into nodes that know their place."""

from __future__ import annotations

import re
from typing import Any

import yaml

from .. import codes
from ..diagnostics import Code, Reporter
from ..limits import MAX_NESTING, MAX_SOURCE_BYTES
from ..source import Source
from .tree import Alias, Constant, Entry, Mapping, Node, Scalar, Sequence, Setting

# `(?>(…)*)` and not `(…)*+`, which early releases of Python 3.11 match wrongly.
_OPENING = re.compile(r"(?P<above>(?>(?:\s*+(?:#|//).*+\n)*))\s*+(?P<fence>---)[ \t]*(?:\n|\Z)")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
# An entry at the margin, with the lines that belong to it. Of prose, only the key and the space after it.
_SETTING = re.compile(
    r"(?m)^(?:(?P<prose_key>(?:description|system|argument-hint)[^\S\n]*+:[^\S\n]*+)"
    r".*+(?>(?:\n(?:[^\S\n].*+)?$)*)|.++)"
)
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
_INDENTED_CLOSING = re.compile(r"^(?P<indent>[ \t]+)---[ \t]*$", re.MULTILINE)

# PyYAML resolves scalars as YAML 1.1 does, where `no` is false. Frontmatter is YAML 1.2.
_WORDS: dict[str, Constant] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_RADIX_NUMBER = re.compile(r"0o[0-7]{1,20}|0x[0-9a-fA-F]{1,16}")
_QUOTE_IT = "put quotes around a value that holds `: `, ` #` or starts with a quote or bracket of its own"


class _Unreadable(Exception):
    def __init__(self, code: Code, place: Node, **details: object) -> None:
        self.code, self.place, self.details = code, place, details


def _malformed(place: Node, reason: str, advice: str) -> _Unreadable:
    return _Unreadable(codes.MALFORMED_FRONTMATTER_YAML, place, reason=reason, advice=advice)


def read_frontmatter(source: Source, report: Reporter) -> tuple[Mapping | None, int]:
    """Returns the settings, and the offset at which the body starts. That is 0 if there is no frontmatter."""
    text = source.text
    opening = _OPENING.match(text)
    if not opening:
        return None, 0
    if opening["above"]:
        above = Node(0, len(opening["above"].rstrip()))
        report(codes.TEXT_ABOVE_FRONTMATTER, above).fix("Remove it", 0, opening.start("fence"), "")
    closing = _closing_fence(text, opening.end(), report)
    try:
        if not closing:
            fence = opening.start("fence")
            raise _malformed(Node(fence, fence + 3), "it is never closed", "add a line with `---` below the settings")
        return _read(text[opening.end() : closing.start()], opening.end(), report), closing.end()
    except _Unreadable as problem:
        report(problem.code, problem.place, **problem.details)
        return None, closing.end() if closing else len(text)


def _closing_fence(text: str, start: int, report: Reporter) -> re.Match[str] | None:
    """pi-theta takes an indented one too. One at the margin wins, since the other may be part of a long setting."""
    closing = _CLOSING.search(text, start)
    if not closing and (closing := _INDENTED_CLOSING.search(text, start)):
        place, advice = Node(*closing.span()), "start the line with it, or editors will take the body for settings"
        found = report(codes.MALFORMED_FRONTMATTER_YAML, place, reason="", advice=advice)
        found.reword("the `---` that closes the frontmatter is indented").severity = "warning"
        found.fix("Remove the indent", *closing.span("indent"), "")
    return closing


def _read(text: str, shift: int, report: Reporter) -> Mapping:
    text = _with_plain_spaces(text, shift, report)
    try:
        root = _Composer(text, shift).document()
    except yaml.MarkedYAMLError as error:
        offset = min(error.problem_mark.index if error.problem_mark else 0, max(len(text) - 1, 0))
        if "nesting depth" in str(error.problem):  # the scanner reads ahead, and can meet its own limit before ours
            raise _Unreadable(codes.NESTING_TOO_DEEP, Node(shift + offset, shift + offset), limit=MAX_NESTING) from None
        line = text[text.rfind("\n", 0, offset) + 1 : offset + 1]
        advice = "indent with spaces; YAML does not allow tabs there" if line.lstrip(" ")[:1] == "\t" else _QUOTE_IT
        raise _malformed(Node(shift + offset, shift + offset + 1), error.problem or "bad YAML", advice) from None
    except yaml.YAMLError:
        raise _malformed(Node(shift, shift), "it holds a control character", "remove that character") from None
    if root is None:
        return Mapping(shift, shift, [])
    if not isinstance(root, Mapping):
        raise _malformed(root, "it is not a list of `name: value` lines", "put a space after each colon")
    return root


def _with_plain_spaces(text: str, shift: int, report: Reporter) -> str:
    """Text from a web page has no-break spaces, which YAML takes for part of a key. Prose keeps its own."""

    def mended(found: re.Match[str]) -> str:
        written = found["prose_key"] or found[0].split('"')[0]  # a default's quoted text is prose too
        plain = _ODD_SPACE.sub(" ", written)
        if plain != written:
            place = Node(shift + found.start(), shift + found.start() + len(written))
            report(codes.ODD_SPACE_IN_FRONTMATTER, place).fix("Use plain spaces", place.start, place.end, plain)
        return plain + found[0][len(written) :]

    return _SETTING.sub(mended, text) if _ODD_SPACE.search(text) else text


class _Composer:
    """Builds nodes from the parser's events, which lets it stop at a limit before any harm is done."""

    def __init__(self, text: str, shift: int) -> None:
        self._events = yaml.parse(text, yaml.CBaseLoader)
        self._shift = shift
        self._anchors: dict[str, tuple[Setting, int]] = {}  # with the size that each expands to
        self._size = 0

    def document(self) -> Setting | None:
        root = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                root = self._node(event, 1)
        return root

    def _node(self, event: Any, depth: int) -> Setting:
        place = Node(self._shift + event.start_mark.index, self._shift + event.end_mark.index)
        if depth > MAX_NESTING:
            raise _Unreadable(codes.NESTING_TOO_DEEP, place, limit=MAX_NESTING)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), place)
        size_before = self._size
        self._size += 1 + len(getattr(event, "value", ""))
        result: Setting
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and not event.tag
            result = Scalar(place.start, place.end, event.value, _resolve(event.value) if plain else event.value)
        else:
            result = self._collection(event, place.start, depth)
        if event.anchor:
            self._anchors[event.anchor] = result, self._size - size_before
        return result

    def _alias(self, name: str, place: Node) -> Alias:
        if name not in self._anchors:
            raise _malformed(place, f"there is no anchor `&{name}`", _QUOTE_IT)
        target, size = self._anchors[name]
        self._size += size
        if self._size > MAX_SOURCE_BYTES:
            raise _Unreadable(codes.SOURCE_TOO_LARGE, place, what="the frontmatter, with its aliases expanded,")
        return Alias(place.start, place.end, target)

    def _collection(self, opening: Any, start: int, depth: int) -> Sequence | Mapping:
        items: list[Setting] = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._node(event, depth + 1))
        end = self._shift + event.end_mark.index if opening.flow_style and event.end_mark else items[-1].end
        if isinstance(opening, yaml.SequenceStartEvent):
            return Sequence(start, end, items)
        entries: dict[str, Entry] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key, Scalar):
                raise _malformed(key, "a key must be a plain name", _QUOTE_IT)
            if key.text in entries:
                raise _malformed(key, f"`{key.text}` is given twice", "remove one of them")
            entries[key.text] = Entry(key.start, value.end, key, value)
        return Mapping(start, end, list(entries.values()), bool(opening.flow_style))


def _resolve(text: str) -> Constant:
    if _NUMBER.fullmatch(text):
        return float(text)
    return float(int(text, 0)) if _RADIX_NUMBER.fullmatch(text) else _WORDS.get(text, text)
