"""Checks queries, and finds the type that each asks for."""

from __future__ import annotations

from .. import codes
from ..syntax import tree
from . import calls, expressions
from .annotations import resolve_type
from .error_types import result_of
from .relations import fits
from .scope import Scope, offer_try
from .types import STRING, UNKNOWN, VOID, ResultType, Type, inferred, quoted, shape_of, stated, unwrapped


def infer_query(node: tree.Query, scope: Scope, expected: Type | None) -> Type:
    if scope.in_template:
        advice = "ask first, and insert the answer's variable"
        scope.report(codes.UNSUPPORTED_FEATURE, node, feature="queries inside `${…}`", advice=advice)
    elif scope.lane:
        scope.report(codes.PAR_QUERY_IN_BODY, node)
    _check_template(node, scope)
    calls.check_options(node.options, scope, allow_cwd=False)

    sink = unwrapped(expected) if expected else None
    schema = None if sink in (UNKNOWN, VOID, None) else stated(sink)
    if node.type:
        written = unwrapped(resolve_type(node.type, scope.module))
        if schema and not fits(written, schema):
            scope.report(codes.EXPLICIT_SCHEMA_MISMATCH, node.type, actual=quoted(written), expected=quoted(schema))
            scope.module.schemas[node] = written
            return inferred(result_of(UNKNOWN))  # the value is not to be reported a second time
        schema = written
    if schema:
        scope.module.schemas[node] = schema
    return inferred(result_of(schema or STRING))


def _check_template(node: tree.Query, scope: Scope) -> None:
    outside = scope.in_template, scope.in_literal
    scope.in_template, scope.in_literal = True, False
    for part in node.parts:
        if not isinstance(part, tree.Text):
            type_ = expressions.infer(part, scope)
            if isinstance(shape_of(type_), ResultType) and not isinstance(part, tree.Query):
                offer_try(scope.report(codes.INTERPOLATED_RESULT, part), part, type_)
    scope.in_template, scope.in_literal = outside
    written = scope.module.source.span
    if all(isinstance(part, tree.Text) and not written(part).text.strip(" \t\n\v\f") for part in node.parts):
        scope.report(codes.EMPTY_TEMPLATE, node)
