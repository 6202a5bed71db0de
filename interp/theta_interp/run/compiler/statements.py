"""Compiles statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import assert_never

from ...check.model import Variable
from ...syntax import tree
from ...values import ignore
from .. import operations
from ..deferring import Deferrals
from ..failures import must_succeed
from ..text import check_length
from . import calls, expressions, matching, operators
from . import python as py
from .writer import Writer


def body(block: tree.Block, writer: Writer) -> None:
    """The whole of a theta, a function or a lane. Declarations may follow its last expression."""
    code = tree.Block(block.start, block.end, [s for s in block.statements if not isinstance(s, tree.Declaration)])
    _block(code, writer, lambda tail: _return(tail or block, tail, writer))


def store(local: str, node: tree.Expression | None, writer: Writer) -> None:
    """Assigns in each branch, where a string that the variable holds may be able to grow in place."""
    if node is None or node in writer.module.guards or node in writer.module.reshapes:
        writer.emit(py.assign(local, expressions.value(node, writer) if node else py.Const(None)))
    else:
        store_unguarded(local, node, writer)


def store_unguarded(local: str, node: tree.Expression, writer: Writer) -> None:
    match node:
        case tree.Group():
            store(local, node.inner, writer)
        case tree.Match():
            matching.match(node, writer, lambda arm: store(local, arm, writer))
        case tree.Block() if node not in writer.module.meanings:
            _block(node, writer, lambda tail: store(local, tail, writer))
        case tree.IfValue():
            _if(node.branches, writer, lambda branch: _block(branch, writer, lambda tail: store(local, tail, writer)))
        case tree.Ternary():
            test = operators.condition(node.condition, writer)
            with writer.block() as then:
                store(local, node.then, writer)
            with writer.block() as otherwise:
                store(local, node.otherwise, writer)
            writer.emit(py.when(test, then, otherwise))
        case tree.Binary(operator="+") if suffixes := _suffixes(local, node, writer):
            start, *rest = expressions.values(suffixes, writer)
            suffix = writer.kept(writer.at(node, writer.call(operations.concatenate, *rest)))
            writer.emit(writer.at(node, py.assign(local, writer.call(operations.concatenate, start))))
            writer.emit(py.assign(local, ast.BinOp(py.name(local), ast.Add(), suffix)))
            writer.emit(writer.at(node, ast.Expr(writer.call(check_length, writer.call(len, py.name(local))))))
        case _:
            writer.emit(py.assign(local, expressions.value(node, writer)))


def _is(local: str, node: tree.Expression, writer: Writer) -> bool:
    variable = writer.module.referents.get(node) if isinstance(node, tree.Name) else None
    return isinstance(variable, Variable) and writer.compiler.local_for(variable) == local


def _suffixes(local: str, node: tree.Expression, writer: Writer) -> list[tree.Expression] | None:
    """The operands of `text + a + b`, if the first is the string variable itself."""
    operands = []
    while isinstance(node, tree.Binary) and node.operator == "+":
        operands.append(node.right)
        node = node.left
    return [node, *reversed(operands)] if _is(local, node, writer) and operators.is_string(node, writer) else None


def _block(block: tree.Block, writer: Writer, deliver: Callable[[tree.Expression | None], None]) -> None:
    """`deliver` compiles the block's value into the place where it is wanted."""

    def write() -> None:
        tail = writer.module.tail(block)
        for statement in block.statements[: -1 if tail else None]:
            _statement(statement, writer)
        deliver(tail)

    if not any(isinstance(each, tree.Defer) or each in writer.module.starts_server for each in block.statements):
        write()
        return
    outer, local = writer.deferrals, writer.temporary()
    writer.deferrals = py.name(local)
    with writer.block() as steps:
        write()
    writer.deferrals = outer
    opening = ast.withitem(writer.call(Deferrals, py.name(py.FRAME)), py.stored(local))
    writer.emit(writer.at(block, ast.AsyncWith([opening], steps)))


