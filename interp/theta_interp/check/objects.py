"""Checks the building of objects and maps."""

from __future__ import annotations

from .. import codes
from ..diagnostics import listing, nearest_word
from ..syntax import tree
from . import expressions
from .annotations import find_type
from .model import Variable
from .relations import join, overlaps, widen
from .scope import Scope, offer_try
from .types import (
    UNKNOWN,
    AliasType,
    Field,
    LiteralType,
    MapType,
    ObjectType,
    Type,
    is_certain,
    literal,
    quoted,
    shape_of,
    shapes,
    stated,
    uncertain,
    unwrapped,
)


def infer_object(node: tree.Object, scope: Scope, expected: Type | None) -> Type:
    bases = [_base(spread, node, scope) for spread in node.spreads]
    if wanted := _wanted_map(node, scope, expected):
        return _map(node, wanted, scope)
    schema = _schema(node, bases, scope, expected)
    if schema is None:
        types = {field.name.text: expressions.infer(field.value, scope) for field in node.fields}
        if node.schema or None in bases:
            return UNKNOWN
        fields = {name: field for base in bases if base for name, field in base.fields.items()}
        fields |= {name: Field(name, stated(widen(type_)), name) for name, type_ in types.items()}
        for given in node.fields:
            fields[given.name.text].span = scope.module.source.span(given.name)
            scope.module.referents[given.name] = fields[given.name.text]
        built = ObjectType("", fields, is_literal=True)
        return built if scope.in_literal or all(map(is_certain, types.values())) else uncertain(built)

    for given in node.fields:
        field = field_of(schema, given.name, scope)
        actual = expressions.infer_part(given.value, scope, field.type if field else None)
        if field:
            code = codes.OBJECT_FIELD_TYPE_MISMATCH
            if isinstance(given.value, tree.Call) and given.value.callee.text in ("Ok", "Err"):
                actual = stated(actual)  # here, and only here, pi-theta knows a Result when it sees one
            if found := scope.require(given.value, actual, field.type, code, narrows=True, name=field.name):
                found.see(field.span)
            scope.guard(given.value, actual, field.type)
    if None not in bases:
        _check_complete(node, schema, [base for base in bases if base], scope)
    return uncertain(schema) if scope.in_literal and not node.schema else schema


def lone_name(node: tree.Expression) -> tree.Name | None:
    """That of `{ path }`, which is a block to the parser."""
    match node:
        case tree.Block(statements=[tree.Name() as name]):
            return name
    return None


def take_as_object(node: tree.Expression, scope: Scope) -> tree.Expression:
    """For the places where `{ path }` can only be meant as an object."""
    name = lone_name(node)
    if name is None:
        return node
    field = tree.Field(name.start, name.end, tree.Name(name.start, name.end, name.text), name)
    built = scope.module.meanings[node] = tree.Object(node.start, node.end, None, [field])
    return built


def is_wanted_as_field(name: tree.Name, expected: Type | None, scope: Scope) -> bool:
    """Whether an object with that field is expected, and the variable could not be the object itself."""
    variable, wanted = scope.find(name.text), unwrapped(expected or UNKNOWN)
    has_field = any(isinstance(shape, ObjectType) and name.text in shape.fields for shape in shapes(wanted))
    return has_field and isinstance(variable, Variable) and not overlaps(variable.type, wanted)


def _base(spread: tree.Spread, node: tree.Object, scope: Scope) -> ObjectType | None:
    """The object that `...` copies, if its fields are known."""
    if node.fields and spread.start > node.fields[0].start:
        advice = "put it first; the fields after it replace its own"
        scope.report(codes.UNSUPPORTED_FEATURE, spread, feature="`...` after a field", advice=advice)
    type_ = expressions.infer(spread.value, scope)
    if not any(shape is UNKNOWN or isinstance(shape, ObjectType) for shape in shapes(type_)):
        details = {"name": "...", "expected": "an object", "actual": quoted(type_), "signature": ""}
        found = scope.report(codes.STDLIB_ARG_TYPE_MISMATCH, spread.value, **details)
        offer_try(found.reword(hint="`.set(key, value)` adds to a map"), spread.value, type_)
    shape = shape_of(type_)
    return shape if isinstance(shape, ObjectType) else None


def _wanted_map(node: tree.Object, scope: Scope, expected: Type | None) -> MapType | None:
    """Where nothing is expected, `{}` is a map: an object without fields would be of no use."""
    if node.schema or node.spreads:
        return None
    options = shapes(unwrapped(expected or UNKNOWN))
    maps = [shape for shape in options if isinstance(shape, MapType)]
    if maps or any(isinstance(shape, ObjectType) for shape in options):
        return next(iter(maps), None)
    return None if node.fields or scope.in_literal else MapType(UNKNOWN)


