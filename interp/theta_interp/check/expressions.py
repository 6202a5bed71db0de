"""Gives each expression its type."""

from __future__ import annotations

from itertools import chain
from typing import assert_never

from .. import codes
from ..limits import MAX_TREE_DEPTH
from ..syntax import tree
from ..syntax.tokens import RESERVED
from . import agents, calls, constants, lambdas, matching, members, narrowing, objects, operators, queries, statements
from .builtins import FUNCTIONS, PI_TOOLS, SESSION_TOOLS, THETA_TOOLS
from .error_types import ERROR_TYPES, result_of
from .model import Function, Symbol, Tool, Unresolved, Variable
from .relations import dominant, join, overlaps, widen
from .scope import Scope
from .types import (
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    UNKNOWN,
    ArrayType,
    ObjectType,
    ResultType,
    Type,
    as_certain_as,
    describe,
    is_certain,
    literal,
    quoted,
    shape_of,
    shapes,
    stated,
    uncertain,
    union,
    unwrapped,
)

_FAMILIAR_NAMES = {
    "True": "write `true`",
    "False": "write `false`",
    **dict.fromkeys(("None", "nil", "undefined"), "write `null`"),
    **dict.fromkeys(("print", "console"), "write `log(value)`, or list `theta_print` and call `theta_print({ text })`"),
    "JSON": "write `to_json(value)` or `from_json<Type>(text)`",
    "len": "write `value.length`",
    "Math": "write `min(a, b)`, `max(a, b)`, `n.floor()` or `n.abs()`",
    "params": "a parameter is a plain variable; write its name alone",
    "Object": "write `value.keys()`, `.values()` or `.entries()`",
}


def infer(node: tree.Expression, scope: Scope, expected: Type | None = None) -> Type:
    """`expected` is the type declared where the value goes. It gives queries their schema and arrays their element;
    holding the value to it is the caller's job."""
    if scope.depth >= MAX_TREE_DEPTH:
        if not any(found.code == codes.NESTING_TOO_DEEP.name for found in scope.report.found[-1:]):
            scope.report(codes.NESTING_TOO_DEEP, node, limit=MAX_TREE_DEPTH)
        return UNKNOWN
    if node is scope.module.cursor:
        scope.module.at_cursor = around = scope.surroundings(expected)
        for name in scope.module.lets:
            if constant := constants.find(name, scope):
                around.names.setdefault(constant.name, constant)
    scope.depth += 1
    type_ = scope.module.types[node] = _infer(node, scope, expected)
    scope.depth -= 1
    return type_


def _infer(node: tree.Expression, scope: Scope, expected: Type | None) -> Type:
    match node:
        case tree.Name():
            return narrowing.narrowed(node, _value(node, scope), scope)
        case tree.Literal():
            queries.check_quoted(node, scope)
            return NUMBER if isinstance(node.value, float) and not node.whole else literal(node.value)
        case tree.Member():
            return narrowing.narrowed(node, members.infer_member(node, scope), scope)
        case tree.Binary():
            return operators.infer_binary(node, scope, expected)
        case tree.Call():
            return calls.infer_call(node, scope, expected)
        case tree.Try():
            return _try(node, scope, expected)
        case tree.MethodCall():
            return members.infer_method_call(node, scope, expected)
        case tree.Query():
            return queries.infer_query(node, scope, expected)
        case tree.Object():
            return objects.infer_object(node, scope, expected)
        case tree.Array():
            return _array(node, scope, expected)
        case tree.Group():
            return infer(node.inner, scope, expected)
        case tree.Index():
            return members.infer_index(node, scope)
        case tree.Unary():
            return operators.infer_unary(node, scope)
        case tree.Ternary():
            return _ternary(node, scope, expected)
        case tree.Match():
            return matching.infer_match(node, scope, expected)
        case tree.Block():
            return _block(node, scope, expected)
        case tree.ParFor():
            return _par_for(node, scope)
        case tree.Agent():
            return agents.infer_agent(node, scope)
        case tree.Template():
            return queries.infer_template(node, scope)
        case tree.IfValue():
            return statements.infer_if(node.branches, scope, expected)
        case tree.Lambda():
            return lambdas.report_misplaced(node, scope)
        case tree.Spread():
            return _spread(node, scope, expected)
        case _:
            assert_never(node)


def unless_text(type_: Type) -> Type | None:
    """An assignment is no sink in pi-theta. We make it one only where a query's plain text could not be right."""
    return type_ if is_certain(type_) and type_ is not NULL and not overlaps(STRING, type_) else None


def infer_part(node: tree.Expression, scope: Scope, expected: Type | None) -> Type:
    """A field, a `match` arm or what `Ok` holds. These are no sinks in pi-theta, so a query for text stays untyped."""
    if expected and _is_query(node) and STRING in shapes(unwrapped(expected)):
        expected = None
    return infer(node, scope, expected)


