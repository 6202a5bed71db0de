"""The layout of expressions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from math import inf
from typing import assert_never

from ..syntax import tree
from .document import EMPTY, HARD_LINE, LINE, SOFT_LINE, Concat, Document, Flat, Group, Hang, Indent, Line, Text
from .shapes import Shapes

_LEVELS = ("??", "||", "&&", "== !=", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}

_Postfix = tree.Member | tree.MethodCall | tree.Index | tree.Try


class Expressions(Shapes, ABC):
    @abstractmethod
    def block(self, node: tree.Block) -> Document: ...

    @abstractmethod
    def statement(self, node: tree.Statement) -> Document: ...

    def expression(self, node: tree.Expression) -> Document:
        if self.at_comment:
            return Indent(self.line(), self.expression(node))
        match node:
            case tree.Name():
                return self.token()
            case tree.Literal():
                return self.literal()
            case tree.Group():
                return self._enclosed(node.inner)
            case tree.Array():
                return self._array(node)
            case tree.Object():
                return self._object(node)
            case tree.Spread():
                return Concat(self.token(), self.expression(node.value))
            case tree.Call():
                callee = Concat(self.token(), self.type_argument(node.type))
                return Concat(callee, self._arguments(node.arguments), self._options(node.options))
            case tree.Member() | tree.MethodCall() | tree.Index() | tree.Try():
                return self._postfix_chain(node)
            case tree.Unary():
                is_doubled = node.operator == "-" and self.text[node.operand.start] == "-"  # `--` is another token
                return Concat(self.token(), " " if is_doubled else "", self.expression(node.operand))
            case tree.Binary():
                return self._operator_chain(node)
            case tree.Ternary():
                return self._ternary_chain(node)
            case tree.Query():
                agent = self.expression(node.agent) if node.agent else EMPTY
                head = Concat(agent, self.token(), self.type_argument(node.type))
                return Concat(head, self._template(node), self._options(node.options))
            case tree.Template():
                return self._template(node)
            case tree.Lambda():
                return self._lambda(node)
            case tree.IfValue():
                return self.if_chain(node.branches)
            case tree.Match():
                head = Concat(self.token(), " ", self.header(node.subject), " ")
                return Group(head, self.bracketed(node.arms, self._arm, self.edge_of(node), packs=False))
            case tree.ParFor():
                head = Concat(self.token(), " ", self.loop_head(node))
                clauses = sorted(filter(None, (node.limit, node.key, node.after)), key=lambda each: each.start)
                options = [Concat(" ", self.token(), " ", self.header(clause)) for clause in clauses]
                return Group(head, *options, " ", self.body(node, node.body))
            case tree.Agent():
                return Concat(self.token(), " ", self.fields(node.entries, self._agent_entry))
            case tree.Block():
                return Group(self.body(node, node)) if node.braces else self.statement(node.statements[0])
            case _:
                assert_never(node)

    def value(self, node: tree.Expression) -> Document:
        """What follows a `=`, a `=>` or a field's `:`."""
        if self.at_comment:
            return self.expression(node)
        value = self.expression(node)
        return Hang(value, movable=not isinstance(_without_try(node), tree.Query))

    def header(self, node: tree.Expression) -> Document:
        """An expression before a `{`. Its continuation lines are indented twice, to stand apart from the body."""
        if isinstance(node, tree.Binary) and not self.at_comment:
            return self._operator_chain(node, in_header=True)
        if isinstance(node, _Postfix) and not self.at_comment:
            return self._postfix_chain(node, in_header=True)
        return self.expression(node)

    def loop_head(self, node: tree.For | tree.ParFor) -> Document:
        item = Concat(self.token(), " ", self.binder(node.item))
        index = Concat(", ", self.binder(node.index)) if node.index else EMPTY
        return Concat(item, index, " ", self.token(), " ", self.header(node.items))

    def body(self, owner: tree.Node, block: tree.Block) -> Document:
        """A block of `owner`, which stays on one line if it was written on one and fits. The caller groups the two."""
        return self.block(block) if self.spans_lines(owner) else self._short_block(block)

    def if_chain(self, first: tree.If) -> Document:
        """An `if` with its `else` branches. If one of them breaks, all do."""
        parts: list[Document | str] = []
        node: tree.If | tree.Block | None = first
        while isinstance(node, tree.If):
            parts += (self.token(), " ", self.header(node.condition), " ", self.body(first, node.then))
            node = node.otherwise
            if node:
                parts += (self.line() if self.at_comment else " ", self.token(), " ")
        return Group(*parts, self.body(first, node) if node else EMPTY)

    def _lambda(self, node: tree.Lambda) -> Document:
        if self.next.type == "LAMBDA":
            parameters: Document = Group(self.bracketed(node.parameters, self.binder))
        else:
            parameters = self.token()
        return Concat(parameters, " ", self.token(), self.value(node.body))

    def _agent_entry(self, entry: tree.Entry | tree.Field | tree.Spread) -> Document:
        return self._entry(entry) if isinstance(entry, tree.Entry) else self._field(entry)

    def _object(self, node: tree.Object) -> Document:
        schema = Concat(self.token(), " ") if node.schema else EMPTY
        items: list[tree.Field | tree.Spread] = [*node.fields, *node.spreads]
        items.sort(key=lambda item: item.start)
        if len(items) == 1 and _is_short_field(items[0]) and self.has_comma_after(items[0]):
            # Without its comma, `{ id, }` would be a block.
            return Concat(schema, self.fields(items, lambda item: Concat(self._field(item), ","), last_comma=False))
        return Concat(schema, self.fields(items, self._field))

    def _enclosed(self, node: tree.Expression) -> Document:
        return self.bracketed([node], self.expression, last_comma=False, hug=True)

    def _array(self, node: tree.Array) -> Document:
        fill = all(_is_number(item) for item in node.items)
        return Group(self.bracketed(node.items, self.expression, fill=fill))

    def _arguments(self, nodes: list[tree.Expression]) -> Document:
        hug = self._hugs(nodes)
        hug_first = len(nodes) == 2 and isinstance(nodes[0], tree.Lambda) and self._hugs(nodes[:1])
        return Group(self.bracketed(nodes, self.expression, hug=hug, hug_first=hug_first, hangs=True))

    def _hugs(self, arguments: list[tree.Expression]) -> bool:
        """Whether the last argument has brackets of its own to break inside, and no look-alike before it."""
        if not arguments or (len(arguments) > 1 and type(arguments[-2]) is type(arguments[-1])):
            return False
        match last := _without_try(arguments[-1]):
            case tree.Object():
                return bool(last.fields or last.spreads)
            case tree.Array():
                return bool(last.items)
            case tree.Query() if len(arguments) == 1:
                return True
            case tree.Query() | tree.Template():
                return any(self.spans_lines(part) for part in last.parts if isinstance(part, tree.Text))
            case tree.Lambda():
                return self._hugs([last.body])
            case tree.Call():
                return len(arguments) == len(last.arguments) == 1 and self._hugs(last.arguments)
        return isinstance(last, tree.Match | tree.Block | tree.ParFor | tree.IfValue)

    def _options(self, node: tree.Object | None) -> Document:
        return Concat(" ", self.token(), " ", self.expression(node)) if node else EMPTY

    def _field(self, node: tree.Field | tree.Spread) -> Document:
        if isinstance(node, tree.Spread):
            return self.expression(node)
        if _is_short_field(node):
            return self.token()
        return Concat(self.literal(), self.token(), self.value(node.value))

    def _arm(self, node: tree.Arm) -> Document:
        pattern = self.pattern(node.pattern)
        guard = Concat(" ", self.token(), " ", self.header(node.guard)) if node.guard else EMPTY
        return Concat(pattern, guard, " ", self.token(), self.value(node.value))

    def _short_block(self, node: tree.Block) -> Document:
        """A block that was written on one line. If it is one statement, it breaks only with the group around it."""
        if len(node.statements) != 1:
            return self.block(node)
        opener = self.token()
        return Concat(opener, Indent(LINE, self.statement(node.statements[0])), LINE, self.token())

    def _postfix_chain(self, node: tree.Expression, in_header: bool = False) -> Document:
        """Breaks before a dot: where the author did, and between two calls that do not fit on one line."""
        links: list[_Postfix] = []
        while isinstance(node, _Postfix):
            links.append(node)
            node = node.operand if isinstance(node, tree.Try) else node.target
        segments: list[list[Document | str]] = [[self.expression(node)]]  # all but the first start with a line
        follows_call = isinstance(node, tree.Call)
        # Outside brackets, pi-theta would end the statement before a dot. It has no lambdas, though.
        may_break = self.depth > 0 or any(_takes_lambda(link) for link in links)
        for link in reversed(links):
            if isinstance(link, tree.Index):
                segments[-1].append(self._enclosed(link.key))
                continue
            if isinstance(link, tree.Try):
                segments[-1].append(self.take())
                continue
            is_call = isinstance(link, tree.MethodCall)
            is_broken = self.has_break_beside_next
            dot = self.take()
            if is_broken:
                segments.append([self.line(HARD_LINE)])
            elif is_call and follows_call and may_break:
                segments.append([SOFT_LINE])
            elif link is links[-1] and _is_number(node):
                dot = " ."  # a `.` that touches a number is read as part of it
            segments[-1] += (dot, self.token())
            if isinstance(link, tree.MethodCall):
                segments[-1].append(self._arguments(link.arguments))
            follows_call = follows_call or is_call
        rest = Indent(*(Group(*segment) for segment in segments[1:]))
        return Concat(*segments[0], Indent(rest) if in_header else rest)

    def _operator_chain(self, node: tree.Binary, in_header: bool = False) -> Document:
        """Breaks before an operator: where the author did, and where the next operand does not fit.

        A condition that the author left on one line breaks at all of its operators, or at none.
        """
        first, *operands = _operands(node)
        head = self.header(first) if in_header else self.expression(first)
        breaks_together = node.operator in ("&&", "||")
        segments: list[Document] = []
        for operand in operands:
            is_broken = self.has_break_beside_next
            breaks_together = breaks_together and not is_broken
            segments.append(self._continuation(operand, HARD_LINE if is_broken else LINE))
        rest = Indent(*segments) if breaks_together else Indent(*map(Group, segments))
        return Group(head, Indent(rest) if in_header else rest)

    def _ternary_chain(self, node: tree.Ternary) -> Document:
        """`a ? b : c ? d : e` reads as a list of cases, so it breaks into one case a line."""
        first = Concat(self.expression(node.condition), Indent(self._continuation(node.then)))
        cases: list[Document] = []
        while isinstance(node.otherwise, tree.Ternary):
            node = node.otherwise
            colon = self.take()
            line = self.line()
            cases += (line, Group(f"{colon} ", self.expression(node.condition), Indent(self._continuation(node.then))))
        return Group(Group(first) if cases else first, Indent(*cases, self._continuation(node.otherwise)))

    def _continuation(self, operand: tree.Expression, line: Line = LINE) -> Document:
        operator = self.take()
        return Concat(self.line(line), f"{operator} ", self.expression(operand))

    def _template(self, node: tree.Query | tree.Template) -> Document:
        """The text is never touched, not even re-indented: a query's dedent depends on the values put into it."""
        parts = [self.token()]
        for part in node.parts:
            parts.append(Text(self.take()) if isinstance(part, tree.Text) else self._interpolation(part))
        return Concat(*parts, self.token())

    def _interpolation(self, node: tree.Expression) -> Document:
        """A `${…}`, spaced like other code if that keeps it on one line, and otherwise as written."""
        start, end = self.next.start, self.end_of_interpolation()
        if self.text.find("\n", start, end) >= 0:
            return Text(self.take_verbatim(end))
        outer, self.in_template = self.in_template, True
        hole = Flat(self.token(), self.expression(node), self.token())
        self.in_template = outer
        return Text(self.text[start:end]) if hole.width == inf else hole


def _operands(chain: tree.Binary) -> list[tree.Expression]:
    """The operands of a run of operators that bind alike, from left to right."""
    level = _PRECEDENCE[chain.operator]
    operands: list[tree.Expression] = []
    pending: list[tree.Expression] = [chain]
    while pending:
        node = pending.pop()
        if isinstance(node, tree.Binary) and _PRECEDENCE[node.operator] == level:
            pending += (node.right, node.left)
        else:
            operands.append(node)
    return operands


def _takes_lambda(link: _Postfix) -> bool:
    return isinstance(link, tree.MethodCall) and any(isinstance(argument, tree.Lambda) for argument in link.arguments)


def _is_short_field(node: tree.Field | tree.Spread) -> bool:
    return isinstance(node, tree.Field) and node.value.start == node.start


def _without_try(node: tree.Expression) -> tree.Expression:
    return node.operand if isinstance(node, tree.Try) else node


def _is_number(node: tree.Expression) -> bool:
    unsigned = node.operand if isinstance(node, tree.Unary) else node
    return isinstance(unsigned, tree.Literal) and isinstance(unsigned.value, float)
