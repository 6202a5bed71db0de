"""Checks fields, variants, indexes and the standard library's methods."""

from __future__ import annotations

from functools import cache
from typing import Any

from .. import codes
from ..diagnostics import Code, count, listing
from ..syntax import tree
from . import agents, expressions, lambdas
from .builtins import ELEMENT, GIVEN, METHODS, Signature, methods_of, takes_lambda
from .relations import join, overlaps, widen
from .scope import Scope, offer_try
from .types import (
    AGENT,
    JSON,
    NULL,
    NUMBER,
    STRING,
    UNKNOWN,
    ArrayType,
    EnumType,
    MapType,
    ObjectType,
    ResultType,
    Shape,
    Type,
    UnionType,
    as_certain_as,
    base_of,
    is_certain,
    is_enum,
    parts_of,
    quoted,
    shapes,
    stated,
    uncertain,
    union,
)

_INSTEAD = {
    "push": "arrays never change; write `xs = xs.append(x)`",
    "sort": "write `.sorted()`, or `.sortedBy(x => x.key)`",
    "at": "write `xs[0]`, or `xs[xs.length - 1]` for the last",
    **dict.fromkeys(("min", "max"), "write `.sorted()[0]`, or `.reduce((a, b) => max(a, b), 0)`"),
    "reverse": "write `.reversed()`",
    "replaceAll": "`.replace(…)` already replaces every occurrence",
    "forEach": "write a `for` loop",
    "sortBy": "write `.sortedBy(x => …)`",
    "delete": "write `m = m.remove(key)`",
    "substring": "write `.slice(start, end)`",
    "isEmpty": "write `.length == 0`",
    **dict.fromkeys(("unwrap", "unwrapOr", "unwrap_or"), "write `result?`, or `result ?? fallback`"),
    **dict.fromkeys(("len", "size", "count"), "write `.length`"),
    "contains": "write `.includes(…)`",
}
_TAKE_AN_ELEMENT = ("append", "set", "includes", "indexOf")
_ELEMENTS: dict[str, tuple[Type, str]] = {
    "sorted": (union([NUMBER, STRING]), "numbers or strings"),
    "sum": (NUMBER, "numbers"),
    "flat": (ArrayType(UNKNOWN), "arrays"),
    **dict.fromkeys(("oks", "errs"), (ResultType(UNKNOWN, UNKNOWN), "Results")),
}


def infer_member(node: tree.Member, scope: Scope) -> Type:
    name, module = node.name.text, scope.module
    if isinstance(node.target, tree.Name) and isinstance(enum := scope.find(node.target.text), EnumType):
        module.referents[node.target] = enum
        module.used.add(enum)
        if name in enum.variants:
            module.referents[node.name] = enum.variants[name]
        elif enum.variants:
            found = scope.report(
                codes.UNKNOWN_VARIANT, node.name, enum=enum.name, name=name, variants=listing(enum.variants)
            )
            found.see(enum.span).suggest(name, enum.variants)
        return enum

    target = _infer_receiver(node.target, scope)
    options = shapes(target)
    types: list[Type] = []
    for shape in options:
        if isinstance(shape, ObjectType) and name in shape.fields:
            module.referents.setdefault(node.name, shape.fields[name])
            types.append(shape.fields[name].type)
        elif (signature := methods_of(shape).get(name)) and signature.parameters is None:
            module.referents[node.name] = signature
            types.append(signature.returns)
    if UNKNOWN in options:
        return UNKNOWN
    if not types:
        _report_missing(node, target, scope)
        return UNKNOWN
    return as_certain_as(target, types[0]) if len(options) == 1 else uncertain(union(types))


def _infer_receiver(node: tree.Expression, scope: Scope) -> Type:
    """A variable that may be null may have been tested in ways that narrowing does not follow. A call has not."""
    type_ = expressions.infer(node, scope)
    if isinstance(node, tree.MethodCall) and node.name.text in ("find", "get") and NULL in shapes(type_):
        scope.report(codes.MAY_BE_NULL, node.name, name=node.name.text)
    return type_