def infer_built(node: tree.Expression, scope: Scope, expected: Type | None) -> Type:
    """For a place that is no sink: only an object, a map or an array that is written there takes its type."""
    is_empty_braces = isinstance(node, tree.Block) and not node.statements
    holds_objects = isinstance(node, tree.Array) and all(_is_bare(item) for item in node.items)
    return infer(node, scope, expected if is_empty_braces or holds_objects or _is_bare(node) else None)


def _is_bare(node: tree.Expression) -> bool:
    return (isinstance(node, tree.Object) and node.schema is None) or objects.lone_name(node) is not None


def _is_query(node: tree.Expression | None) -> bool:
    match node:
        case tree.Try(operand=inner) | tree.Group(inner=inner):
            return _is_query(inner)
        case tree.Block():
            return _is_query(node.tail)
        case tree.Ternary():
            return _is_query(node.then) or _is_query(node.otherwise)
    return isinstance(node, tree.Query)


def resolve(name: tree.Name, scope: Scope) -> Symbol | None:
    """What a name means, or None once it is reported."""
    module, text = scope.module, name.text
    if symbol := scope.find(text) or ERROR_TYPES.get(text) or constants.find(text, scope):
        module.referents[name] = symbol
        return symbol
    if module.parsed.frontmatter is None and module.parsed.body_start > 0:
        return None  # it may be a parameter or a tool in the frontmatter that could not be read
    if text in RESERVED:
        scope.report(codes.RESERVED_KEYWORD_AS_IDENTIFIER, name, name=text).hint = "it names no value"
        return None
    found = scope.report(codes.UNKNOWN_IDENTIFIER, name, name=text)
    if text in chain(scope.workspace.environment.tools or PI_TOOLS, THETA_TOOLS, SESSION_TOOLS):
        found.hint = (
            f"a tool can only be called, as in `{text}({{ … }})`" if module.is_library else f"add `{text}` to `tools:`"
        )
    elif (
        scope.function
        and not found.brief
        and any(_declares(statement, text) for statement in module.parsed.body.statements)
    ):
        found.hint = "a `fn` sees only the file's constants, which have no `mut`, effect or `?`; pass it as an argument"
    elif text in _FAMILIAR_NAMES:
        found.hint = _FAMILIAR_NAMES[text]
    else:
        found.suggest(text, chain(scope.nearest_first(), FUNCTIONS))
    scope.locals[1][text] = Unresolved(text, module.source.span(name))  # once in a body is enough
    return None


def _declares(statement: tree.Statement, name: str) -> bool:
    return isinstance(statement, tree.Let) and statement.binder.name.text == name


def _value(name: tree.Name, scope: Scope) -> Type:
    symbol = resolve(name, scope)
    if symbol is None:
        return UNKNOWN
    scope.module.used.add(symbol)
    if isinstance(symbol, Variable):
        constants.note_use(name, symbol, scope)
        return symbol.type
    if not isinstance(symbol, Unresolved):
        code = codes.FUNCTION_AS_VALUE if isinstance(symbol, Function | Tool) else codes.TYPE_AS_VALUE
        scope.report(code, name, name=name.text)
    return UNKNOWN


def _try(node: tree.Try, scope: Scope, expected: Type | None) -> Type:
    is_result = expected is not None and isinstance(shape_of(expected), ResultType)
    actual = infer(node.operand, scope, None if is_result else expected)
    mark = tree.Node(node.end - 1, node.end)
    if not (scope.lane or scope.in_template or scope.in_defer):
        scope.has_try = True
    results = [shape for shape in shapes(actual) if isinstance(shape, ResultType)]
    if results or UNKNOWN in shapes(actual):
        return uncertain(union(result.ok for result in results))
    if calls.is_function_call(node.operand, scope.module):  # there, the value counts as `Ok`
        return uncertain(actual)
    if scope.module.source.text.startswith(".", node.end) and NULL in shapes(actual):
        advice = "write `x == null ? null : x.field`, or `(x ?? fallback).field`"
        scope.mistake(codes.UNSUPPORTED_FEATURE, mark, is_certain(actual), feature="`?.`", advice=advice)
    else:
        found = scope.mistake(codes.QUESTION_ON_NON_RESULT, node, is_certain(actual), actual=quoted(widen(actual)))
        found.fix("Remove `?`", mark.start, mark.end, "")
    return uncertain(actual)


def _spread(node: tree.Spread, scope: Scope, element: Type | None) -> Type:
    """In an array, `...` has the type of the elements that it adds."""
    actual = infer_built(node.value, scope, ArrayType(element or UNKNOWN))
    scope.require(
        node.value, actual, ArrayType(UNKNOWN), codes.STDLIB_ARG_TYPE_MISMATCH, name="...", signature="[...array]"
    )
    return members.element_of(actual)