def _branch(block: tree.Block, writer: Writer) -> None:
    """The body of an `if`, a loop or a `defer`, whose last value nobody gets."""

    def drop(tail: tree.Expression | None) -> None:
        if isinstance(tail, tree.Query):
            writer.emit(ast.Expr(writer.call(must_succeed, expressions.value(tail, writer))))
        elif tail:
            _statement(tail, writer)

    _block(block, writer, drop)


def _statement(node: tree.Statement, writer: Writer) -> None:
    if isinstance(node, tree.Expression):
        writer.emit(writer.at(node, ast.Expr(expressions.value(node, writer))))
        return
    match node:
        case tree.Let() if constant := writer.module.hoisted.get(node):
            writer.emit(ast.Expr(calls.function_call(node, writer.module.constants[constant], [], writer)))
        case tree.Let(value=value) if value and node.binder.name.text.startswith("_"):  # it is ignored on purpose
            store(local := writer.declare(node.binder), value, writer)
            writer.emit(ast.Expr(writer.call(ignore, py.name(local))))
        case tree.Let():
            writer.names[node.value or node] = node.binder.name.text
            store(writer.declare(node.binder), node.value, writer)
        case tree.Assign(target=target):
            variable = writer.module.referents[target] if isinstance(target, tree.Name) else None
            assert isinstance(variable, Variable)
            combined = tree.Binary(node.start, node.end, node.operator, target, node.value)
            store(local := writer.local(variable), combined if node.operator else node.value, writer)
            writer.assigned.append(local)
        case tree.If():
            _if(node, writer, lambda branch: _branch(branch, writer))
        case tree.While() | tree.For():
            writer.loop(partial(_loop, node))
        case tree.Defer():
            _defer(node, writer)
        case tree.Jump():
            writer.emit(ast.Break() if node.keyword == "break" else ast.Continue())
        case tree.Return():
            _return(node, node.value, writer)
        case tree.Function() | tree.Schema() | tree.Enum() | tree.Import() | tree.Broken():
            pass  # nothing to do while running
        case _:
            assert_never(node)


def _return(place: tree.Node, node: tree.Expression | None, writer: Writer) -> None:
    given = expressions.value(node, writer) if node else py.Const(None)
    writer.emit(writer.at(place, ast.Return(writer.on_exit(given))))


def _if(node: tree.If, writer: Writer, write: Callable[[tree.Block], None]) -> None:
    test = operators.condition(node.condition, writer)
    with writer.block() as then:
        write(node.then)
    with writer.block() as otherwise:
        if isinstance(node.otherwise, tree.If):
            _if(node.otherwise, writer, write)
        elif node.otherwise:
            write(node.otherwise)
    writer.emit(py.when(test, then, otherwise))


def _defer(node: tree.Defer, writer: Writer) -> None:
    assert writer.deferrals
    inner = writer.inner()
    _branch(node.body, inner)
    place = writer.span(tree.Node(node.start, node.body.start))
    writer.emit(ast.Expr(py.call(py.attribute(writer.deferrals, "add"), place, writer.define(inner, [py.FRAME]))))


def _loop(node: tree.While | tree.For, writer: Writer) -> None:
    if isinstance(node, tree.For):
        items = writer.at(node.items, writer.call(operations.elements, expressions.value(node.items, writer)))
        for_each(node, items, node.item, node.index, writer, lambda: _branch(node.body, writer))
        return
    with writer.block() as steps:
        writer.tick()
        writer.emit(py.when(py.negation(operators.condition(node.condition, writer)), [ast.Break()]))
        _branch(node.body, writer)
    writer.emit(writer.at(node, ast.While(py.Const(True), steps, [])))


def for_each(
    node: tree.Node,
    items: ast.expr,
    item: tree.Binder | None,
    index: tree.Binder | None,
    writer: Writer,
    write: Callable[[], None],
) -> None:
    target: ast.expr = py.stored(writer.declare(item))
    if index:
        items = writer.call(zip, items, writer.call(count, py.Const(0.0)))
        target = ast.Tuple([target, py.stored(writer.declare(index))], ast.Store())
    with writer.block() as steps:
        writer.tick()
        write()
    writer.emit(writer.at(node, ast.For(target, items, steps, [])))
