"""Compiles operators. Where the checker knows the operands' kind, Python's own operator does the work."""

from __future__ import annotations

import ast

from ...check.types import BOOLEAN, INTEGER, NULL, NUMBER, STRING, UNKNOWN, Type, base_of, shapes
from ...syntax import tree
from ...values import equal
from .. import operations
from . import expressions
from . import python as py
from .writer import Writer

_ARITHMETIC = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div}
_ORDERING = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE}


def _is_always(node: tree.Expression, writer: Writer, *kinds: Type) -> bool:
    return all(base_of(shape) in kinds for shape in shapes(writer.module.types.get(node, UNKNOWN)))


def is_number(node: tree.Expression, writer: Writer) -> bool:
    return _is_always(node, writer, NUMBER, INTEGER)


def is_string(node: tree.Expression, writer: Writer) -> bool:
    return _is_always(node, writer, STRING)


def _is_simple(node: tree.Expression, writer: Writer) -> bool:
    return _is_always(node, writer, NUMBER, INTEGER, STRING, BOOLEAN, NULL)


def condition(node: tree.Expression, writer: Writer) -> ast.expr:
    node = tree.ungroup(node)
    value = expressions.value(node, writer)
    is_test = isinstance(node, tree.Unary | tree.Binary) and node.operator not in (*_ARITHMETIC, "%", "??")
    is_literal = isinstance(node, tree.Literal) and isinstance(node.value, bool)
    return value if is_test or is_literal else writer.at(node, writer.call(operations.truth, value))


def unary(node: tree.Unary, writer: Writer) -> ast.expr:
    if node.operator == "!":
        return py.negation(condition(node.operand, writer))
    operand = expressions.value(node.operand, writer)
    if isinstance(operand, ast.Constant) and isinstance(operand.value, float):
        return py.Const(-operand.value)
    return writer.at(node, writer.call(operations.negate, operand))


def binary(node: tree.Binary, writer: Writer) -> ast.expr:
    if node.operator in ("&&", "||"):
        return _logical(node, writer)
    if node.operator == "??":
        return _fallback(node, writer)
    left, right = expressions.values([node.left, node.right], writer)
    if node.operator in ("==", "!="):
        if _is_simple(node.left, writer) or _is_simple(node.right, writer):
            test = equality(left, right, is_number(node.left, writer) and is_number(node.right, writer), writer)
        else:
            test = writer.slow_call(node, equal, left, right)
        return test if node.operator == "==" else py.negation(test)
    return writer.at(node, _calculation(node, left, right, writer))


def equality(left: ast.expr, right: ast.expr, are_numbers: bool, writer: Writer) -> ast.expr:
    if isinstance(left, ast.Constant):
        left, right = right, left
    if isinstance(right, ast.Constant) and not isinstance(left, ast.Constant):
        if isinstance(right.value, str) or are_numbers:
            return py.compare(left, ast.Eq(), right)
        if not isinstance(right.value, float) and isinstance(left, ast.Name | ast.Call | ast.Subscript | ast.Attribute):
            return py.compare(left, ast.Is(), right)
    return writer.call(equal, left, right)


def _calculation(node: tree.Binary, left: ast.expr, right: ast.expr, writer: Writer) -> ast.expr:
    symbol = node.operator
    are_numbers = is_number(node.left, writer) and is_number(node.right, writer)
    if symbol in _ORDERING:
        if are_numbers:
            return py.compare(left, _ORDERING[symbol](), right)
        return writer.call(operations.compare, py.Const(symbol), left, right)
    is_positive = isinstance(right, ast.Constant) and isinstance(right.value, float) and right.value > 0
    if are_numbers and (symbol in "+-*" or (symbol == "/" and is_positive)):
        return ast.BinOp(left, _ARITHMETIC[symbol](), right)
    if symbol == "+":
        return writer.call(operations.add, left, right)
    in_general = writer.call(operations.calculate, py.Const(symbol), left, right)
    if are_numbers and symbol == "%" and is_positive and isinstance(left, ast.Name):
        # Python's `%` differs only in the sign.
        return ast.IfExp(py.compare(left, ast.Gt(), py.Const(0.0)), ast.BinOp(left, ast.Mod(), right), in_general)
    return in_general


def _fallback(node: tree.Binary, writer: Writer) -> ast.expr:
    local = writer.temporary()
    writer.emit(py.assign(local, expressions.value(node.left, writer)))
    with writer.block() as steps:
        writer.emit(py.assign(local, expressions.value(node.right, writer)))
    taken = py.assign(local, writer.call(operations.present, py.name(local)))
    writer.emit(py.when(writer.call(operations.is_absent, py.name(local)), steps, [taken]))
    return py.name(local)


def _logical(node: tree.Binary, writer: Writer) -> ast.expr:
    left = condition(node.left, writer)
    with writer.block() as steps:
        right = condition(node.right, writer)
    if not steps:
        return ast.BoolOp(ast.And() if node.operator == "&&" else ast.Or(), [left, right])
    writer.emit(py.assign(outcome := writer.temporary(), left))
    goes_on = py.name(outcome) if node.operator == "&&" else py.negation(py.name(outcome))
    writer.emit(py.when(goes_on, [*steps, py.assign(outcome, right)]))
    return py.name(outcome)
