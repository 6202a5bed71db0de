"""Compiles statements."""

from __future__ import annotations

import ast
from itertools import count

from ...check.model import Variable
from ...syntax import tree
from .. import library, operations
from ..errors import must_succeed
from ..text import check_length
from . import expressions, matching, operators
from . import python as py
from .writer import Writer

_MOST_NESTED_LOOPS = 12  # Python allows 20 blocks in one function


def body(block: tree.Block, writer: Writer) -> None:
    """The whole of a theta, a function or a lane. Declarations may follow its last expression."""
    code = tree.Block(block.start, block.end, [s for s in block.statements if not isinstance(s, tree.Declaration)])
    _all_but_tail(code, writer)
    _return(code.tail or block, code.tail, writer)


def store(local: str, node: tree.Expression, writer: Writer) -> None:
    """Assigns in each branch, where an array or a string that the variable holds may be able to grow in place."""
    match node := tree.ungroup(node):
        case tree.Match():
            matching.match(node, writer, lambda arm: store(local, arm, writer))
        case tree.Block() if node.tail:
            _all_but_tail(node, writer)
            store(local, node.tail, writer)
        case tree.Ternary():
            test = operators.condition(node.condition, writer)
            with writer.block() as then:
                store(local, node.then, writer)
            with writer.block() as otherwise:
                store(local, node.otherwise, writer)
            writer.emit(py.when(test, then, otherwise))
        case tree.MethodCall() if calls := _additions(local, node, writer):
            _grow(local, calls, writer)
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


def _additions(local: str, node: tree.Expression, writer: Writer) -> list[tree.MethodCall] | None:
    """The calls of `xs.append(a).concat(b)`, if they start from the variable itself."""
    calls = []
    while isinstance(node, tree.MethodCall) and node.name.text in ("append", "concat") and len(node.arguments) == 1:
        calls.append(node)
        node = node.target
    return calls[::-1] if _is(local, node, writer) else None


def _grow(local: str, calls: list[tree.MethodCall], writer: Writer) -> None:
    items, *added = expressions.values([calls[0].target, *(call.arguments[0] for call in calls)], writer)
    if len(added) > 1:  # each must see the array as it was
        added = [writer.copied(more) for more in added]
    for call, more in zip(calls, added, strict=True):
        writer.emit(py.assign(local, writer.at(call, writer.call(library.grow, items, py.Const(call.name.text), more))))
        items = py.name(local)


def _suffixes(local: str, node: tree.Expression, writer: Writer) -> list[tree.Expression] | None:
    """The operands of `text + a + b`, if the first is the string variable itself."""
    operands = []
    while isinstance(node, tree.Binary) and node.operator == "+":
        operands.append(node.right)
        node = node.left
    return [node, *reversed(operands)] if _is(local, node, writer) and operators.is_string(node, writer) else None


def _all_but_tail(block: tree.Block, writer: Writer) -> None:
    for statement in block.statements[: -1 if block.tail else None]:
        _statement(statement, writer)


def _branch(block: tree.Block, writer: Writer) -> None:
    """The body of an `if` or a loop, whose last value nobody gets."""
    _all_but_tail(block, writer)
    if isinstance(block.tail, tree.Query):
        writer.emit(ast.Expr(writer.call(must_succeed, expressions.value(block.tail, writer))))
    elif block.tail:
        _statement(block.tail, writer)


def _statement(node: tree.Statement, writer: Writer) -> None:
    match node:
        case tree.Let() if node.value:
            store(writer.declare(node.binder), node.value, writer)
        case tree.Assign(target=tree.Name() as target):
            variable = writer.module.referents[target]
            assert isinstance(variable, Variable)
            combined = tree.Binary(node.start, node.end, node.operator, target, node.value)
            store(local := writer.local(variable), combined if node.operator else node.value, writer)
            writer.assigned.append(local)
        case tree.If():
            _if(node, writer)
        case tree.While() | tree.For():
            (_loop if writer.loops < _MOST_NESTED_LOOPS else _loop_apart)(node, writer)
        case tree.Jump():
            writer.emit(ast.Break() if node.keyword == "break" else ast.Continue())
        case tree.Return():
            _return(node, node.value, writer)
        case _ if isinstance(node, tree.Expression):
            writer.emit(writer.at(node, ast.Expr(expressions.value(node, writer))))


def _return(place: tree.Node, node: tree.Expression | None, writer: Writer) -> None:
    given = expressions.value(node, writer) if node else py.Const(None)
    writer.emit(writer.at(place, ast.Return(writer.on_exit(given))))


def _if(node: tree.If, writer: Writer) -> None:
    test = operators.condition(node.condition, writer)
    with writer.block() as then:
        _branch(node.then, writer)
    with writer.block() as otherwise:
        if isinstance(node.otherwise, tree.If):
            _if(node.otherwise, writer)
        elif node.otherwise:
            _branch(node.otherwise, writer)
    writer.emit(py.when(test, then, otherwise))


def _loop(node: tree.While | tree.For, writer: Writer) -> None:
    if isinstance(node, tree.For):
        items: ast.expr = writer.at(node.items, writer.call(operations.elements, expressions.value(node.items, writer)))
        target: ast.expr = ast.Name(writer.declare(node.item), ast.Store())
        if node.index:
            items = writer.call(zip, items, writer.call(count, py.Const(0.0)))
            target = ast.Tuple([target, ast.Name(writer.declare(node.index), ast.Store())], ast.Store())
    writer.loops += 1
    with writer.block() as steps:
        writer.tick()
        if isinstance(node, tree.While):
            writer.emit(py.when(py.negation(operators.condition(node.condition, writer)), [ast.Break()]))
        _branch(node.body, writer)
    writer.loops -= 1
    loop = ast.For(target, items, steps, []) if isinstance(node, tree.For) else ast.While(py.Const(True), steps, [])
    writer.emit(writer.at(node, loop))


def _loop_apart(node: tree.While | tree.For, writer: Writer) -> None:
    """Puts a loop in a function of its own, which returns `...` unless the loop has returned a value."""
    inner = Writer(writer.compiler, writer.module, writer.can_pause, writer.on_exit)
    inner.is_second_try = writer.is_second_try
    _loop(node, inner)
    shared: list[ast.stmt] = [ast.Nonlocal(inner.free())] if inner.free() else []
    writer.used |= dict.fromkeys(inner.free())
    writer.assigned += inner.assigned
    local = writer.temporary()
    writer.emit(py.function(local, [], [*shared, *inner.body, ast.Return(py.Const(...))], writer.can_pause))
    writer.emit(py.assign(local, ast.Await(py.call(py.name(local))) if writer.can_pause else py.call(py.name(local))))
    writer.emit(py.when(py.compare(py.name(local), ast.IsNot(), py.Const(...)), [ast.Return(py.name(local))]))
