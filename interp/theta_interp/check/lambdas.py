"""Checks the array methods that take a lambda. Each call is a loop, so the lambda is checked as a loop's body."""

from __future__ import annotations

from typing import Any

from .. import codes
from ..diagnostics import count
from ..syntax import tree
from . import expressions, members, narrowing, objects, statements
from .annotations import resolve_type
from .builtins import FOLD, FUNCTIONS, KEY, LIST, TEST, Signature
from .model import Function
from .relations import join, widen
from .scope import Scope
from .types import (
    BOOLEAN,
    INTEGER,
    NUMBER,
    STRING,
    UNKNOWN,
    ArrayType,
    Type,
    bounded,
    is_certain,
    quoted,
    shape_of,
    shapes,
    stated,
    uncertain,
    union,
    without_null,
)

_ORDERED = union([NUMBER, STRING, BOOLEAN])
_SORTABLE = union([_ORDERED, ArrayType(_ORDERED)])
_KEYS = {"sortedBy": _SORTABLE, "groupBy": STRING, "uniqueBy": UNKNOWN}


def infer_loop(node: tree.MethodCall, signature: Signature, element: Type, scope: Scope, expected: Type | None) -> Type:
    assert signature.parameters
    kind, name = signature.parameters[0].type, signature.name
    function = _lambda_in(node, signature, scope)
    if function is None:
        return UNKNOWN
    if kind is FOLD:
        return _reduce(node, signature, function, element, scope, expected)
    wanted = shape_of(expected) if expected else None
    sink = None if not isinstance(wanted, ArrayType) else wanted if kind is LIST else wanted.element
    given = _body(function, [element, INTEGER], scope, {"map": sink, "flatMap": sink}.get(name))
    details: dict[str, Any] = {"name": name, "signature": signature}
    if kind is TEST:
        scope.require(function.body, given, BOOLEAN, codes.NON_BOOLEAN_CONDITION)
        first = scope.module.referents.get(function.parameters[0].name) if function.parameters else None
        if (first,) in narrowing.non_null_if(function.body, True, scope):
            element = without_null(element)
    elif kind is KEY:
        _check_key(function, given, signature, scope)
    elif kind is LIST:
        scope.require(function.body, given, ArrayType(UNKNOWN), codes.STDLIB_ARG_TYPE_MISMATCH, **details)
        given = members.element_of(given)
    result = members.substitute(signature.returns, stated(element), stated(widen(given)))
    source = given if name in ("map", "flatMap") else element
    is_generic = result is not signature.returns
    return bounded(uncertain(result) if is_generic and not is_certain(source) else result)


def _check_key(function: tree.Lambda, given: Type, signature: Signature, scope: Scope) -> None:
    name, body = signature.name, function.body
    found = scope.require(body, given, _KEYS[name], codes.STDLIB_ARG_TYPE_MISMATCH, name=name, signature=signature)
    if found and name == "groupBy":
        found.hint = "a map's keys are strings; turn the key into one, as with `.toString()`"
    if name == "sortedBy" and isinstance(body, tree.Binary) and body.operator == "-":
        operands = {each.text for each in (body.left, body.right) if isinstance(each, tree.Name)}
        if len(operands) == 2 and operands == {binder.name.text for binder in function.parameters}:
            problem = "`sortedBy` takes a key, and its second parameter is the index"
            scope.mistake(
                codes.MISPLACED_LAMBDA, function, False, problem=problem, advice="write `x => x` or `x => -x`"
            )


def _reduce(
    node: tree.MethodCall, signature: Signature, step: tree.Lambda, element: Type, scope: Scope, expected: Type | None
) -> Type:
    first = widen(expressions.infer_built(node.arguments[1], scope, expected))
    given = _body(step, [uncertain(first), element, INTEGER], scope, expressions.unless_text(first))
    wanted = NUMBER if stated(first) is INTEGER else first
    if all(shape in (NUMBER, STRING, BOOLEAN) for shape in shapes(wanted)):
        scope.require(step.body, given, wanted, codes.STDLIB_ARG_TYPE_MISMATCH, name="reduce", signature=signature)
        scope.guard(step.body, given, wanted)
    return join([first, given])