def _array(node: tree.Array, scope: Scope, expected: Type | None) -> Type:
    sinks = [shape for shape in shapes(expected) if isinstance(shape, ArrayType)] if expected else []
    if expected and len(sinks) == 1 and sinks[0].element is not UNKNOWN:
        element = as_certain_as(expected, sinks[0].element)
        for item in node.items:
            actual = infer(item, scope, element)
            scope.require(item, actual, element, codes.ARRAY_ELEMENT_TYPE_MISMATCH)
            scope.guard(item, actual, element)
        return sinks[0]
    types = [infer(item, scope) for item in node.items]
    # What is spread from an empty array says nothing of the elements.
    types = [
        t for item, t in zip(node.items, types, strict=True) if t is not UNKNOWN or not isinstance(item, tree.Spread)
    ] or types
    element = join(types)
    has_schema = any(isinstance(shape, ObjectType) and shape.name for shape in shapes(element))
    if has_schema and is_certain(element) and not (sinks or scope.in_literal) and dominant(map(widen, types)) is None:
        scope.report(codes.ARRAY_NO_COMMON_TYPE, node, union=describe(element))
        return UNKNOWN
    return ArrayType(element) if element is UNKNOWN else as_certain_as(element, ArrayType(stated(element)))


def _ternary(node: tree.Ternary, scope: Scope, expected: Type | None) -> Type:
    operators.check_condition(node.condition, scope)
    branches = []
    for branch, holds in ((node.then, True), (node.otherwise, False)):
        with scope.within(non_null=narrowing.non_null_if(node.condition, holds, scope)):
            branches.append(infer(branch, scope, expected))
    result = join(branches)
    # pi-theta takes the first of two schemas for the type, and so accepts what the union would not.
    two_schemas = shape_of(result) is None and all(isinstance(shape_of(branch), ObjectType) for branch in branches)
    return uncertain(result) if two_schemas else result


def _block(node: tree.Block, scope: Scope, expected: Type | None) -> Type:
    if not node.statements:
        scope.module.meanings[node] = tree.Object(node.start, node.end, None, [])
    name = objects.lone_name(node)
    if name and objects.is_wanted_as_field(name, expected, scope):
        objects.take_as_object(node, scope)
    if built := scope.module.meanings.get(node):
        return infer(built, scope, expected)
    if name and not scope.module.source.text[: node.start].rstrip().endswith(("=>", "??")):
        found = scope.report(codes.BLOCK_NOT_OBJECT, node, name=name.text)
        found.fix("Make it an object", name.end, name.end, f": {name.text}")
    type_ = statements.infer_branch(node, scope, expected)
    if scope.module.tail(node):
        return type_
    if not isinstance(node.statements[-1], tree.Broken):
        scope.report(codes.BLOCK_EXPR_MISSING_TAIL, node)
    return UNKNOWN


def _par_for(node: tree.ParFor, scope: Scope) -> Type:
    element = statements.element_type(node.items, scope)
    if node.limit:
        scope.require(node.limit, infer(node.limit, scope), INTEGER, codes.NON_INTEGER_MAX, narrows=True)
    scope.note_effect()
    with scope.nested():
        statements.bind_loop_variables(node, element, scope)
        bound = scope.locals[-1]
        _graph_clauses(node, scope)
    state = {"loops": 0, "defers": 0, "enclosure": "", "in_template": False, "in_literal": False, "in_condition": False}
    with scope.nested(), scope.within(lane=scope.lane + 1, in_race=scope.in_race or node.is_race, **state):
        for variable in bound.values():
            if isinstance(variable, Variable):
                variable.lane = scope.lane
        scope.locals[-1].update(bound)
        tail = statements.check_block(node.body, scope)
        statements.report_dropped_if(node.body, scope)
    payload = shape.ok if isinstance(shape := shape_of(tail), ResultType) else stated(widen(tail))
    return uncertain(result_of(payload) if node.is_race else ArrayType(result_of(payload)))


def _graph_clauses(node: tree.ParFor, scope: Scope) -> None:
    """Checks `key` and `after`, which are worked out for each item before any lane starts."""
    if node.key and node.is_race:
        advice = "a race's lanes are rivals; use `par for`"
        scope.report(codes.UNSUPPORTED_FEATURE, node.key, feature="`key` and `after` in a race", advice=advice)
    key = union([STRING, NUMBER])
    for name, clause, wanted in (("key", node.key, key), ("after", node.after, union([ArrayType(key), NULL]))):
        if clause:
            actual = infer(clause, scope)
            scope.require(clause, actual, wanted, codes.INVOKE_ARG_TYPE_MISMATCH, name="par for", parameter=name)
