"""The values of a running program. None is ever changed once another part of the program can see it."""

from __future__ import annotations

from typing import Any, ClassVar

from .check.types import ObjectType, Variant
from .source import Span

# None, bool, float, str (see javascript.py), list, dict (in its schema's order), an enum's Variant, Ok or Err.
Value = Any
Json = Any


class Ok:
    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value


class Err:
    """`span` is where it arose, and `cause` the Err or panic of a callee that it stands for. Code sees neither."""

    __slots__ = ("cause", "span", "value")

    def __init__(self, value: Value, span: Span | None = None, cause: Err | Exception | None = None) -> None:
        self.value, self.span, self.cause = value, span, cause


Result = Ok | Err


class Renamed(dict[str, Value]):
    """An object with fields that have other names on the wire. Each such schema has a subclass."""

    __slots__ = ()
    wires: ClassVar[dict[str, str]]


_renamed: dict[tuple[tuple[str, str], ...], type[Renamed]] = {}


def class_of(schema: ObjectType) -> type[dict[str, Value]]:
    wires = tuple((field.name, field.wire) for field in schema.fields.values() if field.wire != field.name)
    if wires and wires not in _renamed:
        _renamed[wires] = type("Renamed", (Renamed,), {"wires": dict(wires), "__slots__": ()})
    return _renamed[wires] if wires else dict


def as_result(value: Value) -> Result:
    return value if isinstance(value, (Ok, Err)) else Ok(value)


def equal(left: Value, right: Value) -> bool:
    """By structure. NaN equals itself, and values of different kinds are never equal."""
    if left is right:
        return True
    kind = type(left)
    if kind is str:
        return bool(left == right)
    if kind is float:
        return type(right) is float and (left == right or (left != left and right != right))
    if kind is list:
        return type(right) is list and len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict):
        return isinstance(right, dict) and left.keys() == right.keys() and all(equal(left[k], right[k]) for k in left)
    return kind in (Ok, Err) and type(right) is kind and equal(left.value, right.value)


_KINDS = {
    type(None): "null",
    bool: "a boolean",
    float: "a number",
    str: "a string",
    list: "an array",
    Variant: "an enum value",
    Ok: "a Result",
    Err: "a Result",
}


def kind_of(value: Value) -> str:
    return _KINDS.get(type(value), "an object")