def _lambda_in(node: tree.MethodCall, signature: Signature, scope: Scope) -> tree.Lambda | None:
    """None once the mistake is reported."""
    wanted = len(signature.parameters or ())
    first = node.arguments[0] if node.arguments else None
    if len(node.arguments) != wanted:
        details = {"expected": count(wanted, "argument"), "actual": len(node.arguments), "signature": signature}
        scope.report(codes.STDLIB_ARITY_MISMATCH, node, name=signature.name, **details)
        excuse(node.arguments, scope)
    elif isinstance(first, tree.Lambda):
        return first
    elif isinstance(first, tree.Name) and _is_function(first.text, scope):
        scope.module.meanings[first] = standing_for = _calling(first, wanted)
        return standing_for
    elif first:
        problem = f"`{signature.name}` needs a lambda here, and this is {quoted(expressions.infer(first, scope))}"
        scope.report(codes.MISPLACED_LAMBDA, first, problem=problem, advice="write `x => …`, or the name of a `fn`")
    return None


def _is_function(name: str, scope: Scope) -> bool:
    symbol = scope.module.names.get(name)
    return isinstance(symbol, Function) or (symbol is None and name in FUNCTIONS)


def _calling(function: tree.Name, parameters: int) -> tree.Lambda:
    """`x => function(x)`, with names that no program can have."""
    end = function.end
    names = [f"_ {position}" for position in range(parameters)]
    binders = [tree.Binder(end, end, tree.Name(end, end, name)) for name in names]
    arguments: list[tree.Expression] = [tree.Name(end, end, name) for name in names]
    return tree.Lambda(function.start, end, binders, tree.Call(function.start, end, function, None, arguments, None))


def _body(node: tree.Lambda, types: list[Type], scope: Scope, expected: Type | None) -> Type:
    if len(node.parameters) > len(types):
        problem = f"this lambda can take {count(len(types), 'parameter')} at most"
        scope.report(codes.MISPLACED_LAMBDA, node.parameters[len(types)], problem=problem, advice="remove this one")
    narrowing.forget_assigned_in(node.body, scope)
    if isinstance(node.body, tree.Group):
        objects.take_as_object(node.body.inner, scope)
    with scope.nested(), scope.within(loops=0, enclosure="a lambda", in_template=False, in_literal=False):
        for position, binder in enumerate(node.parameters):
            type_ = types[position] if position < len(types) else UNKNOWN
            if binder.type:
                declared = resolve_type(binder.type, scope.module)
                scope.require(binder.name, type_, declared, codes.LET_RHS_TYPE_MISMATCH, name=binder.name.text)
                type_ = type_ if is_certain(type_) else uncertain(declared)
            scope.bind(binder, "parameter", type_)
        if isinstance(node.body, tree.Block) and node.body.statements:
            return statements.infer_branch(node.body, scope, expected)
        return expressions.infer_part(node.body, scope, expected)


def report_misplaced(node: tree.Lambda, scope: Scope) -> Type:
    advice = "only `.map(…)` and its like take one; otherwise declare a `fn`"
    scope.report(codes.MISPLACED_LAMBDA, node, problem="a lambda is no value, and cannot stand here", advice=advice)
    return UNKNOWN


def excuse(arguments: list[tree.Expression], scope: Scope) -> None:
    """Checks the arguments of a method that is not known, so that an editor still finds its way in them."""
    for argument in arguments:
        if isinstance(argument, tree.Lambda):
            _body(argument, [UNKNOWN] * len(argument.parameters), scope, None)
        elif not (isinstance(argument, tree.Name) and isinstance(scope.find(argument.text), Function)):
            expressions.infer(argument, scope)
