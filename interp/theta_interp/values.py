"""The values of a running program. None is ever changed once another part of the program can see it."""

from __future__ import annotations

from functools import cache
from typing import Any, ClassVar

from .check.types import ObjectType, Variant
from .containers import ARRAYS, Map, Prefix
from .javascript import from_units
from .pace import check, paced
from .source import Span

# None, bool, float, str (see javascript.py), an array or a Map (see containers.py), an object (a dict in its
# schema's order), an enum's Variant, an Agent, Ok or Err.
Value = Any
Json = Any


class Ok:
    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value


class Err:
    """A failure. `span` is where it arose, and `cause` the Err or panic of a callee that it stands for."""

    __slots__ = ("cause", "is_seen", "span", "value")

    def __init__(self, value: Value, span: Span | None = None, cause: Err | Exception | None = None) -> None:
        self.value, self.span, self.cause = value, span, cause
        self.is_seen = False  # by code, which matters for the error of a lane, a query or a call


Result = Ok | Err


class Agent:
    """A conversation that lasts. Only run/agents.py looks into its `state`."""

    __slots__ = ("name", "state")

    def __init__(self, name: str, state: object) -> None:
        self.name, self.state = name, state


class Shaped(dict[str, Value]):
    """An object whose JSON differs from its fields. Each such schema has a subclass."""

    __slots__ = ()
    wires: ClassVar[dict[str, str]]  # the fields that have other names there
    optional: ClassVar[frozenset[str]]  # those that are left out when they are null


def class_of(schema: ObjectType) -> type[dict[str, Value]]:
    wires = tuple((field.name, field.wire) for field in schema.fields.values() if field.wire != field.name)
    optional = frozenset(field.name for field in schema.fields.values() if field.null_if_absent)
    return _shaped(wires, optional) if wires or optional else dict


@cache
def _shaped(wires: tuple[tuple[str, str], ...], optional: frozenset[str]) -> type[Shaped]:
    return type("Shaped", (Shaped,), {"wires": dict(wires), "optional": optional, "__slots__": ()})


def wire_fields(value: dict[str, Value] | Map) -> dict[str, Value]:
    """An object or a map by the names that its JSON has."""
    if isinstance(value, Shaped):
        kept = ((name, item) for name, item in value.items() if item is not None or name not in value.optional)
        return {value.wires.get(name, name): item for name, item in kept}
    return {from_units(key): item for key, item in value.entries().items()} if isinstance(value, Map) else value


def as_result(value: Value) -> Result:
    return value if isinstance(value, (Ok, Err)) else Ok(value)


def is_err(value: Value) -> bool:
    """Tests a value for the program, which has then looked at it."""
    if type(value) is not Err:
        return False
    value.is_seen = True
    return True


def is_ok(value: Value) -> bool:
    return not is_err(value) and type(value) is Ok


def equal(left: Value, right: Value) -> bool:
    """By structure. NaN equals itself, and values of different kinds are never equal."""
    if left is right:
        return True
    kind = type(left)
    if kind is str:
        return bool(left == right)
    if kind is float:
        return type(right) is float and (left == right or (left != left and right != right))
    if kind in ARRAYS:
        return type(right) in ARRAYS and len(left) == len(right) and all(map(equal, paced(left), right))
    if kind is Map:
        return type(right) is Map and equal(left.entries(), right.entries())
    if isinstance(left, dict):
        check()
        return isinstance(right, dict) and left.keys() == right.keys() and all(equal(left[k], right[k]) for k in left)
    return kind in (Ok, Err) and type(right) is kind and equal(left.value, right.value)


_KINDS = {
    type(None): "null",
    bool: "a boolean",
    float: "a number",
    str: "a string",
    list: "an array",
    Prefix: "an array",
    Map: "a map",
    Variant: "an enum value",
    Agent: "an agent",
    Ok: "a Result",
    Err: "a Result",
}


def kind_of(value: Value) -> str:
    return _KINDS.get(type(value), "an object")


def ignore(value: Value) -> None:
    """Takes a value that a `let _` drops on purpose."""
    if type(value) is Err:
        value.is_seen = True