def _report_missing(node: tree.Member | tree.MethodCall, target: Type, scope: Scope) -> None:
    name, options, is_call = node.name.text, shapes(target), isinstance(node, tree.MethodCall)
    schemas = [shape for shape in options if isinstance(shape, ObjectType)]
    methods = {key: signature for shape in options for key, signature in methods_of(shape).items()}
    if schemas and not is_call and name not in methods:
        fields = list({field: None for schema in schemas for field in schema.fields})
        found = scope.report(
            codes.UNKNOWN_FIELD, node.name, type=quoted(target), name=name, fields=listing(fields[:12])
        )
        found.see(schemas[0].span if len(schemas) == 1 else None).suggest(name, fields)
        return
    certain = is_certain(target) and len(options) == 1 and not isinstance(options[0], EnumType | ResultType)
    certain = certain and (is_call or not schemas)
    advice = f"it has {listing(methods)}" if methods else "it has no methods"
    kind = "method" if is_call else "property"
    found = scope.mistake(
        codes.UNKNOWN_METHOD, node.name, certain, type=quoted(widen(target)), kind=kind, name=name, advice=advice
    )
    if name in methods:
        found.hint = f"write `.{name}`, without parentheses" if is_call else f"it is a method; write `.{name}(…)`"
    elif not is_call and any(isinstance(shape, MapType) for shape in options):
        found.hint = f'a map has keys and no fields; write `["{name}"]` or `.get("{name}")`'
    elif JSON in options:
        found.hint = "`json` is only passed along; read it with `from_json<Type>(to_json(value))?`"
    elif name in _INSTEAD:
        found.hint = _INSTEAD[name]
    else:
        found.suggest(name, methods)
    offer_try(found, node.target, target)


def infer_index(node: tree.Index, scope: Scope) -> Type:
    target, key = expressions.infer(node.target, scope), expressions.infer(node.key, scope)
    options = shapes(target)
    containers = [shape for shape in options if isinstance(shape, ArrayType | MapType | ObjectType)]
    if UNKNOWN in options:
        return UNKNOWN
    if not containers:
        certain = is_certain(target) and not isinstance(options[0], ResultType)
        found = scope.mistake(codes.NON_INDEXABLE_RECEIVER, node.target, certain, actual=quoted(widen(target)))
        offer_try(found, node.target, target)
        return UNKNOWN
    if all(isinstance(shape, ObjectType) for shape in containers):
        scope.require(node.key, key, as_certain_as(target, STRING), codes.NON_STRING_OBJECT_INDEX)
        return uncertain(union(map(_element_of, containers)))
    if all(isinstance(shape, MapType) for shape in containers):
        scope.require(node.key, key, as_certain_as(target, STRING), codes.NON_STRING_OBJECT_INDEX)
    element = union(map(_element_of, containers))
    return as_certain_as(target, element) if len(options) == 1 else uncertain(element)


def _element_of(shape: Shape) -> Type:
    if isinstance(shape, ObjectType):
        return join(field.type for field in shape.fields.values())
    return shape.element if isinstance(shape, ArrayType | MapType) else base_of(shape)


def element_of(type_: Type) -> Type:
    return as_certain_as(type_, join(map(_element_of, shapes(type_))))


def infer_method_call(node: tree.MethodCall, scope: Scope, expected: Type | None) -> Type:
    name = node.name.text
    target = _infer_receiver(node.target, scope)
    options = shapes(target)
    if name == "fork":
        scope.note_effect()
        if AGENT in options or UNKNOWN in options:
            scope.module.referents[node.name] = METHODS["Agent"]["fork"]
            return agents.infer_fork(node, scope)
    if UNKNOWN in options and name in METHODS["array"] and takes_lambda(METHODS["array"][name]):
        options = (ArrayType(UNKNOWN),)
    found = [(shape, methods_of(shape).get(name)) for shape in options]
    receivers = [(shape, signature) for shape, signature in found if signature and signature.parameters is not None]
    if not receivers or UNKNOWN in options or len({signature for _, signature in receivers}) > 1:
        lambdas.excuse(node.arguments, scope)
        if receivers or UNKNOWN in options:
            results = {table[name].returns for table in METHODS.values() if name in table}
            return uncertain(substitute(results.pop(), UNKNOWN)) if len(results) == 1 else UNKNOWN
        _report_missing(node, target, scope)
        return UNKNOWN

    signature = scope.module.referents[node.name] = receivers[0][1]
    target = target if len(receivers) == len(options) else uncertain(target)
    element = join(_element_of(shape) for shape, _ in receivers)
    if takes_lambda(signature):
        return lambdas.infer_loop(node, signature, as_certain_as(target, element), scope, expected)
    sink = element if name in _TAKE_AN_ELEMENT else ArrayType(element) if name == "concat" else None
    arguments = [expressions.infer_built(argument, scope, sink) for argument in node.arguments]
    if not check_arguments(node, signature, arguments, scope, certain=is_certain(target)):
        return UNKNOWN
    _check_receiver(node, signature, target, element, scope)
    if name in ("append", "concat", "set"):
        added = element_of(arguments[0]) if name == "concat" else arguments[-1]
        element = uncertain(added) if element is UNKNOWN else join([element, added])
    if not _is_generic(signature.returns):
        return as_certain_as(target, signature.returns)
    given = stated(element_of(arguments[0])) if name == "zip" else _inner(name, element)
    result = substitute(signature.returns, stated(element), given)
    is_guess = name == "values" and signature is METHODS["object"]["values"]
    return uncertain(result) if is_guess or not is_certain(element) else as_certain_as(target, result)


