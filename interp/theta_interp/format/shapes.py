"""The layout of literals, types, patterns and settings: the parts of a program that hold no expression."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, assert_never

from ..syntax import tree
from ..syntax.parsed import ParsedFile
from .cursor import Cursor
from .document import EMPTY, HARD_LINE, LINE, Concat, Document, Group, Indent

_Item = TypeVar("_Item", bound=tree.Node)


class Shapes(Cursor):
    def __init__(self, parsed: ParsedFile) -> None:
        super().__init__(parsed)
        self.in_template = False

    def literal(self) -> Document:
        written = self.next.text
        if written == "-":
            return Concat(self.token(), self.token())
        if written[0] == "'" and '"' not in written and "\\'" not in written and not self.in_template:
            return self.token(f'"{written[1:-1]}"')
        return self.token()

    def fields(self, items: Sequence[_Item], lay_out: Callable[[_Item], Document], last_comma: bool = True) -> Document:
        """A list in braces, which stays spread out if the author started its first item on a new line."""
        is_spread = bool(items) and self.text.find("\n", self.next.end, items[0].start) >= 0
        edge = HARD_LINE if is_spread else LINE
        return Group(self.bracketed(items, lay_out, edge, last_comma=last_comma))

    # Types

    def type(self, node: tree.TypeNode, in_brackets: bool = False) -> Document:
        match node:
            case tree.Literal():
                return self.literal()
            case tree.NamedType(arguments=None):
                return self.token()
            case tree.NamedType():
                parts: list[Document | str] = [self.token(), self.token()]
                for index, argument in enumerate(node.arguments or ()):
                    parts += (", " if index else "", self.type(argument, in_brackets))
                return Concat(*parts, self.token())
            case tree.ObjectType():
                return self.fields(node.fields, self.field_declaration)
            case tree.UnionType():
                return self._union(node, in_brackets)
            case _:
                assert_never(node)

    def _union(self, node: tree.UnionType, in_brackets: bool) -> Document:
        # Outside brackets, pi-theta ends the statement at a line end on either side of a `|`.
        may_break = in_brackets and not (len(node.arms) == 2 and isinstance(node.arms[1], tree.Literal))
        first = self.type(node.arms[0], in_brackets)
        rest: list[Document] = []
        for arm in node.arms[1:]:
            bar = self.take()
            if may_break or self.at_comment:
                rest.append(Indent(self.line(), f"{bar} ", self.type(arm, in_brackets)))
            else:
                rest.append(Concat(f" {bar} ", self.type(arm, in_brackets)))
        return Group(first, *rest)

    def type_argument(self, node: tree.TypeNode | None) -> Document:
        if node is None:
            return EMPTY
        return Concat(self.token(), self.type(node), self.token()) if self.next.type == "LANGLE" else self.type(node)

    def annotation(self, node: tree.TypeNode | None, in_brackets: bool = False) -> Document:
        return Concat(self.token(), " ", self.type(node, in_brackets)) if node else EMPTY

    def field_declaration(self, node: tree.FieldDeclaration) -> Document:
        name = Concat(self.token(), self._optional_mark())
        wire = Concat(" ", self.token(), " ", self.literal(), self._optional_mark()) if node.wire else EMPTY
        colon = self.take() if node.optional else self.token()  # `?:` stays in one piece
        if self.next.type == "_BAR":
            return Concat(name, wire, colon, self._listed_union(node.type))
        return Concat(name, wire, colon, " ", self.type(node.type, in_brackets=True))

    def _optional_mark(self) -> str:
        return self.take() if self.next.type == "TRY" else ""

    def _listed_union(self, node: tree.TypeNode) -> Document:
        """A union that starts with a `|` has one arm a line."""
        parts: list[Document | str] = []
        for arm in node.arms if isinstance(node, tree.UnionType) else [node]:
            bar = self.take()
            parts += (self.line(HARD_LINE), f"{bar} ", self.type(arm, in_brackets=True))
        return Indent(*parts)

    def binder(self, node: tree.Binder, in_brackets: bool = False) -> Document:
        return Concat(self.words(node.name.end), self.annotation(node.type, in_brackets))

    # Patterns

    def pattern(self, node: tree.Pattern) -> Document:
        match node:
            case tree.Literal():
                return self.literal()
            case tree.Binder():
                return self.binder(node)
            case tree.ResultPattern():
                written = [node.inner] if node.inner.start < node.inner.end else []
                return Concat(self.token(), self.bracketed(written, self.pattern, last_comma=False, hug=True))
            case tree.ObjectPattern():
                head = Concat(self.token(), " ") if node.head else EMPTY
                return Concat(head, Group(self.bracketed(node.fields, self._field_pattern, LINE)))
            case tree.ArrayPattern():
                return Group(self.bracketed(node.items, self.pattern))
            case tree.VariantPattern():
                return Concat(self.token(), self.take(), self.token())
            case tree.OrPattern():
                return self._choices(node)
            case _:
                assert_never(node)

    def _choices(self, node: tree.OrPattern) -> Document:
        """Breaks before a `|`: where the author did, and where the next pattern does not fit."""
        first = self.pattern(node.choices[0])
        rest: list[Document] = []
        for choice in node.choices[1:]:
            line = HARD_LINE if self.has_break_beside_next else LINE
            bar = self.take()
            rest.append(Group(self.line(line), f"{bar} ", self.pattern(choice)))
        return Concat(first, Indent(*rest))

    def _field_pattern(self, node: tree.FieldPattern) -> Document:
        if node.end == node.name.end:
            return self.token()
        return Concat(self.token(), self.token(), " ", self.pattern(node.pattern))

    # The settings of a `subagent fn`

    def setting(self, node: tree.Setting) -> Document:
        if isinstance(node, tree.Mapping):
            return self.fields(node.entries, self._entry)
        if isinstance(node, tree.Sequence):
            return Group(self.bracketed(node.items, self.setting))
        return self.words(node.end) if self.next.type in ("NAME", "PATH") else self.literal()

    def _entry(self, node: tree.Entry) -> Document:
        return Concat(self.token(), self.token(), " ", self.setting(node.value))
