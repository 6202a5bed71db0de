"""Checks templates and queries, and finds the type that each query asks for."""

from __future__ import annotations

import re

from .. import codes
from ..syntax import tree
from . import agents, calls, expressions
from .annotations import resolve_type
from .builtins import FOR_QUERIES
from .error_types import result_of
from .model import Variable
from .relations import fits
from .scope import Scope, offer_try
from .types import STRING, UNKNOWN, VOID, ResultType, Type, quoted, shape_of, stated, uncertain, unwrapped

_INSERTION = re.compile(r"\$\{\s*([a-z_]\w*)[^}]*\}")


def infer_query(node: tree.Query, scope: Scope, expected: Type | None) -> Type:
    if scope.in_template:
        advice = "ask first, and insert the answer's variable"
        scope.report(codes.UNSUPPORTED_FEATURE, node, feature="queries inside `${…}`", advice=advice)
    elif node.agent:
        agents.check_asked(node.agent, scope)
    elif scope.lane:
        scope.report(codes.PAR_QUERY_IN_BODY, node)
    scope.note_effect()
    with scope.within(in_template=True):
        _check_insertions(node, scope)
    span = scope.module.source.span
    if all(isinstance(part, tree.Text) and not span(part).text.strip(" \t\n\v\f") for part in node.parts):
        scope.report(codes.EMPTY_TEMPLATE, node)
    calls.check_options(node.options, scope, FOR_QUERIES)

    sink = unwrapped(expected) if expected else None
    schema = None if sink in (UNKNOWN, VOID, None) else stated(sink)
    if node.type:
        written = unwrapped(resolve_type(node.type, scope.module))
        if schema and not fits(written, schema):
            scope.report(codes.EXPLICIT_SCHEMA_MISMATCH, node.type, actual=quoted(written), expected=quoted(schema))
            scope.module.schemas[node] = written
            return uncertain(result_of(UNKNOWN))  # the value is not to be reported a second time
        schema = written
    if schema:
        scope.module.schemas[node] = schema
    return uncertain(result_of(schema or STRING))


def infer_template(node: tree.Template, scope: Scope) -> Type:
    _check_insertions(node, scope)
    return STRING


def _check_insertions(node: tree.Query | tree.Template, scope: Scope) -> None:
    with scope.within(in_literal=False):
        for part in node.parts:
            if isinstance(part, tree.Text):
                continue
            type_ = expressions.infer(part, scope)
            agents.refuse_agents(part, type_, "inserted in text", scope)
            is_reported = scope.in_template and isinstance(part, tree.Query)
            if isinstance(shape_of(type_), ResultType) and not is_reported:
                offer_try(scope.report(codes.INTERPOLATED_RESULT, part), part, type_)


def check_quoted(node: tree.Literal, scope: Scope) -> None:
    """`${HOME}` may be meant for a shell, so only the name of a variable in reach draws the warning."""
    if not (isinstance(node.value, str) and "${" in node.value):
        return
    variables = [found for found in _INSERTION.finditer(node.value) if isinstance(scope.find(found[1]), Variable)]
    if not variables:
        return
    scope.module.used.update(symbol for found in variables if (symbol := scope.find(found[1])))
    text = node.value.replace("\\", "\\\\").replace("`", "\\`").replace("\n", "\\n").replace("\r", "\\r")
    others = re.compile(rf"\$\{{(?!\s*(?:{'|'.join(found[1] for found in variables)})\b)")
    template = "`" + others.sub(r"\\${", text) + "`"
    found = scope.report(codes.INTERPOLATION_IN_STRING, node, name=variables[0][1])
    found.fix("Change to backticks", node.start, node.end, template)
