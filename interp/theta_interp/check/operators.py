"""Checks operators and conditions."""

from __future__ import annotations

from .. import codes
from ..diagnostics import Code
from ..syntax import tree
from . import expressions, narrowing, statements
from .relations import fits, join, overlaps, widen
from .scope import Scope, offer_try
from .types import (
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    UNKNOWN,
    EnumType,
    LiteralType,
    Primitive,
    ResultType,
    Type,
    as_certain_as,
    is_certain,
    is_enum,
    quoted,
    shape_of,
    shapes,
    stated,
    uncertain,
    union,
    without_null,
)

_ORDERING = ("<", "<=", ">", ">=")
_EQUALITY = ("==", "!=")


def check_condition(node: tree.Expression, scope: Scope) -> None:
    scope.require(node, expressions.infer(node, scope), BOOLEAN, codes.NON_BOOLEAN_CONDITION)


def infer_unary(node: tree.Unary, scope: Scope) -> Type:
    if node.operator == "!":
        check_condition(node.operand, scope)
        return BOOLEAN
    operand = expressions.infer(node.operand, scope)
    return _numeric_result([operand]) if _is_numeric("-", node.operand, operand, scope) else UNKNOWN


def _fallback(node: tree.Binary, scope: Scope, expected: Type | None) -> Type:
    left = expressions.infer_part(node.left, scope, expected)
    kept = [shape.ok if isinstance(shape, ResultType) else shape for shape in shapes(left) if shape is not NULL]
    value = as_certain_as(left, union(kept))
    if isinstance(node.right, tree.Block) and tree.leaves(node.right):
        statements.infer_branch(node.right, scope, None)
        return value
    if expected is None:
        right = expressions.infer_built(node.right, scope, value)
    else:
        right = expressions.infer_part(node.right, scope, expected)
    return join([value, right]) if kept else right


def infer_binary(node: tree.Binary, scope: Scope, expected: Type | None) -> Type:
    operator = node.operator
    if operator == "??":
        return _fallback(node, scope, expected)
    if operator in ("&&", "||"):
        check_condition(node.left, scope)
        with scope.within(non_null=narrowing.non_null_if(node.left, operator == "&&", scope)):
            check_condition(node.right, scope)
        return BOOLEAN
    level = _ORDERING if operator in _ORDERING else _EQUALITY if operator in _EQUALITY else None
    left = infer_operand(node.left, scope)
    is_written_out = level is _EQUALITY and isinstance(node.right, tree.Object | tree.Array | tree.Block)
    right = (
        expressions.infer_built(node.right, scope, uncertain(left))
        if is_written_out
        else infer_operand(node.right, scope)
    )
    if level is None:
        return arithmetic(operator, node.left, left, node.right, right, scope)
    if isinstance(node.left, tree.Binary) and node.left.operator in level:
        scope.report(codes.COMPARISON_CHAINING, node)
    elif level is _ORDERING:
        _common_kind(codes.NON_ORDERABLE_OPERANDS, operator, node.left, left, node.right, right, scope)
    else:
        _check_can_be_equal(node.left, left, node.right, right, scope)
        _check_can_be_equal(node.right, right, node.left, left, scope)
    return BOOLEAN


def infer_operand(node: tree.Expression, scope: Scope) -> Type:
    type_ = expressions.infer(node, scope)
    # The reference's documents rule on this one inferred type: an operator or a loop is no sink, so it is text.
    is_answer = isinstance(node, tree.Try) and isinstance(node.operand, tree.Query) and not node.operand.type
    return stated(type_) if is_answer else type_


def arithmetic(
    operator: str, left_node: tree.Expression, left: Type, right_node: tree.Expression, right: Type, scope: Scope
) -> Type:
    if operator == "+":
        kind = _common_kind(codes.MIXED_PLUS_OPERANDS, operator, left_node, left, right_node, right, scope)
        if kind is not NUMBER:
            return kind if is_certain(left) and is_certain(right) else uncertain(kind)
    elif not (_is_numeric(operator, left_node, left, scope) and _is_numeric(operator, right_node, right, scope)):
        return UNKNOWN
    gives_nan = operator == "%" and isinstance(right, LiteralType) and right.value == 0
    return NUMBER if operator == "/" or gives_nan else _numeric_result([left, right])


def _numeric_result(operands: list[Type]) -> Type:
    result = INTEGER if all(fits(operand, INTEGER) for operand in operands) else NUMBER
    return result if all(is_certain(operand) and fits(operand, NUMBER) for operand in operands) else uncertain(result)


def _is_numeric(operator: str, node: tree.Expression, actual: Type, scope: Scope) -> bool:
    if actual is INTEGER or overlaps(actual, NUMBER):
        return True
    code = codes.NON_NUMERIC_ARITHMETIC_OPERANDS
    found = scope.mistake(code, node, is_certain(actual), operator=operator, actual=quoted(widen(actual)))
    offer_try(found, node, actual)
    return False


def _common_kind(
    code: Code,
    operator: str,
    left_node: tree.Expression,
    left: Type,
    right_node: tree.Expression,
    right: Type,
    scope: Scope,
) -> Primitive:
    """Whether the operands are two numbers or two strings."""
    if stated(widen(left)) is stated(widen(right)) is STRING:  # most sums
        return STRING
    certain = is_certain(left) and is_certain(right)
    relation = fits if certain else overlaps
    kinds = [kind for kind in (NUMBER, STRING) if relation(left, kind) and relation(right, kind)]
    if code is codes.NON_ORDERABLE_OPERANDS and (is_enum(left) or is_enum(right)):
        kinds = []
    if not kinds:
        place = tree.Node(left_node.start, right_node.end)
        found = scope.mistake(
            code, place, certain, operator=operator, left=quoted(widen(left)), right=quoted(widen(right))
        )
        offer_try(offer_try(found, left_node, left), right_node, right)
    return kinds[0] if len(kinds) == 1 else UNKNOWN


def _is_constant(node: tree.Expression, scope: Scope) -> bool:
    if isinstance(node, tree.Member) and isinstance(node.target, tree.Name):
        return isinstance(scope.module.referents.get(node.target), EnumType)
    return isinstance(node, tree.Literal)


def _check_can_be_equal(
    subject: tree.Expression, known: Type, node: tree.Expression, value: Type, scope: Scope
) -> None:
    """Warns of a literal that a union of literals does not have. Values of different kinds may well be compared."""
    if _is_constant(subject, scope) or not isinstance(value, LiteralType):
        return
    if isinstance(enum := shape_of(without_null(known)), EnumType) and value.base is STRING:
        names = (name for name, variant in enum.variants.items() if value.value in (name, variant.wire))
        advice = f"an enum's value equals no string; compare it with `{enum.name}.{next(names, '…')}`"
        scope.report(codes.IMPOSSIBLE_COMPARISON, node, left=quoted(known), right=quoted(value), advice=advice)
    options = [shape for shape in shapes(known) if isinstance(shape, LiteralType) and shape.base is value.base]
    if options and not overlaps(known, value):
        advice = "compare it with one of its values"
        found = scope.report(codes.IMPOSSIBLE_COMPARISON, node, left=quoted(known), right=quoted(value), advice=advice)
        found.suggest(str(value.value), (str(option.value) for option in options))
