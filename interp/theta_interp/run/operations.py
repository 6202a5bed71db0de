"""Operators, fields and indexes, for operands that may be of any kind."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import NoReturn, cast

from .. import codes, javascript
from ..check.types import ObjectType
from ..containers import ARRAYS, Array, Map, Prefix
from ..panics import PanicError
from ..source import Span
from ..values import Err, Ok, Value, class_of, is_err, kind_of
from .failures import wrong_kind
from .text import as_text, check_length, summary

_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "-": operator.sub,
    "*": operator.mul,
    "/": javascript.divide,
    "%": javascript.remainder,
}
_ORDERING = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _wrong_operands(symbol: str, left: Value, right: Value) -> PanicError:
    return wrong_kind(f"`{symbol}` cannot take {kind_of(left)} and {kind_of(right)}")


def add(left: Value, right: Value) -> Value:
    left, right = as_text(left), as_text(right)
    if {type(left), type(right)} == {str, float}:  # the checker refuses this where it knows; pi-theta runs the rest
        left, right = (each if type(each) is str else javascript.number_to_string(each) for each in (left, right))
    kind = type(left)
    if kind is not type(right) or (kind is not float and kind is not str):
        raise _wrong_operands("+", left, right)
    if kind is str:
        check_length(len(left) + len(right))
    return left + right


def concatenate(*parts: Value) -> Value:
    """What is added to a string in `text + a + b`."""
    return parts[0] if len(parts) == 1 and type(parts[0]) is str else reduce(add, parts, "")


def calculate(symbol: str, left: Value, right: Value) -> float:
    if type(left) is not float or type(right) is not float:
        raise _wrong_operands(symbol, left, right)
    return _ARITHMETIC[symbol](left, right)


def compare(symbol: str, left: Value, right: Value) -> Value:
    left, right = as_text(left), as_text(right)
    if type(left) is not type(right) or type(left) not in (float, str):
        raise _wrong_operands(symbol, left, right)
    return _ORDERING[symbol](left, right)


def negate(operand: Value) -> float:
    if type(operand) is not float:
        raise wrong_kind(f"`-` cannot take {kind_of(operand)}")
    return -operand


def truth(condition: Value) -> bool:
    if type(condition) is not bool:
        raise wrong_kind(f"a condition must be a boolean, and this is {kind_of(condition)}")
    return condition


def elements(iterand: Value, user: str = "for") -> Array:
    if not isinstance(iterand, ARRAYS):
        raise wrong_kind(f"`{user}` needs an array, and this is {kind_of(iterand)}")
    return iterand


def is_absent(value: Value) -> bool:
    """Whether `??` takes its fallback."""
    return value is None or is_err(value)


def present(value: Value) -> Value:
    return value.value if type(value) is Ok else value


def spread_fields(value: Value) -> dict[str, Value]:
    if not isinstance(value, dict):
        raise wrong_kind(f"`...` needs an object here, and this is {kind_of(value)}")
    return value


def as_schema(fields: dict[str, Value], schema: ObjectType) -> Value:
    """What `Schema { ...old }` keeps."""
    kept = {name: fields.get(name) if field.optional else member(fields, name) for name, field in schema.fields.items()}
    return class_of(schema)(kept)


def failure(operand: Value, span: Span) -> Err:
    """What `?` passes up, given something that is not `Ok`."""
    if not is_err(operand):
        raise wrong_kind(f"`?` needs a Result, and this is {kind_of(operand)}")
    return cast(Err, operand) if operand.span else Err(operand.value, span)


def no_arm(subject: Value) -> NoReturn:
    raise PanicError(codes.MATCH_ERROR, value=summary(subject))


def no_method(target: Value, name: str) -> NoReturn:
    raise wrong_kind(f"{kind_of(target)} has no method `{name}` that takes a lambda")


def member(target: Value, name: str) -> Value:
    if isinstance(target, dict):
        if name in target:
            return target[name]
    elif target is None:
        raise PanicError(codes.NULL_MEMBER_ACCESS, name=name)
    elif type(target) not in (str, list, Prefix, Map):
        raise PanicError(codes.NON_OBJECT_RECEIVER, read=f".{name}", kind=kind_of(target))
    elif name == "length":
        return float(len(target))
    raise PanicError(codes.MISSING_OBJECT_KEY, name=name)


def index(target: Value, key: Value) -> Value:
    if type(target) in ARRAYS:
        if type(key) is float and key.is_integer() and 0 <= key < len(target):
            return target[int(key)]
        raise PanicError(codes.INDEX_OUT_OF_BOUNDS, index=summary(key), length=len(target))
    if target is None:
        raise PanicError(codes.NULL_INDEX_ACCESS, index=summary(key))
    if type(target) is Map:
        if type(as_text(key)) is str and as_text(key) in target:
            return target.get(as_text(key))
        raise PanicError(codes.MISSING_OBJECT_KEY, name=summary(key))
    if not isinstance(target, dict):
        raise PanicError(codes.NON_OBJECT_RECEIVER, read=f"[{summary(key)}]", kind=kind_of(target))
    if type(key) is str and key in target:
        return target[key]
    raise PanicError(codes.MISSING_OBJECT_KEY, name=summary(key))
