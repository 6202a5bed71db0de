"""Checks a value of unknown type where it enters a typed place, since compiled code trusts the types."""

from __future__ import annotations

from .. import codes
from ..check.types import (
    AGENT,
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    ArrayType,
    EnumType,
    MapType,
    ObjectType,
    ResultType,
    Shape,
    Type,
    Variant,
    base_of,
    quoted,
    shapes,
)
from ..containers import ARRAYS, Array, Map, Prefix
from ..javascript import to_units
from ..pace import paced
from ..panics import PanicError
from ..values import Agent, Err, Ok, Value, class_of, kind_of

_KINDS: dict[Shape, tuple[type, ...]] = {
    AGENT: (Agent,),
    STRING: (str, Variant),
    NUMBER: (float,),
    INTEGER: (float,),
    BOOLEAN: (bool,),
    NULL: (type(None),),
}
_CLASSES = {ArrayType: ARRAYS, MapType: Map, ObjectType: dict, ResultType: (Ok, Err), EnumType: (Variant, str)}


class Guard:
    """Judges kinds alone: a literal or an integer is the checker's business, and a missing field its reader's."""

    def __init__(self, type_: Type) -> None:
        self._type = type_
        self._passed: tuple[list[Value], int] = [], 0  # a loop hands in the same array, or a longer one, many times

    def __call__(self, value: Value) -> Value:
        if not any(self._admits(value, shape, is_whole=True) for shape in shapes(self._type)):
            is_inside = any(self._is_of_kind(value, shape) for shape in shapes(self._type))
            found = "holds something else" if is_inside else f"is {kind_of(value)}"
            raise PanicError(codes.WRONG_TYPE, expected=quoted(self._type), found=found)
        return value

    def _fits(self, value: Value, type_: Type) -> bool:
        return any(self._admits(value, shape) for shape in shapes(type_))

    def _is_of_kind(self, value: Value, shape: Shape) -> bool:
        base = base_of(shape)
        return isinstance(value, _KINDS.get(base) or _CLASSES.get(type(base), object))  # type: ignore[arg-type]

    def _admits(self, value: Value, shape: Shape, is_whole: bool = False) -> bool:
        if not self._is_of_kind(value, shape):
            return False
        if isinstance(shape, ObjectType):
            return all(self._fits(value[name], field.type) for name, field in shape.fields.items() if name in value)
        if isinstance(shape, ArrayType):
            return self._elements_fit(value, shape.element, is_whole)
        return True

    def _elements_fit(self, items: Array, element: Type, is_whole: bool) -> bool:
        buffer = items.buffer if isinstance(items, Prefix) else items
        known = self._passed[1] if is_whole and self._passed[0] is buffer else 0
        if not all(self._fits(item, element) for item in paced(buffer[known : len(items)])):
            return False
        if is_whole:
            self._passed = buffer, max(known, len(items))
        return True


def reshaped(value: Value, type_: Type) -> Value:
    """With each plain object in it made the schema or the map that the type has there."""
    for shape in shapes(type_):
        if isinstance(shape, ArrayType) and isinstance(value, ARRAYS):
            return [reshaped(item, shape.element) for item in paced(value)]
        if isinstance(shape, MapType) and type(value) is dict:
            return Map({to_units(key): reshaped(item, shape.element) for key, item in value.items()})
        if isinstance(shape, ObjectType) and type(value) is dict:
            fields = shape.fields
            if all(name in value or field.optional for name, field in fields.items()) and value.keys() <= fields.keys():
                return class_of(shape)({name: reshaped(value.get(name), field.type) for name, field in fields.items()})
    return value
