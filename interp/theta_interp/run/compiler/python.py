"""Short ways to build Python's syntax tree. No text of a Theta program ever becomes a name in it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

FRAME = "frame"
Const = ast.Constant


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def call(function: ast.expr, *arguments: ast.expr) -> ast.Call:
    return ast.Call(function, list(arguments), [])


def attribute(owner: ast.expr, identifier: str) -> ast.Attribute:
    return ast.Attribute(owner, identifier, ast.Load())


def item(owner: ast.expr, key: str | int) -> ast.Subscript:
    return ast.Subscript(owner, Const(key), ast.Load())


def compare(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ast.Compare:
    return ast.Compare(left, [operator], [right])


def negation(operand: ast.expr) -> ast.UnaryOp:
    return ast.UnaryOp(ast.Not(), operand)


def all_of(tests: Sequence[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), list(tests)) if len(tests) > 1 else tests[0] if tests else Const(True)


def stored(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Store())


def assign(identifier: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([stored(identifier)], value)


def when(test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt] | None = None) -> ast.If:
    return ast.If(test, then or [ast.Pass()], otherwise or [])


def function(
    identifier: str, parameters: Sequence[str], body: list[ast.stmt], is_async: bool, captured: Sequence[str] = ()
) -> ast.stmt:
    """`captured` variables are passed as defaults, so that they stay plain locals of the function around it."""
    declared = [ast.arg(each) for each in (*parameters, *captured)]
    signature = ast.arguments([], declared, None, [], [], None, [name(each) for each in captured])
    kind: Any = ast.AsyncFunctionDef if is_async else ast.FunctionDef
    definition: Any = kind(identifier, signature, body or [ast.Pass()], [])
    definition.type_params = []  # Python 3.12 and later want them
    return definition  # type: ignore[no-any-return]
