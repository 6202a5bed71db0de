"""Makes sure that every bracket has a partner, so that the parser can skip a broken statement and no more."""

from __future__ import annotations

from .. import codes
from ..diagnostics import Reporter
from ..limits import MAX_NESTING
from .tokens import CLOSER_OF, CLOSERS, STATEMENT_KEYWORDS, Token


class TooDeep(Exception):
    """The brackets nest past the limit. It has been reported, and the text is not parsed."""


def balance(tokens: list[Token], report: Reporter) -> list[Token]:
    return tokens if _is_balanced(tokens, report) else _Repair(tokens, report).result


def _is_balanced(tokens: list[Token], report: Reporter) -> bool:
    awaited: list[str] = []
    for token in tokens:
        if token.type in CLOSER_OF:
            awaited.append(CLOSER_OF[token.type])
            if len(awaited) > MAX_NESTING:
                report(codes.NESTING_TOO_DEEP, token, limit=MAX_NESTING)
                raise TooDeep
        elif token.type in CLOSERS and (not awaited or awaited.pop() != token.type):
            return False
    return not awaited


class _Repair:
    """Closes a bracket where the indentation says that it ends, and drops closers that nothing opened.

    An open brace gets its `}` and is reported here. Any other gets an UNCLOSED token, which stops the parser, so
    that an earlier mistake in the same statement is the one reported.
    """

    def __init__(self, tokens: list[Token], report: Reporter) -> None:
        self.result: list[Token] = []
        self._report = report
        self._open: list[tuple[Token, int, str]] = []  # the bracket, its line's indent, and the line's first word
        self._excused = False  # a string left open may have swallowed any bracket of its top-level statement
        self._surplus = dict.fromkeys(CLOSERS, 0)
        for token in tokens:
            if token.type in CLOSER_OF:
                self._surplus[CLOSER_OF[token.type]] += 1
            elif token.type in CLOSERS:
                self._surplus[token.type] -= 1
        indent, first_word = 0, ""
        for token in tokens:
            if token.newline:
                indent, first_word = report.source.position(token.start)[1], token.text
                self._close_by_indent(token, indent)
                if not self._open and token.type in STATEMENT_KEYWORDS and indent == 1:
                    self._excused = False
            self._excused = self._excused or token.type == "INVALID"
            if token.type in CLOSERS:
                self._take_closer(token)
                continue
            if token.type in CLOSER_OF:
                self._open.append((token, indent, first_word))
                if len(self._open) > MAX_NESTING:
                    report(codes.NESTING_TOO_DEEP, token, limit=MAX_NESTING)
                    raise TooDeep
            self.result.append(token)
        while self._open:
            self._close_innermost()

    def _close_by_indent(self, token: Token, indent: int) -> None:
        while self._open:
            opener, opened_at, _ = self._open[-1]
            closer = CLOSER_OF[opener.type]
            if self._surplus[closer] <= 0 or indent > opened_at or (indent == opened_at and token.type == closer):
                return
            self._close_innermost()

    def _take_closer(self, token: Token) -> None:
        wanted = "HOLE_END" if token.type == "UNCLOSED" else token.type
        awaited = [CLOSER_OF[opener.type] for opener, _, _ in self._open]
        is_spare = self._surplus[wanted] < 0 and awaited[-1:] != [wanted]
        if wanted not in awaited or is_spare:
            self._surplus[wanted] += 1
            token.type = "INVALID" if self._excused else "UNOPENED"
        else:
            while CLOSER_OF[self._open[-1][0].type] != wanted:
                self._close_innermost()
            opener = self._open.pop()[0]
            if token.type == "UNCLOSED":
                token.start, token.end = opener.start, opener.end
        self.result.append(token)

    def _close_innermost(self) -> None:
        opener, _, first_word = self._open.pop()
        self._surplus[CLOSER_OF[opener.type]] -= 1
        if opener.type != "LBRACE":
            self.result.append(Token("UNCLOSED", opener.text, opener.start, opener.end))
            return
        end = self.result[-1].end
        self.result.append(Token("RBRACE", "", end, end))
        if self._excused:
            return
        if first_word in ("schema", "enum"):
            self._report(codes.SCHEMA_BODY_UNCLOSED if first_word == "schema" else codes.ENUM_BODY_UNCLOSED, opener)
        else:
            self._report(codes.SYNTAX_ERROR, opener, problem="this `{` is never closed", advice="add the `}`")
