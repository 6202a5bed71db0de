"""The layout of statements, declarations and whole files."""

from __future__ import annotations

from typing import assert_never

from ..syntax import tree
from .document import EMPTY, HARD_LINE, LINE, Concat, Document, Group, Hang, Indent
from .expressions import Expressions


class Statements(Expressions):
    def module(self, node: tree.Block) -> Document:
        """Each line of the body, with the line end before it."""
        return Concat(*self.lines(node.statements, self.statement))

    def block(self, node: tree.Block) -> Document:
        opener = self.take()
        if not node.statements and not self.at_comment:
            return Concat(opener, self.token())
        return Concat(opener, Indent(*self.lines(node.statements, self.statement)), HARD_LINE, self.token())

    def statement(self, node: tree.Statement) -> Document:
        if isinstance(node, tree.Expression):
            return self.expression(node)
        match node:
            case tree.Let():
                return Concat(self.token(), " ", self.binder(node.binder), self._assigned(node.value))
            case tree.Assign():
                return Concat(self.expression(node.target), self._assigned(node.value))
            case tree.If():
                return self.if_chain(node)
            case tree.While():
                return Group(self.token(), " ", self.header(node.condition), " ", self.body(node, node.body))
            case tree.For():
                return Group(self.loop_head(node), " ", self.body(node, node.body))
            case tree.Jump():
                return self.token()
            case tree.Return():
                return Concat(self.token(), " ", self.expression(node.value)) if node.value else self.token()
            case tree.Defer():
                return Group(self.token(), " ", self.body(node, node.body))
            case tree.Function():
                return self._function(node)
            case tree.Schema():
                return self._schema(node)
            case tree.Enum():
                head = self.words(node.name.end)
                return Group(head, " ", self.bracketed(node.variants, self._variant, self.edge_of(node)))
            case tree.Import():
                names = Concat(self.token(), " ", self.bracketed(node.specifiers, self._specifier, LINE))
                return Group(names, " ", self.token(), " ", self.literal())
            case tree.Broken():
                raise AssertionError("a file with syntax errors is not formatted")
            case _:
                assert_never(node)

    def _assigned(self, value: tree.Expression | None) -> Document:
        return Concat(" ", self.token(), self.value(value)) if value else EMPTY

    def _function(self, node: tree.Function) -> Document:
        name = self.words(node.name.end)
        parameters = self.bracketed(node.parameters, lambda parameter: self.binder(parameter, in_brackets=True))
        signature = Group(name, parameters, self.annotation(node.returns))
        settings = Concat(" ", self.token(), " ", self.setting(node.settings)) if node.settings else EMPTY
        return Group(signature, settings, " ", self.body(node, node.body))

    def _schema(self, node: tree.Schema) -> Document:
        head = self.words((node.by or node.name).end)
        if not node.alias and isinstance(node.type, tree.ObjectType):
            return Group(head, " ", self.bracketed(node.type.fields, self.field_declaration, self.edge_of(node)))
        equals = self.token()
        if self.at_comment:
            return Concat(head, " ", equals, Indent(self.line(), self.type(node.type)))
        return Concat(head, " ", equals, Hang(self.type(node.type), movable=True))

    def _variant(self, node: tree.Variant) -> Document:
        return Concat(self.token(), self._assigned(node.value))

    def _specifier(self, node: tree.Specifier) -> Document:
        return self.words(node.end)
