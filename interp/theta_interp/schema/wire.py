"""Converts between Theta's values and plain JSON, in which fields and variants go by their wire names."""

from __future__ import annotations

import json
import math

from ..check.types import (
    BOOLEAN,
    INTEGER,
    JSON,
    NULL,
    NUMBER,
    STRING,
    UNKNOWN,
    VOID,
    ArrayType,
    EnumType,
    LiteralType,
    MapType,
    ObjectType,
    Shape,
    Type,
    Variant,
    shapes,
)
from ..containers import ARRAYS, Map
from ..javascript import from_units, to_units
from ..pace import check, paced
from ..values import Agent, Json, Ok, Value, class_of, wire_fields


class MisfitError(Exception):
    """JSON that is not of the type, or a value that has no JSON."""


def to_wire(value: Value, is_internal: bool = False, with_results: bool = False) -> Json:
    """Infinity and NaN become null, unless the JSON only passes from one part of the run to another.

    A Result has no JSON in the language. For other programs it is `{"Ok": value}` or `{"Err": error}`.
    """
    kind = type(value)
    if kind is str:
        return from_units(value)
    if kind is float:
        if value.is_integer() and abs(value) < 2**53:
            return int(value)
        return value if is_internal or math.isfinite(value) else None
    if kind in ARRAYS:
        return [to_wire(item, is_internal, with_results) for item in paced(value)]
    if isinstance(value, dict | Map):
        check()
        return {name: to_wire(item, is_internal, with_results) for name, item in wire_fields(value).items()}
    if kind is Variant:
        return value.wire
    if value is None or kind is bool:
        return value
    if with_results and kind is Agent:
        return f"<agent {value.name}>"
    if with_results:
        return {"Ok" if kind is Ok else "Err": to_wire(value.value, is_internal, with_results)}
    raise MisfitError


def from_wire(given: Json, type_: Type = UNKNOWN) -> Value:
    """The value under the first member of a union that admits it."""
    members = shapes(type_)
    for shape in members[:-1]:
        try:
            return _as_shape(given, shape)
        except MisfitError:
            continue
    return _as_shape(given, members[-1])


def parse_json(text: str) -> Json:
    """Raises `ValueError`. Unlike Python, JSON has no NaN, and no integers past the range of a double."""
    try:
        return json.loads(text, parse_constant=_refuse, parse_float=_finite, parse_int=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _refuse(word: str) -> float:
    raise ValueError(f"{word} is not a JSON number")


def _finite(digits: str) -> float:
    check()
    return number if math.isfinite(number := float(digits)) else _refuse(digits[:40])


def _as_shape(given: Json, shape: Shape) -> Value:
    shape = UNKNOWN if shape is JSON else shape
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
            return [from_wire(item, element) for item in paced(given)]
    elif isinstance(given, dict):
        check()
        if shape is UNKNOWN:
            return {name: from_wire(item) for name, item in given.items()}
        if isinstance(shape, MapType):
            return Map({to_units(key): from_wire(item, shape.element) for key, item in paced(given.items())})
        if isinstance(shape, ObjectType):
            return _as_object(given, shape)
    elif shape in (NULL, VOID, UNKNOWN):
        return None
    raise MisfitError


def _as_object(given: dict[str, Json], schema: ObjectType) -> Value:
    fields, taken = {}, 0
    for field in schema.fields.values():
        if field.wire in given:
            fields[field.name] = from_wire(given[field.wire], field.type)
            taken += 1
        elif field.null_if_absent:
            fields[field.name] = None
        elif not field.optional:
            raise MisfitError
    if taken < len(given):
        raise MisfitError
    return class_of(schema)(fields)
