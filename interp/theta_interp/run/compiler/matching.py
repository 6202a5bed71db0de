"""Compiles `match`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import assert_never

from ...check.calls import wraps_subject
from ...containers import ARRAYS
from ...syntax import tree
from ...values import as_result, is_err, is_ok
from ..operations import no_arm
from . import expressions
from . import python as py
from .operators import condition, equality
from .writer import Writer


def match(node: tree.Match, writer: Writer, deliver: Callable[[tree.Expression], None]) -> None:
    """`deliver` compiles an arm's value into the place where it is wanted."""
    given = expressions.value(node.subject, writer)
    subject = writer.call(as_result, given) if wraps_subject(node, writer.module) else given
    if not isinstance(subject, ast.Name):  # a constant too, as Python warns of `1[0]`
        subject = writer.copied(subject)
    is_open = writer.temporary()  # the arms stand in a flat list, however many there are
    writer.emit(py.assign(is_open, py.Const(True)))
    for arm in node.arms:
        with writer.block() as entered:
            tests = list(_tests(arm.pattern, subject, writer))
            guard = condition(arm.guard, writer) if arm.guard else py.Const(True)
            with writer.block() as taken:
                writer.emit(py.assign(is_open, py.Const(False)))
                deliver(arm.value)
            writer.emit(py.when(guard, taken))
        writer.emit(py.when(py.all_of([py.name(is_open), *tests]), entered))
    writer.emit(py.when(py.name(is_open), [ast.Expr(writer.at(node, writer.call(no_arm, subject)))]))


def _tests(pattern: tree.Pattern, subject: ast.expr, writer: Writer) -> Iterator[ast.expr]:
    """What must hold, in order. The pattern's variables are assigned in the block that is being written."""
    match pattern:
        case tree.Binder():
            if pattern.name.text != "_":
                writer.emit(py.assign(writer.declare(pattern), subject))
        case tree.Literal():
            yield equality(subject, expressions.literal(pattern.value), False, writer)
        case tree.VariantPattern():
            yield py.compare(subject, ast.Is(), writer.constant(writer.module.referents[pattern.name]))
        case tree.OrPattern():
            yield ast.BoolOp(ast.Or(), [py.all_of(list(_tests(each, subject, writer))) for each in pattern.choices])
        case tree.ResultPattern():
            yield writer.call(is_ok if pattern.head.text == "Ok" else is_err, subject)
            yield from _tests(pattern.inner, py.attribute(subject, "value"), writer)
        case tree.ArrayPattern():
            yield writer.call(isinstance, subject, writer.constant(ARRAYS))
            yield py.compare(writer.call(len, subject), ast.Eq(), py.Const(len(pattern.items)))
            for position, item in enumerate(pattern.items):
                yield from _tests(item, py.item(subject, position), writer)
        case tree.ObjectPattern():
            yield writer.call(isinstance, subject, writer.constant(dict))
            for field in pattern.fields:
                yield py.compare(py.Const(field.name.text), ast.In(), subject)
                yield from _tests(field.pattern, py.item(subject, field.name.text), writer)
        case _:
            assert_never(pattern)