def _map(node: tree.Object, wanted: MapType, scope: Scope) -> Type:
    types = []
    for given in node.fields:
        types.append(expressions.infer_part(given.value, scope, wanted.element))
        scope.require(given.value, types[-1], wanted.element, codes.ARRAY_ELEMENT_TYPE_MISMATCH)
        scope.guard(given.value, types[-1], wanted.element)
    return MapType(stated(join(types))) if wanted.element is UNKNOWN else wanted


def field_of(schema: ObjectType, name: tree.Name, scope: Scope, certain: bool = True) -> Field | None:
    field = schema.fields.get(name.text)
    if field:
        scope.module.referents[name] = field
    elif schema.fields:
        details = {"schema": schema.name or "this type", "name": name.text, "fields": listing(list(schema.fields)[:12])}
        found = scope.mistake(codes.EXTRA_OBJECT_FIELD, name, certain, **details)
        found.see(schema.span).suggest(name.text, schema.fields)
    return field


def _schema(
    node: tree.Object, bases: list[ObjectType | None], scope: Scope, expected: Type | None
) -> ObjectType | None:
    if node.schema is None:
        candidates = [shape for shape in shapes(unwrapped(expected or UNKNOWN)) if isinstance(shape, ObjectType)]
        names = {field.name.text for field in node.fields}
        if not candidates and len(bases) == 1 and bases[0] and bases[0].name and names <= bases[0].fields.keys():
            return bases[0]
        matching = [candidate for candidate in candidates if _could_be(node, candidate)]
        matching = matching or [candidate for candidate in candidates if _has_tag_of(node, candidate)]
        return matching[0] if matching else candidates[0] if len(candidates) == 1 else None
    named = find_type(node.schema, scope.module, "schema")
    if isinstance(shape := shape_of(named), ObjectType) and not is_own_alias(named, scope):
        return shape
    if shape is not UNKNOWN:
        found = scope.report(codes.UNRESOLVED_NAMED_TYPE, node.schema, kind="schema with fields", name=node.schema.text)
        found.hint = "name the schema that it stands for" if shape else "build one of its variants instead"
    return None


def _could_be(node: tree.Object, schema: ObjectType) -> bool:
    """The names of the fields, and the literals among their values, pick one schema of a union."""
    names = {field.name.text for field in node.fields}
    required = {field.name for field in schema.fields.values() if not field.optional}
    if not required <= names <= schema.fields.keys():
        return False
    tags = [(given.value.value, given.name.text) for given in node.fields if isinstance(given.value, tree.Literal)]
    return all(overlaps(literal(value), schema.fields[name].type) for value, name in tags)


def _has_tag_of(node: tree.Object, schema: ObjectType) -> bool:
    """So that a mistake in another field is judged against the variant that was meant."""
    tags = {name: field.type for name, field in schema.fields.items() if isinstance(field.type, LiteralType)}
    literals = [(given.name.text, given.value) for given in node.fields]
    return any(isinstance(value, tree.Literal) and tags.get(name) == literal(value.value) for name, value in literals)


def is_own_alias(type_: Type, scope: Scope) -> bool:
    """An alias has no fields of its own, but pi-theta holds only those of the same file to that."""
    return isinstance(type_, AliasType) and type_.span is not None and type_.span.source is scope.module.source


def _check_complete(node: tree.Object, schema: ObjectType, bases: list[ObjectType], scope: Scope) -> None:
    given = {field.name.text for field in node.fields}
    for spread, base in zip(node.spreads, bases, strict=True):
        for name in (base.fields.keys() & schema.fields.keys()) - given:
            scope.require(
                spread, base.fields[name].type, schema.fields[name].type, codes.OBJECT_FIELD_TYPE_MISMATCH, name=name
            )
    given.update(*(base.fields for base in bases))
    missing = [
        field.name
        for field in schema.fields.values()
        # A default may leave out a field that can only have one value.
        if field.name not in given
        and not field.optional
        and not (scope.in_literal and isinstance(shape_of(field.type), LiteralType))
    ]
    misspelt = {nearest_word(name, schema.fields) for name in given - schema.fields.keys()}
    if missing := [name for name in missing if name not in misspelt]:
        details = {"schema": schema.name or "object", "fields": listing(missing)}
        scope.report(codes.MISSING_OBJECT_FIELD, node.schema or node, **details).see(schema.span)
