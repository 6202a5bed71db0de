"""The types of Theta values."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Final, assert_never

from ..limits import MAX_NESTING
from ..source import Span


@dataclass(frozen=True, slots=True, eq=False)
class Primitive:
    name: str


STRING, NUMBER, INTEGER, BOOLEAN, NULL = map(Primitive, ("string", "number", "integer", "boolean", "null"))
VOID = Primitive("void")
JSON = Primitive("json")  # any value that has a JSON form, to be passed along unread
AGENT = Primitive("Agent")
UNKNOWN = Primitive("unknown")  # nothing is known, so nothing is reported
PRIMITIVES = {primitive.name: primitive for primitive in (STRING, NUMBER, INTEGER, BOOLEAN, JSON)}


@dataclass(frozen=True, slots=True)
class LiteralType:
    value: str | float | bool
    base: Primitive


@dataclass(frozen=True, slots=True)
class ArrayType:
    element: Type


@dataclass(frozen=True, slots=True)
class MapType:
    element: Type


@dataclass(frozen=True, slots=True)
class ResultType:
    ok: Type
    error: Type


@dataclass(frozen=True, slots=True)
class UnionType:
    members: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Uncertain:
    """A type that pi-theta does not know. It runs programs that misuse such a value, so we may only warn."""

    type: Type


@dataclass(slots=True, eq=False)
class Field:
    name: str
    type: Type
    wire: str
    span: Span | None = None
    doc: str = ""
    optional: bool = False  # it may be left out
    null_if_absent: bool = False  # declared with `?`; a tool's or a parameter's field stays absent


@dataclass(slots=True, eq=False, repr=False)
class ObjectType:
    """A schema, or an inline object type when `name` is empty."""

    name: str
    fields: dict[str, Field] = field(default_factory=dict)
    span: Span | None = None
    doc: str = ""
    is_literal: bool = False  # the type of a bare `{ … }`, which may stand for any schema with those fields

    @classmethod
    def of(cls, name: str, /, **types: Type) -> ObjectType:
        return cls(name, {key: Field(key, type_, key) for key, type_ in types.items()})


@dataclass(slots=True, eq=False, repr=False)
class Variant:
    name: str
    wire: str
    enum: EnumType
    span: Span | None = None
    doc: str = ""


@dataclass(slots=True, eq=False, repr=False)
class EnumType:
    name: str
    variants: dict[str, Variant] = field(default_factory=dict)
    span: Span | None = None
    doc: str = ""


@dataclass(slots=True, eq=False, repr=False)
class AliasType:
    name: str
    target: Type = UNKNOWN
    span: Span | None = None
    doc: str = ""


NamedType = ObjectType | EnumType | AliasType
Shape = Primitive | LiteralType | ArrayType | MapType | ResultType | ObjectType | EnumType
Type = Shape | UnionType | AliasType | Uncertain
_WRAPPERS: Final = (UnionType, AliasType, Uncertain)


def literal(value: str | float | bool | None) -> Type:
    if value is None:
        return NULL
    if isinstance(value, float):
        return LiteralType(value, INTEGER if value.is_integer() else NUMBER)
    return LiteralType(value, BOOLEAN if isinstance(value, bool) else STRING)


def one_of(*words: str) -> Type:
    return union(map(literal, words))


def shapes(type_: Type) -> tuple[Shape, ...]:
    """The kinds of value that a type allows, with aliases and nested unions unfolded."""
    if isinstance(type_, Uncertain):
        type_ = type_.type
    if not isinstance(type_, _WRAPPERS):
        return (type_,)
    found: dict[Type, None] = {}
    pending: list[Type] = [type_]
    while pending:
        current = pending.pop()
        if isinstance(current, UnionType):
            pending.extend(reversed(current.members))
        elif isinstance(current, Uncertain):
            pending.append(current.type)
        elif current not in found:
            found[current] = None
            if isinstance(current, AliasType):
                pending.append(current.target)
    return tuple(shape for shape in found if not isinstance(shape, _WRAPPERS)) or (UNKNOWN,)


def shape_of(type_: Type) -> Shape | None:
    """The only shape of a type, or None for a union."""
    found = shapes(type_)
    return found[0] if len(found) == 1 else None


def unwrapped(type_: Type) -> Type:
    """What `Ok` holds if the type is a Result, and otherwise the type itself."""
    return shape.ok if isinstance(shape := shape_of(type_), ResultType) else type_


def without_null(type_: Type) -> Type:
    others = [shape for shape in shapes(type_) if shape is not NULL]
    return as_certain_as(type_, union(others)) if 0 < len(others) < len(shapes(type_)) else type_


def is_enum(type_: Type) -> bool:
    return isinstance(shape_of(type_), EnumType)


def base_of(shape: Shape) -> Shape:
    return shape.base if isinstance(shape, LiteralType) else shape


def uncertain(type_: Type) -> Type:
    return type_ if type_ is UNKNOWN or isinstance(type_, Uncertain) else Uncertain(type_)


def stated(type_: Type) -> Type:
    return type_.type if isinstance(type_, Uncertain) else type_


def is_certain(type_: Type) -> bool:
    return type_ is not UNKNOWN and not isinstance(type_, Uncertain)


def as_certain_as(source: Type, type_: Type) -> Type:
    """`type_`, which was worked out from `source`, and can be no more certain than that."""
    return type_ if is_certain(source) else uncertain(type_)


def union(types: Iterable[Type]) -> Type:
    given = list(types)
    if len(given) < 2:
        return given[0] if given else UNKNOWN
    members: dict[Type, None] = {}
    for type_ in map(stated, given):
        members.update(dict.fromkeys(type_.members if isinstance(type_, UnionType) else (type_,)))
    if UNKNOWN in members:
        return UNKNOWN
    result = UnionType(tuple(members)) if len(members) > 1 else next(iter(members))
    return result if all(map(is_certain, given)) else uncertain(result)


def bounded(type_: Type) -> Type:
    """The type, or unknown if it is huge. Each `let b = c ? [a] : Ok(a)` doubles one, and comparing takes as long."""
    if isinstance(stated(type_), Primitive):
        return type_
    pending, room = [type_], 2 * MAX_NESTING
    while pending and room > 0:
        match pending.pop():
            case Uncertain(type=part):
                pending.append(part)
            case UnionType(members=members):
                pending += members
            case ObjectType(is_literal=True, fields=fields):
                pending += (each.type for each in fields.values())
                room -= 1
            case ArrayType(element=part) | MapType(element=part):
                pending.append(part)
                room -= 1
            case ResultType(ok=part, error=error):
                pending += (part, error)
                room -= 1
    return UNKNOWN if pending else type_


def describe(type_: Type, room: int = 6) -> str:
    """The type as it would be written. Parts more than `room` levels down are left out."""
    if room == 0:
        return "…"
    match type_:
        case Uncertain():
            return describe(type_.type, room)
        case LiteralType(value=value):
            return json.dumps(int(value) if type_.base is INTEGER else value, ensure_ascii=False)
        case ArrayType():
            return f"array<{describe(type_.element, room - 1)}>"
        case MapType():
            return f"map<string, {describe(type_.element, room - 1)}>"
        case ResultType():
            return f"Result<{describe(type_.ok, room - 1)}, {describe(type_.error, room - 1)}>"
        case UnionType():
            return " | ".join(describe(member, room - 1) for member in type_.members)
        case ObjectType(name=""):
            fields = (f"{f.name}{'?' * f.optional}: {describe(f.type, room - 1)}" for f in type_.fields.values())
            return f"{{ {', '.join(fields)} }}"
        case Primitive() | ObjectType() | EnumType() | AliasType():
            return type_.name
        case _:
            assert_never(type_)


def quoted(type_: Type) -> str:
    """The type for a message."""
    text = describe(type_)
    return f"`{text if len(text) <= 120 else text[:119] + '…'}`"


def parts_of(root: Type) -> list[Type]:
    """The type and every type inside it, each once."""
    found = {id(root): root}
    pending = [root]
    while pending:
        parts: Iterable[Type] = ()
        match current := pending.pop():
            case Uncertain(type=part) | ArrayType(element=part) | MapType(element=part) | AliasType(target=part):
                parts = (part,)
            case ResultType():
                parts = (current.ok, current.error)
            case UnionType():
                parts = current.members
            case ObjectType():
                parts = (field.type for field in current.fields.values())
        new = {id(part): part for part in parts if id(part) not in found}
        found |= new
        pending += new.values()
    return list(found.values())


def named_types_in(root: Type) -> list[NamedType]:
    return [part for part in parts_of(root) if isinstance(part, NamedType) and part.name]
