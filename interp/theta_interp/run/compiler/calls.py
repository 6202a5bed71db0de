"""Compiles calls and queries."""

from __future__ import annotations

import ast
from functools import partial

from ... import pace
from ...check.builtins import READERS, Signature
from ...check.model import Callee, Function, Tool
from ...syntax import tree
from ...values import Err, Ok
from .. import agents, calls, library, queries, tools
from ..answers import Form
from ..frame import NO_OPTIONS, Options
from ..text import tidy
from . import expressions
from . import python as py
from .writer import Writer

_HOLE = "\ud800"  # no text of a template has one


def call(node: tree.Call, writer: Writer) -> ast.expr:
    module, name = writer.module, node.callee.text
    target = module.invokes.get(node) or module.referents.get(node.callee)
    given = node.arguments[1:] if node in module.invokes else node.arguments
    parts = [partial(expressions.value, argument, writer) for argument in given]
    *arguments, options = writer.in_order([*parts, partial(_options, node.options, writer)])
    listed = ast.List(arguments, ast.Load())
    match target:
        case Callee():
            wanted = writer.constant(module.schemas.get(node))
            return writer.effect(node, calls.call_theta, writer.constant(target), wanted, listed, options)
        case Tool():
            if target.kind == "own" and writer.deferrals:
                known = [py.Const(target.name), listed, options, writer.deferrals]
                return writer.effect(node, tools.call_tool, *known)
            return writer.effect(node, tools.call_tool, py.Const(target.name), listed, options)
        case Function() if target.node.subagent:
            return writer.effect(node, calls.call_subagent, writer.constant(target), listed, options)
        case Function():
            return function_call(node, target, arguments, writer)
        case Signature() if name in tools.BUILT_IN:
            return writer.effect(node, tools.BUILT_IN[name], *arguments)
        case Signature() if name in READERS:
            known = [py.Const(name), writer.constant(module.schemas[node]), writer.span(node)]
            return writer.slow_call(node, library.read_as, *known, *arguments)
        case Signature() if name in library.QUICK:
            return writer.at(node, writer.call(library.call_function, py.Const(name), *arguments))
        case Signature():
            return writer.slow_call(node, library.call_function, py.Const(name), *arguments)
    held = arguments[0] if arguments else py.Const(None)
    return writer.call(Ok, held) if name == "Ok" else writer.call(Err, held, writer.span(node))


def query(node: tree.Query, writer: Writer) -> ast.expr:
    def hole(piece: tree.Expression) -> ast.expr:
        outside, writer.interpolation = writer.interpolation, writer.module.source.span(piece)
        text = expressions.inserted(piece, writer)
        writer.interpolation = outside
        return text

    # The lines are dedented here, so that what is inserted stays as it is.
    texts = tidy("".join(piece.value if isinstance(piece, tree.Text) else _HOLE for piece in node.parts)).split(_HOLE)
    pieces = [partial(hole, piece) for piece in node.parts if not isinstance(piece, tree.Text)]
    asked = partial(expressions.value, node.agent, writer) if node.agent else partial(py.Const, None)
    agent, *holes, options = writer.in_order([asked, *pieces, partial(_options, node.options, writer)])
    parts = [expressions.literal(texts[0])]
    for inserted, text in zip(holes, texts[1:], strict=True):
        parts += [inserted, expressions.literal(text)]
    schema = writer.module.schemas.get(node)
    form = writer.constant(Form(schema) if schema else None)
    if node.agent:
        return writer.effect(node, queries.ask, agent, form, ast.List(parts, ast.Load()), options)
    return writer.effect(node, queries.query, form, ast.List(parts, ast.Load()), options)


def new_agent(node: tree.Agent, writer: Writer) -> ast.expr:
    fields = [entry for entry in node.entries if isinstance(entry, tree.Field)]
    options = _options(tree.Object(node.start, node.end, None, fields), writer)
    known = [writer.constant(node), writer.constant(writer.module.agents[node]), py.Const(writer.module.is_library)]
    return writer.effect(node, agents.new_agent, *known, py.Const(writer.names.get(node, "agent")), options)


def fork(node: tree.MethodCall, writer: Writer) -> ast.expr:
    given = writer.module.meanings.get(node.arguments[0], node.arguments[0]) if node.arguments else None
    changes = partial(_options, given if isinstance(given, tree.Object) else None, writer)
    parent, options = writer.in_order([partial(expressions.value, node.target, writer), changes])
    return writer.effect(node, agents.fork, py.Const(writer.names.get(node, "")), parent, options)


def _options(node: tree.Object | None, writer: Writer) -> ast.expr:
    if node is None:
        return writer.constant(NO_OPTIONS)
    given = expressions.values([field.value for field in node.fields], writer)
    return writer.at(node, writer.call(Options.of, ast.Dict([py.Const(f.name.text) for f in node.fields], given)))


def function_call(node: tree.Node, function: Function, arguments: list[ast.expr], writer: Writer) -> ast.expr:
    compiler = writer.compiler
    frame: ast.expr = py.name(py.FRAME)
    if function.module is not writer.module:
        frame = py.call(py.attribute(frame, "deeper"))

    def form(can_pause: bool) -> ast.expr:
        called = py.call(py.name(compiler.function(function, can_pause)), frame, *arguments)
        return writer.at(node, ast.Await(called) if can_pause else called, callee=function.name)

    if not writer.can_pause:
        return form(False)
    if writer.is_second_try or not compiler.is_pure(function):
        return form(True)
    arguments = [writer.kept(argument) for argument in arguments]
    quick = writer.call(pace.attempt, py.name(compiler.function(function, can_pause=False)), frame, *arguments)
    result = writer.temporary()
    writer.emit(py.assign(result, writer.at(node, quick, callee=function.name)))
    is_overdue = py.compare(py.name(result), ast.Is(), writer.constant(pace.OVERDUE))
    writer.emit(py.when(is_overdue, [py.assign(result, form(True))]))
    return py.name(result)
