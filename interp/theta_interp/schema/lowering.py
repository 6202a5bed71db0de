"""Turns types into the subset of JSON Schema that providers accept."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any, assert_never

from ..check.types import (
    JSON,
    NULL,
    STRING,
    UNKNOWN,
    VOID,
    AliasType,
    ArrayType,
    EnumType,
    LiteralType,
    MapType,
    NamedType,
    ObjectType,
    Primitive,
    ResultType,
    Type,
    Uncertain,
    UnionType,
)

Schema = dict[str, Any]


def lower(type_: Type) -> Schema:
    """The type as a whole document."""
    lowering = _Lowering()
    root = lowering.definition(type_)
    return root | {"$defs": lowering.definitions} if lowering.definitions else root


def answer_schema(type_: Type) -> Schema:
    """The parameters of the tool through which a model answers. Those must be an object, so others go in `value`."""
    schema = lower(type_)
    if not is_enveloped(type_):
        return schema
    definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    return {"type": "object", "properties": {"value": schema}, "required": ["value"], **definitions}


def is_enveloped(type_: Type) -> bool:
    return not isinstance(_unaliased(type_), ObjectType)


def slug(schema: Schema) -> str:
    canonical = json.dumps(schema, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return sha256(canonical.encode(errors="surrogatepass")).hexdigest()[:16]


def _unaliased(type_: Type) -> Type:
    while isinstance(type_, AliasType | Uncertain):
        type_ = type_.target if isinstance(type_, AliasType) else type_.type
    return type_


class _Lowering:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[NamedType, str] = {}

    def definition(self, type_: Type) -> Schema:
        """What a type is, even if it has a name."""
        described = {"description": type_.doc} if isinstance(type_, NamedType) and type_.doc else {}
        match type_:
            case Uncertain(type=inner) | AliasType(target=inner):
                return self.definition(inner) | described
            case Primitive():
                return {} if type_ in (UNKNOWN, JSON) else {"type": "null" if type_ is VOID else type_.name}
            case LiteralType(value=value):
                return {"const": int(value) if isinstance(value, float) and value.is_integer() else value}
            case EnumType():
                return {"type": "string", "enum": [variant.wire for variant in type_.variants.values()], **described}
            case ArrayType():
                return {"type": "array", "items": self._use(type_.element)}
            case MapType():
                return {"type": "object", "additionalProperties": self._use(type_.element)}
            case ObjectType():
                return self._object(type_) | described
            case UnionType():
                return self._union(type_)
            case ResultType():
                return {"not": {}}  # a Result never crosses the wire
            case _:
                assert_never(type_)

    def _use(self, type_: Type) -> Schema:
        if not isinstance(type_, NamedType):
            return self.definition(type_)
        if type_ not in self._names and type_.name:
            name = type_.name
            while name in self.definitions:  # two files may each declare a type of this name
                name += "_"
            self._names[type_], self.definitions[name] = name, {}
            self.definitions[name] = self.definition(type_)
        elif type_ not in self._names:
            inline = self.definition(type_)
            self._names[type_] = name = f"__inline_{slug(inline)}"
            self.definitions[name] = inline
        return {"$ref": f"#/$defs/{self._names[type_]}"}

    def _object(self, type_: ObjectType) -> Schema:
        fields = type_.fields.values()
        return {
            "type": "object",
            "properties": {f.wire: self._use(f.type) | ({"description": f.doc} if f.doc else {}) for f in fields},
            "required": [field.wire for field in fields if not field.optional],
            "additionalProperties": False,
        }

    def _union(self, type_: UnionType) -> Schema:
        members = sorted(type_.members, key=lambda member: member is NULL)
        words = [member.value for member in members if isinstance(member, LiteralType) and member.base is STRING]
        if len(words) == len(members):
            return {"type": "string", "enum": words}
        names = [member.name for member in members if isinstance(member, Primitive) and member is not JSON]
        return {"type": names} if len(names) == len(members) else {"anyOf": [self._use(member) for member in members]}
