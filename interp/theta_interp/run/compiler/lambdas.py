"""Compiles the array methods that take a lambda, each as a loop in the function around it."""

from __future__ import annotations

import ast

from ...syntax import tree
from .. import library, operations
from . import expressions, operators, statements
from . import python as py
from .writer import Writer

_STOPS_AT = {"some": True, "find": True, "findIndex": True, "every": False}


def loop(node: tree.MethodCall, function: tree.Lambda, writer: Writer) -> ast.expr:
    name = node.name.text
    target, *first = expressions.values([node.target, *node.arguments[1:]], writer)
    items = writer.copied(writer.at(node.target, writer.call(operations.elements, target, py.Const(name))))
    given = writer.copied(ast.List(first, ast.Load()))  # `reduce` keeps its sum there
    binders: list[tree.Binder | None] = [*function.parameters, None, None, None]
    total = binders.pop(0) if first else None

    def write_body(writer: Writer) -> None:
        if first:
            writer.emit(py.assign(writer.declare(total), py.item(given, 0)))
            writer.emit(
                ast.Assign([ast.Subscript(given, py.Const(0), ast.Store())], expressions.value(function.body, writer))
            )
            return
        is_test = name == "filter" or name in _STOPS_AT
        value = writer.kept((operators.condition if is_test else expressions.value)(function.body, writer))
        writer.emit(ast.Expr(py.call(py.attribute(given, "append"), value)))
        if name in _STOPS_AT:
            writer.emit(py.when(value if _STOPS_AT[name] else py.negation(value), [ast.Break()]))

    outside, writer.interpolation = writer.interpolation, None
    writer.loop(lambda own: statements.for_each(node, items, binders[0], binders[1], own, lambda: write_body(own)))
    writer.interpolation = outside
    return writer.slow_call(node, library.AFTER_LAMBDA[name], items, given)
