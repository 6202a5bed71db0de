"""Converts between Theta's values and plain JSON, in which fields and variants go by their wire names."""

from __future__ import annotations

import json
import math

from ..check.types import (
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    UNKNOWN,
    VOID,
    ArrayType,
    EnumType,
    LiteralType,
    ObjectType,
    Shape,
    Type,
    Variant,
    shapes,
)
from ..javascript import from_units, to_units
from ..values import Json, Renamed, Value, class_of


class MisfitError(Exception):
    """JSON that is not of the type, or a value that has no JSON."""


def to_wire(value: Value, is_internal: bool = False) -> Json:
    """Infinity and NaN become null, unless the JSON only passes from one part of the run to another."""
    kind = type(value)
    if kind is str:
        return from_units(value)
    if kind is float:
        if value.is_integer() and abs(value) < 2**53:
            return int(value)
        return value if is_internal or math.isfinite(value) else None
    if kind is list:
        return [to_wire(item, is_internal) for item in value]
    if isinstance(value, dict):
        wires = value.wires if isinstance(value, Renamed) else {}
        return {wires.get(name, name): to_wire(item, is_internal) for name, item in value.items()}
    if kind is Variant:
        return value.wire
    if value is None or kind is bool:
        return value
    raise MisfitError


def from_wire(given: Json, type_: Type = UNKNOWN) -> Value:
    """The value under the first member of a union that admits it."""
    *others, last = shapes(type_)
    for shape in others:
        try:
            return _as_shape(given, shape)
        except MisfitError:
            continue
    return _as_shape(given, last)


def parse_json(text: str) -> Json:
    """Raises `ValueError`. Unlike Python, JSON has no NaN, and no integers past the range of a double."""
    try:
        return json.loads(text, parse_constant=_refuse, parse_float=_finite, parse_int=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _refuse(word: str) -> float:
    raise ValueError(f"{word} is not a JSON number")


def _finite(digits: str) -> float:
    return number if math.isfinite(number := float(digits)) else _refuse(digits[:40])


def _as_shape(given: Json, shape: Shape) -> Value:
    if isinstance(given, str):
        if isinstance(shape, EnumType):
            if variant := next((each for each in shape.variants.values() if each.wire == given), None):
                return variant
        elif shape in (STRING, UNKNOWN) or (isinstance(shape, LiteralType) and shape.value == given):
            return to_units(given)
    elif isinstance(given, bool):
        if shape in (BOOLEAN, UNKNOWN) or (isinstance(shape, LiteralType) and shape.value is given):
            return given
    elif isinstance(given, int | float):
        is_literal = isinstance(shape, LiteralType) and shape.base is not BOOLEAN and shape.value == given
        if shape in (NUMBER, UNKNOWN) or is_literal or (shape is INTEGER and float(given).is_integer()):
            return float(given)
    elif isinstance(given, list):
        if shape is UNKNOWN or isinstance(shape, ArrayType):
            element = shape.element if isinstance(shape, ArrayType) else UNKNOWN
            return [from_wire(item, element) for item in given]
    elif isinstance(given, dict):
        if shape is UNKNOWN:
            return {name: from_wire(item) for name, item in given.items()}
        if isinstance(shape, ObjectType):
            fields = [field for field in shape.fields.values() if field.wire in given or not field.optional]
            if len(fields) == len(given) and all(field.wire in given for field in fields):
                return class_of(shape)({field.name: from_wire(given[field.wire], field.type) for field in fields})
    elif shape in (NULL, VOID, UNKNOWN):
        return None
    raise MisfitError
