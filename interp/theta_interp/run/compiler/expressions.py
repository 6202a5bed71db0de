"""Compiles expressions."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import assert_never

from ...check.calls import is_function_call
from ...check.model import Variable
from ...check.types import UNKNOWN, LiteralType, MapType, ObjectType, Variant, shape_of
from ...containers import Map
from ...javascript import to_units
from ...syntax import tree
from ...syntax.lexer import unescape_template
from ...values import Ok, as_result, class_of
from .. import graphs, lanes, library, operations, races
from ..guards import Guard, reshaped
from ..text import joined, show, tidy
from . import calls, lambdas, operators, statements
from . import python as py
from .writer import Writer

_HOLE = "\r"  # no source has one
_LAST_INDENT = re.compile(r"\n[ \t]+\Z")


def literal(constant: tree.Constant) -> ast.expr:
    return py.Const(to_units(constant) if isinstance(constant, str) else constant)


def values(nodes: Sequence[tree.Expression], writer: Writer) -> list[ast.expr]:
    return writer.in_order([partial(value, node, writer) for node in nodes])


def value(node: tree.Expression, writer: Writer) -> ast.expr:
    built = _value(writer.module.meanings.get(node, node), writer)
    if shape := writer.module.reshapes.get(node):
        built = writer.slow_call(node, reshaped, built, writer.constant(shape))
    wanted = writer.module.guards.get(node)
    return writer.slow_call(node, Guard(wanted), built) if wanted else built


def _value(node: tree.Expression, writer: Writer) -> ast.expr:
    match node:
        case tree.Literal():
            return literal(node.value)
        case tree.Name():
            variable = writer.module.referents[node]
            assert isinstance(variable, Variable)
            if variable.kind == "`params:` field":  # every function of the file can read them
                return py.item(py.attribute(py.name(py.FRAME), "params"), variable.name)
            if constant := writer.module.constants.get(variable):
                return calls.function_call(node, constant, [], writer)
            return py.name(writer.local(variable))
        case tree.Group():
            return value(node.inner, writer)
        case tree.Array():
            return _array(node, writer)
        case tree.Spread():
            return writer.at(node, writer.call(operations.elements, value(node.value, writer), py.Const("...")))
        case tree.Object():
            return _object(node, writer)
        case tree.Template():
            return _template(node, writer)
        case tree.Member():
            if isinstance(variant := writer.module.referents.get(node.name), Variant):
                return writer.constant(variant)
            return writer.at(node, writer.call(operations.member, value(node.target, writer), py.Const(node.name.text)))
        case tree.Index():
            return writer.at(node, writer.call(operations.index, *values([node.target, node.key], writer)))
        case tree.MethodCall():
            return _method_call(node, writer)
        case tree.Lambda():
            raise AssertionError("the checker allows a lambda only in a method's call")
        case tree.Call():
            return calls.call(node, writer)
        case tree.Query():
            return calls.query(node, writer)
        case tree.Agent():
            return calls.new_agent(node, writer)
        case tree.Unary():
            return operators.unary(node, writer)
        case tree.Binary():
            return operators.binary(node, writer)
        case tree.Try():
            return _try(node, writer)
        case tree.Ternary():
            return _ternary(node, writer)
        case tree.Match() | tree.Block() | tree.IfValue():
            local = writer.temporary()
            statements.store_unguarded(local, node, writer)
            return py.name(local)
        case tree.ParFor():
            return _par_for(node, writer)
        case _:
            assert_never(node)


def _method_call(node: tree.MethodCall, writer: Writer) -> ast.expr:
    name = node.name.text
    if name == "fork":
        return calls.fork(node, writer)
    first = writer.module.meanings.get(node.arguments[0], node.arguments[0]) if node.arguments else None
    if isinstance(first, tree.Lambda) and name in library.AFTER_LAMBDA:
        return lambdas.loop(node, first, writer)
    if any(isinstance(each, tree.Lambda) or _names_function(each, writer) for each in node.arguments):
        return writer.at(node, writer.call(operations.no_method, value(node.target, writer), py.Const(name)))
    target, *arguments = values([node.target, *node.arguments], writer)
    if name == "set" and len(arguments) == 2:
        return writer.at(node, writer.call(library.set_key, target, *arguments))
    if name in library.QUICK:
        return writer.at(node, writer.call(library.call_method, target, py.Const(name), *arguments))
    return writer.slow_call(node, library.call_method, target, py.Const(name), *arguments)


def _names_function(node: tree.Expression, writer: Writer) -> bool:
    return isinstance(node, tree.Name) and node not in writer.module.referents


def _array(node: tree.Array, writer: Writer) -> ast.expr:
    items = values(node.items, writer)
    if not any(isinstance(item, tree.Spread) for item in node.items):
        return ast.List(items, ast.Load())
    parts = [
        built if isinstance(item, tree.Spread) else ast.List([built], ast.Load())
        for item, built in zip(node.items, items, strict=True)
    ]
    return writer.at(node, writer.call(reduce, writer.constant(library.concat), ast.List(parts, ast.Load())))


def inserted(node: tree.Expression, writer: Writer) -> ast.expr:
    """The text of `${…}`."""
    given = value(node, writer)
    is_brief = operators.is_string(node, writer) or operators.is_number(node, writer)
    return writer.at(node, writer.call(show, given)) if is_brief else writer.slow_call(node, show, given)


def _template(node: tree.Template, writer: Writer) -> ast.expr:
    """The lines are dedented as they are written, so that neither an escape nor what is inserted counts."""
    source = writer.module.source
    written = [source.span(part).text if isinstance(part, tree.Text) else _HOLE for part in node.parts]
    texts = tidy(_LAST_INDENT.sub("\n", "".join(written))).split(_HOLE)
    holes = writer.in_order([partial(inserted, part, writer) for part in node.parts if not isinstance(part, tree.Text)])
    parts = [literal(unescape_template(texts[0]))]
    for hole, text in zip(holes, texts[1:], strict=True):
        parts += [hole, literal(unescape_template(text))]
    return writer.at(node, writer.call(joined, ast.List(parts, ast.Load())))


def _object(node: tree.Object, writer: Writer) -> ast.expr:
    copied = [spread.value for spread in node.spreads]
    written = values([*copied, *(field.value for field in node.fields)], writer)
    bases = [
        writer.at(each, writer.call(operations.spread_fields, built))
        for each, built in zip(copied, written, strict=False)
    ]
    written, names = written[len(bases) :], [field.name.text for field in node.fields]
    schema = shape_of(writer.module.types.get(node, UNKNOWN))
    if isinstance(schema, MapType):
        return writer.call(Map, ast.Dict([literal(name) for name in names], written))
    if bases or not isinstance(schema, ObjectType):
        merged = ast.Dict([*(None for _ in bases), *(py.Const(name) for name in names)], [*bases, *written])
        if not isinstance(schema, ObjectType):
            return merged
        return writer.at(node, writer.call(operations.as_schema, merged, writer.constant(schema)))
    if names != list(schema.fields):  # evaluated in the order written, and held in the schema's
        written = [writer.kept(each) for each in written]
    given = dict(zip(names, written, strict=True))
    for field in schema.fields.values():
        if field.name not in given and field.null_if_absent:
            given[field.name] = py.Const(None)
        elif field.name not in given and isinstance(only := shape_of(field.type), LiteralType):
            given[field.name] = literal(only.value)
    order = [name for name in schema.fields if name in given]
    built = ast.Dict([py.Const(name) for name in order], [given[name] for name in order])
    return built if class_of(schema) is dict else writer.call(class_of(schema), built)


def _try(node: tree.Try, writer: Writer) -> ast.expr:
    operand = value(node.operand, writer)
    local = writer.temporary()
    inner = tree.ungroup(node.operand)
    is_fallback = isinstance(inner, tree.Binary) and inner.operator == "??"
    may_be_plain = is_fallback or is_function_call(node.operand, writer.module)
    writer.emit(py.assign(local, writer.call(as_result, operand) if may_be_plain else operand))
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
    checked = writer.kept(writer.at(node.items, writer.call(operations.elements, items)))
    clauses = _graph_clauses(node, node.key, checked, writer) if node.key else []
    lane = Writer(writer.compiler, writer.module, can_pause=True)
    parameters = [py.FRAME, lane.declare(node.item), lane.declare(node.index)]
    statements.body(node.body, lane)
    writer.used |= dict.fromkeys(lane.free())
    writer.emit(py.function(local := writer.temporary(), parameters, lane.body, True, lane.free()))
    options = (each.options for each in tree.walk(node.body) if isinstance(each, tree.Call) and each.options)
    names_queue = any(field.name.text == "on" for each in options for field in each.fields)
    head = writer.call(lanes.Head, checked, *(limit or [py.Const(lanes.ANY_NUMBER)]), py.Const(names_queue))
    loop: Callable[..., object] = races.race_for if node.is_race else graphs.graph_for if node.key else lanes.par_for
    return writer.effect(node, loop, py.name(local), head, *clauses)


def _graph_clauses(node: tree.ParFor, key: tree.Expression, items: ast.expr, writer: Writer) -> list[ast.expr]:
    """The arrays of what `key` and `after` give for each item."""
    keys, after = (writer.copied(ast.List([], ast.Load())) for _ in range(2))

    def write_body(own: Writer) -> None:
        for given, clause in ((keys, key), (after, node.after)):
            own.emit(ast.Expr(py.call(py.attribute(given, "append"), value(clause, own) if clause else py.Const(None))))

    writer.loop(lambda own: statements.for_each(node, items, node.item, node.index, own, lambda: write_body(own)))
    return [keys, after]
