"""Compiles expressions."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from typing import assert_never

from ...check.calls import is_function_call
from ...check.model import Variable
from ...check.types import UNKNOWN, LiteralType, ObjectType, Variant, shape_of
from ...javascript import to_units
from ...syntax import tree
from ...values import Ok, as_result, class_of
from .. import lanes, library, operations
from ..text import show
from . import calls, operators, statements
from . import python as py
from .writer import Writer


def literal(constant: tree.Constant) -> ast.expr:
    return py.Const(to_units(constant) if isinstance(constant, str) else constant)


def values(nodes: Sequence[tree.Expression], writer: Writer) -> list[ast.expr]:
    return writer.in_order([partial(value, node, writer) for node in nodes])


def value(node: tree.Expression, writer: Writer) -> ast.expr:
    match node:
        case tree.Literal():
            return literal(node.value)
        case tree.Name():
            variable = writer.module.referents[node]
            assert isinstance(variable, Variable)
            if variable.kind == "`params:` field":  # every function of the file can read them
                return py.item(py.attribute(py.name(py.FRAME), "params"), variable.name)
            return py.name(writer.local(variable))
        case tree.Group():
            return value(node.inner, writer)
        case tree.Array():
            return ast.List(values(node.items, writer), ast.Load())
        case tree.Object():
            return _object(node, node.fields, writer)
        case tree.Member():
            if isinstance(variant := writer.module.referents.get(node.name), Variant):
                return writer.constant(variant)
            return writer.at(node, writer.call(operations.member, value(node.target, writer), py.Const(node.name.text)))
        case tree.Index():
            return writer.at(node, writer.call(operations.index, *values([node.target, node.key], writer)))
        case tree.MethodCall():
            target, *arguments = values([node.target, *node.arguments], writer)
            return writer.at(node, writer.call(library.call_method, target, py.Const(node.name.text), *arguments))
        case tree.Call():
            return calls.call(node, writer)
        case tree.Query():
            return calls.query(node, writer)
        case tree.Unary():
            return operators.unary(node, writer)
        case tree.Binary():
            return operators.binary(node, writer)
        case tree.Try():
            return _try(node, writer)
        case tree.Ternary():
            return _ternary(node, writer)
        case tree.Block() if not node.statements:
            return _object(node, [], writer)
        case tree.Match() | tree.Block():
            statements.store(local := writer.temporary(), node, writer)
            return py.name(local)
        case tree.ParFor():
            return _par_for(node, writer)
        case _:
            assert_never(node)


def _object(node: tree.Expression, fields: list[tree.Field], writer: Writer) -> ast.expr:
    written = values([field.value for field in fields], writer)
    names = [field.name.text for field in fields]
    schema = shape_of(writer.module.types.get(node, UNKNOWN))
    if not isinstance(schema, ObjectType):
        return ast.Dict([py.Const(name) for name in names], written)
    if names != list(schema.fields):  # evaluated in the order written, and held in the schema's
        written = [writer.kept(each) for each in written]
    given = dict(zip(names, written, strict=True))
    for field in schema.fields.values():
        if field.name not in given and isinstance(only := shape_of(field.type), LiteralType):
            given[field.name] = literal(only.value)
    order = [name for name in schema.fields if name in given]
    built = ast.Dict([py.Const(name) for name in order], [given[name] for name in order])
    return built if class_of(schema) is dict else writer.call(class_of(schema), built)


def _try(node: tree.Try, writer: Writer) -> ast.expr:
    operand = value(node.operand, writer)
    local = writer.temporary()
    is_call = is_function_call(node.operand, writer.module)
    writer.emit(py.assign(local, writer.call(as_result, operand) if is_call else operand))
    failed = py.compare(writer.call(type, py.name(local)), ast.IsNot(), writer.constant(Ok))
    passed_up = writer.at(node, writer.call(operations.failure, py.name(local), writer.span(node.operand)))
    if writer.interpolation:  # there is nowhere to pass it to, and it is no text
        passed_up = writer.at(node, writer.call(show, passed_up))
    writer.emit(py.when(failed, [ast.Return(passed_up)]))
    return py.attribute(py.name(local), "value")


def _ternary(node: tree.Ternary, writer: Writer) -> ast.expr:
    test = operators.condition(node.condition, writer)
    with writer.block() as then_steps:
        then = value(node.then, writer)
    with writer.block() as other_steps:
        otherwise = value(node.otherwise, writer)
    if not then_steps and not other_steps:
        return ast.IfExp(test, then, otherwise)
    local = writer.temporary()
    writer.emit(py.when(test, [*then_steps, py.assign(local, then)], [*other_steps, py.assign(local, otherwise)]))
    return py.name(local)


def _par_for(node: tree.ParFor, writer: Writer) -> ast.expr:
    items, *limit = [writer.kept(each) for each in values([node.items, *filter(None, [node.limit])], writer)]
    lane = Writer(writer.compiler, writer.module, can_pause=True)
    parameters = [py.FRAME, lane.declare(node.item), lane.declare(node.index)]
    statements.body(node.body, lane)
    writer.used |= dict.fromkeys(lane.free())
    writer.emit(py.function(local := writer.temporary(), parameters, lane.body, True, lane.free()))
    checked = writer.at(node.items, writer.call(operations.elements, items))
    return writer.effect(node, lanes.par_for, py.name(local), checked, *limit)