def _inner(name: str, element: Type) -> Type:
    """What `flat`, `toMap`, `oks` and `errs` take out of each element."""
    if name == "toMap":
        fields = (shape.fields.get("value") if isinstance(shape, ObjectType) else None for shape in shapes(element))
        return stated(widen(union(field.type if field else UNKNOWN for field in fields)))
    if name == "flat":
        return stated(element_of(element))
    results = [shape for shape in shapes(element) if isinstance(shape, ResultType)]
    return stated(union(result.ok if name == "oks" else result.error for result in results))


def _check_receiver(node: tree.MethodCall, signature: Signature, target: Type, element: Type, scope: Scope) -> None:
    """Some methods ask more than their signature can say."""
    name = signature.name
    if signature.parameters and signature.parameters[0].name == "pattern":
        _check_regex(node.arguments[0], scope)
    elif name == "join" and is_enum(element):
        scope.mistake(codes.NON_STRING_ARRAY_JOIN, node.target, is_certain(target), actual=quoted(target))
    elif name == "join":
        scope.require(node.target, target, ArrayType(STRING), codes.NON_STRING_ARRAY_JOIN)
    elif name == "toMap" and not any(map(_may_be_entry, shapes(element))):
        details = {"name": name, "expected": "`{ key, value }` objects", "actual": quoted(target)}
        scope.mistake(codes.STDLIB_ARG_TYPE_MISMATCH, node.target, is_certain(target), signature=signature, **details)
    elif name in _ELEMENTS and not overlaps(element, _ELEMENTS[name][0]):
        details = {"name": name, "expected": _ELEMENTS[name][1], "actual": quoted(target)}
        scope.mistake(codes.STDLIB_ARG_TYPE_MISMATCH, node.target, is_certain(target), signature=signature, **details)


def _may_be_entry(shape: Shape) -> bool:
    return shape is UNKNOWN or (isinstance(shape, ObjectType) and {"key", "value"} <= shape.fields.keys())


def _check_regex(pattern: tree.Expression, scope: Scope) -> None:
    if not (isinstance(pattern, tree.Literal) and isinstance(pattern.value, str)):
        return
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern.value, options)
    except re2.error as error:
        scope.report(codes.INVALID_REGEX, pattern, reason=error.args[0].decode(errors="replace")[:120])


def substitute(type_: Type, element: Type, given: Type = UNKNOWN) -> Type:
    """A built-in's return type, with `element` for its `T` and `given` for its `U`."""
    if not _is_generic(type_):
        return type_
    match type_:
        case ArrayType() | MapType():
            return type(type_)(substitute(type_.element, element, given))
        case ResultType():
            return ResultType(element, type_.error)
        case UnionType():
            return union(substitute(member, element, given) for member in type_.members)
        case ObjectType():
            types = {name: substitute(field.type, element, given) for name, field in type_.fields.items()}
            return ObjectType.of("", **types)
    return element if type_ is ELEMENT else given


@cache
def _is_generic(returns: Type) -> bool:
    return any(part in (ELEMENT, GIVEN) for part in parts_of(returns))


def check_arguments(
    node: tree.MethodCall | tree.Call,
    signature: Signature,
    arguments: list[Type],
    scope: Scope,
    certain: bool = True,
    wrong_count: tuple[Code, Code] = (codes.STDLIB_ARITY_MISMATCH, codes.STDLIB_ARITY_MISMATCH),
    wrong_type: Code = codes.STDLIB_ARG_TYPE_MISMATCH,
) -> bool:
    """Checks the arguments of a built-in. False means that their number is wrong."""
    parameters = signature.parameters or ()
    least, most = sum(not parameter.optional for parameter in parameters), len(parameters)
    details: dict[str, Any] = {"name": signature.name, "signature": signature}
    if len(arguments) < least or (len(arguments) > most and not signature.variadic):
        too_few, too_many = wrong_count
        code = too_few if len(arguments) < least else too_many
        expected = count_between(least, most) + (" or more" if signature.variadic else "")
        scope.mistake(code, node, certain, expected=expected, actual=len(arguments), **details)
        return False
    for position, (argument, actual) in enumerate(zip(node.arguments, arguments, strict=True)):
        parameter = parameters[min(position, most - 1)]
        wanted = parameter.type if certain else uncertain(parameter.type)
        scope.require(argument, actual, wanted, wrong_type, parameter=parameter.name, **details)
    return True


def count_between(least: int, most: int) -> str:
    return count(most, "argument") if least == most else f"{least} to {count(most, 'argument')}"
