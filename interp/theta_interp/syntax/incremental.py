"""Parses a file again after an edit, doing only the top-level statements that the edit can have changed."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import TypeVar

from ..diagnostics import Reporter
from ..source import Extent, Source
from . import tree
from .comments import DocComment
from .frontmatter import read_frontmatter
from .lexer import Lexer
from .parsed import ParsedFile
from .parser import parse_code
from .tokens import CLOSER_OF, CLOSERS, Token

_Item = TypeVar("_Item", bound=Token | tree.Node)
_START, _END = attrgetter("start"), attrgetter("end")
_UNPAIRED = frozenset({"INVALID", "UNOPENED", "UNCLOSED"})


class Reparser:
    """Follows one file through its edits.

    What lies below an edit is moved in place, as copying it would take half as long as parsing it. So each result is
    only good until the next is asked for.
    """

    def __init__(self) -> None:
        self._last: ParsedFile | None = None
        self._nodes: dict[tree.Statement, list[tree.Node]] = {}  # all that each top-level statement holds

    def parse(self, source: Source) -> ParsedFile:
        last = self._last
        if last and last.source.text == source.text:
            return last
        self._last = None  # a failure part of the way must not leave a half-moved tree to build on
        parsed = None
        if last:
            # A line that ends in `@` or `=` may swallow the statement below it, so one more is worth a try.
            parsed = self._splice(last, source, spare=0) or self._splice(last, source, spare=1)
        parsed = parsed or _parse_stretch(source, None, len(source.text))
        self._nodes = {each: self._nodes.get(each) or list(tree.walk(each)) for each in parsed.body.statements}
        self._last = parsed
        return parsed

    def _splice(self, old: ParsedFile, source: Source, spare: int) -> ParsedFile | None:
        """Parses the edit with its neighbours, and `spare` more statements below.

        None means that the edit reaches further, as an opening backtick does.
        """
        statements, shift = old.body.statements, len(source.text) - len(old.source.text)
        if not old.tokens:
            return None
        start, end = difference(old.source.text, source.text)
        # A mistake may be one half of a pair of brackets that the edit mends, so it is parsed again too.
        for mistake in _mistakes(old):
            start, end = min(start, mistake.start), max(end, mistake.end)

        # An untouched statement at either end of the stretch shows that nothing joins on to what lies outside.
        first = bisect_left(statements, start, key=_END) - 1
        last = bisect_right(statements, end, key=_START) + spare
        while first >= 0 and not _stands_alone(old, first):
            first -= 1
        while last < len(statements) and not _stands_alone(old, last):
            last += 1
        start = statements[first].start if first >= 0 else 0
        end = statements[last].end if last < len(statements) else len(old.source.text) + 1  # past every token
        new = _parse_stretch(source, start if first >= 0 else None, end + shift)
        if not new.tokens or (first >= 0 and new.body_start != old.body_start):
            return None
        below = statements[last + 1 :]
        if last < len(statements) and not _ends_with(new, statements[last], shift):
            return None
        if _unpaired(new.tokens) and not _is_indented(old, start):
            return None

        for statement in below:
            _move(self._nodes[statement], shift)
        body = [*statements[: max(first, 0)], *new.body.statements, *below]
        new.body = tree.Block(body[0].start, body[-1].end, body)
        new.tokens = _spliced(old.tokens, start, end, new.tokens, shift)
        new.comments = _spliced(old.comments, start, end, new.comments, shift)
        for following, doc in old.docs.items():
            if doc.start < start:
                new.docs[following] = doc
            elif doc.start >= end:
                new.docs[following + shift if following >= 0 else -1] = DocComment(
                    doc.start + shift, doc.end + shift, doc.text
                )
        return new


def _parse_stretch(source: Source, start: int | None, end: int) -> ParsedFile:
    """With no `start`, from the start of the body."""
    report = Reporter(source)
    frontmatter, body_start = read_frontmatter(source, report)
    lexer = Lexer(source.text[:end], report, min(body_start if start is None else start, end))
    return parse_code(lexer, report, frontmatter, body_start)


def _mistakes(parsed: ParsedFile) -> list[Extent]:
    """The places of the body's mistakes, with the brackets that go unreported below a string left open."""
    reported: list[Extent] = [found.span for found in parsed.diagnostics if found.span.start >= parsed.body_start]
    return [*reported, *_unpaired(parsed.tokens)] if reported else []


def _unpaired(tokens: list[Token]) -> list[Token]:
    return [each for each in tokens if each.type in _UNPAIRED or (each.type == "RBRACE" and not each.text)]


def _is_indented(parsed: ParsedFile, end: int) -> bool:
    """Whether every line inside brackets is indented, up to an offset. If not, a bracket that is left open anywhere
    below is taken to end there."""
    text, indent = parsed.source.text, 0
    opened_at: list[int] = []
    for token in parsed.tokens:
        if token.start >= end:
            break
        if token.newline:
            indent = token.start - text.rfind("\n", 0, token.start)
            if opened_at and (indent < opened_at[-1] or (indent == opened_at[-1] and token.type not in CLOSERS)):
                return False
        if token.type in CLOSER_OF:
            opened_at.append(indent)
        elif token.type in CLOSERS:
            opened_at.pop()
    return True


def _stands_alone(parsed: ParsedFile, index: int) -> bool:
    """Whether a statement has its lines to itself, and means the same whatever is outside it."""
    text, statements = parsed.source.text, parsed.body.statements
    statement = statements[index]
    if not isinstance(statement, tree.Let | tree.Declaration | tree.If | tree.For | tree.While | tree.Assign):
        return False  # an expression may turn out to be the second half of a ternary, or a block
    if any(statement.start <= found.span.start <= statement.end for found in parsed.diagnostics):
        return False
    following = statements[index + 1].start if index + 1 < len(statements) else len(text)
    return text[statement.start - 1 : statement.start] in ("", "\n") and "\n" in text[statement.end : following]


def _ends_with(parsed: ParsedFile, old: tree.Statement, shift: int) -> bool:
    new = parsed.body.statements[-1]
    is_same = type(new) is type(old) and (new.start, new.end) == (old.start + shift, old.end + shift)
    return is_same and all(found.span.end <= new.start for found in parsed.diagnostics)


def difference(old: str, new: str) -> tuple[int, int]:
    """The stretch of the old text that has been replaced."""
    most = min(len(old), len(new))
    head = bisect_left(range(most), True, key=lambda same: old[: same + 1] != new[: same + 1])
    tail = bisect_left(range(most - head), True, key=lambda same: old[-same - 1 :] != new[-same - 1 :])
    return head, len(old) - tail


def _spliced(old: list[Token], start: int, end: int, new: list[Token], shift: int) -> list[Token]:
    # The token for a line's end has no width, and stands at the end of the statement above it.
    below = old[bisect_left(old, True, key=lambda token: token.start >= end) :]
    _move(below, shift)
    above = old[: bisect_left(old, start, hi=len(old) - len(below), key=_START)]
    return above + new + below


def _move(items: list[_Item], shift: int) -> None:
    for item in items:
        item.start += shift
        item.end += shift
