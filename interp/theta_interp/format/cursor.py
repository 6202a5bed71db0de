"""Steps through a file's tokens as its tree is laid out, and puts each comment back between the same two."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf
from typing import TypeVar

from ..syntax import tree
from ..syntax.parsed import ParsedFile
from ..syntax.tokens import Token
from .document import (
    EMPTY,
    HARD_LINE,
    LINE,
    SOFT_LINE,
    Comment,
    Concat,
    Document,
    Either,
    Flat,
    Group,
    Indent,
    Line,
    Text,
)

_Item = TypeVar("_Item", bound=tree.Node)
_DEPTH_CHANGES = dict.fromkeys(("LPAR", "LAMBDA", "LSQB", "LBRACE", "OBJECT"), 1)
_DEPTH_CHANGES |= dict.fromkeys(("RPAR", "RSQB", "RBRACE"), -1)
_SHORT = 40  # columns
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")


class Cursor:
    """Every token is taken once, in order, except commas: those are written afresh.

    The methods have effects, so a layout must call them in the order of the source.
    """

    def __init__(self, parsed: ParsedFile) -> None:
        self.text = parsed.source.text
        self._tokens = deque(token for token in parsed.tokens if token.type not in ("_NL", "_COMMA"))
        self._tokens.append(Token("$END", "", len(self.text), len(self.text)))
        self._comments = deque(parsed.comments)
        self._before_commas = {token.end for token, after in pairwise(parsed.tokens) if after.type == "_COMMA"}
        self._end = parsed.body_start  # of the last token or comment taken
        self._token_end = parsed.body_start
        self.depth = 0  # of the brackets that are open

    @property
    def next(self) -> Token:
        return self._tokens[0]

    @property
    def at_comment(self) -> bool:
        return bool(self._comments) and self._comments[0].start < self.next.start

    @property
    def starts_line(self) -> bool:
        """Whether the author ended a line just before the next token."""
        return self.text.find("\n", self._token_end, self.next.start) >= 0

    @property
    def has_break_beside_next(self) -> bool:
        """Whether the author ended a line just before the next token, or just after it."""
        return self.text.find("\n", self._token_end, self._tokens[1].start) >= 0

    def spans_lines(self, node: tree.Node) -> bool:
        return self.text.find("\n", node.start, node.end) >= 0

    def edge_of(self, node: tree.Node) -> Line:
        """What stands inside the braces of a body, which stays on one line only if it was written on one."""
        return HARD_LINE if self.spans_lines(node) else LINE

    def has_comma_after(self, node: tree.Node) -> bool:
        return node.end in self._before_commas

    def end_of_interpolation(self) -> int:
        """Where the `${…}` that starts at the next token ends."""
        depth = 0
        for token in self._tokens:
            depth += (token.type == "HOLE") - (token.type == "HOLE_END")
            if depth == 0:
                break
        return token.end

    def take(self) -> str:
        """The next token's text. Comments before it wait, and so move behind it."""
        if not self.at_comment:
            self._end = self.next.end
        token = self._tokens.popleft()
        self._token_end = token.end
        self.depth += _DEPTH_CHANGES.get(token.type, 0)
        return token.text

    def take_verbatim(self, end: int) -> str:
        """The source from the next token up to `end`, comments and all."""
        start = self.next.start
        while self.next.start < end:
            self.take()
        while self._comments and self._comments[0].start < end:
            self._comments.popleft()
        return self.text[start:end]

    def token(self, spelling: str | None = None) -> Document:
        """The next token. After a comment, it goes on a continuation line."""
        before = Indent(self.line()) if self.at_comment else None
        written = self.take()
        text = Text(spelling or written)
        return Concat(before, text) if before else text

    def words(self, end: int) -> Document:
        """The tokens up to an offset, with spaces between them."""
        parts: list[Document | str] = [self.token()]
        while self.next.start < end:
            parts += (" ", self.token())
        return Concat(*parts)

    def line(self, line: Line = LINE) -> Document:
        """A place where the line may end, with the comments that stand there."""
        return Concat(self._waiting_comments(), HARD_LINE) if self.at_comment else line

    def lines(self, items: Sequence[_Item], lay_out: Callable[[_Item], Document]) -> list[Document]:
        """A line end and an item, for each item; then the comments that follow the last."""
        parts: list[Document] = []
        for index, item in enumerate(items):
            parts += (self._gap(HARD_LINE, after_item=index > 0), lay_out(item))
        return [*parts, self._waiting_comments(blank_first=bool(items))]

    def bracketed(
        self,
        items: Sequence[_Item],
        lay_out: Callable[[_Item], Document],
        edge: Line = SOFT_LINE,
        *,
        last_comma: bool = True,
        hug: bool = False,
        hug_first: bool = False,
        fill: bool = False,
        packs: bool = True,
        hangs: bool = False,
    ) -> Document:
        """A list in brackets: on one line, in the author's rows, or with one item a line. The caller makes it a group.

        `edge` stands just inside the brackets. With `hug`, the last item starts on the opening line and breaks
        inside itself; with `hug_first`, the first does so if the others are short. With `fill`, as many items go on
        a line as fit. Unless it `packs`, a broken list has one item a line. If it `hangs`, a list that the author
        began on the opening line and went on with below keeps that shape.
        """
        opener = self.token()
        laid_out: list[Document] = []
        parts: list[Document | str] = []
        starts_row: list[bool] = []
        is_plain = True  # no comment or blank line stands between the items
        for item in items:
            starts_row.append(self.starts_line)
            line = LINE if laid_out else edge
            gap = self._gap(line, after_item=bool(laid_out))
            is_plain = is_plain and gap is line
            if laid_out:
                parts.append(",")
            parts.append(Group(gap) if fill and laid_out else gap)
            laid_out.append(lay_out(item))
            parts.append(laid_out[-1])
        comma = "," if items and last_comma else ""
        if self.at_comment:
            comments = self._waiting_comments(blank_first=bool(items))
            return Concat(opener, Indent(*parts, comma, comments), HARD_LINE, self.token())
        closer = self.token()
        if not items:
            return Concat(opener, closer)
        if hangs and is_plain and any(starts_row) and not starts_row[0]:
            return Concat(opener, laid_out[0], Indent(*_rows(laid_out, starts_row, HARD_LINE)), closer)
        if packs and is_plain and not fill and not any(starts_row):
            parts = [edge, Group(*parts[1:])]
        elif packs and is_plain and not fill:
            parts = [edge, laid_out[0], *_rows(laid_out, starts_row, LINE)]
        spread = Concat(opener, Indent(*parts), Line(edge.flat, comma), closer)
        first, *others = laid_out
        if hug_first and is_plain and sum(other.width for other in others) <= _SHORT:
            after_first = Flat(*(Concat(", ", other) for other in others))
            return Either(Concat(opener, first, after_first, closer), spread)
        *others, last = laid_out
        if not (hug and is_plain) or any(other.width == inf for other in others):
            return spread
        if not others:
            return Concat(opener, last, closer)
        before_last = Flat(*(Concat(other, ", ") for other in others))
        return Either(Concat(opener, before_last, last, closer), spread)

    def _gap(self, line: Line, after_item: bool) -> Document:
        """What goes before an item: comments, and a blank line where the author left any."""
        keeps_blank = after_item or self._own_line_comment_ahead()
        comments = self._waiting_comments(blank_first=after_item)
        if keeps_blank and self._blank_before(self.next):
            return Concat(comments, HARD_LINE, HARD_LINE)
        return line if comments is EMPTY else Concat(comments, HARD_LINE)

    def _own_line_comment_ahead(self) -> bool:
        for index, comment in enumerate(self._comments):
            if comment.start > self.next.start:
                break
            if index or comment.newline:
                return True
        return False

    def _waiting_comments(self, blank_first: bool = False) -> Document:
        """The comments before the next token. The first stays at the end of its line if it was there."""
        parts: list[Document] = []
        while self.at_comment:
            comment = self._comments.popleft()
            if parts or comment.newline:
                parts += [HARD_LINE] * (2 if blank_first and self._blank_before(comment) else 1)
                blank_first = True
            parts.append(Comment(comment.text.rstrip()))
            self._end = comment.end
        return Concat(*parts) if parts else EMPTY

    def _blank_before(self, token: Token) -> bool:
        return _BLANK_LINE.search(self.text, self._end, token.start) is not None


def _rows(items: list[Document], starts_row: list[bool], between: Line) -> list[Document]:
    """The items after the first, each in the row that the author gave it if it fits there."""
    rest = zip(items[1:], starts_row[1:], strict=True)
    return [Concat(",", between, item) if starts else Concat(",", Group(LINE, item)) for item, starts in rest]
