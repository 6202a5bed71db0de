"""Checks the building of objects: constructors, and the bare objects of tool arguments and defaults."""

from __future__ import annotations

from .. import codes
from ..diagnostics import listing
from ..syntax import tree
from . import expressions
from .annotations import find_type
from .relations import widen
from .scope import Scope
from .types import UNKNOWN, AliasType, Field, LiteralType, ObjectType, Type, inferred, shape_of, shapes, stated


def infer_object(node: tree.Object, scope: Scope, expected: Type | None) -> Type:
    schema = _schema(node, scope, expected)
    if schema is None:
        types = {field.name.text: expressions.infer(field.value, scope) for field in node.fields}
        if node.schema or not scope.in_literal:
            return UNKNOWN
        return ObjectType("", {name: Field(name, stated(widen(type_)), name) for name, type_ in types.items()})

    for given in node.fields:
        field = field_of(schema, given.name, scope)
        actual = expressions.infer_part(given.value, scope, field.type if field else None)
        if field:
            code = codes.OBJECT_FIELD_TYPE_MISMATCH
            if isinstance(given.value, tree.Call) and given.value.callee.text in ("Ok", "Err"):
                actual = stated(actual)  # here, and only here, pi-theta knows a Result when it sees one
            if found := scope.require(given.value, actual, field.type, code, narrows=True, name=field.name):
                found.see(field.span)
    _check_complete(node, schema, scope)
    return schema if node.schema else inferred(schema)


def field_of(schema: ObjectType, name: tree.Name, scope: Scope, certain: bool = True) -> Field | None:
    field = schema.fields.get(name.text)
    if field:
        scope.module.referents[name] = field
    elif schema.fields:
        details = {"schema": schema.name or "this type", "name": name.text, "fields": listing(list(schema.fields)[:12])}
        found = scope.mistake(codes.EXTRA_OBJECT_FIELD, name, certain, **details)
        found.see(schema.span).suggest(name.text, schema.fields)
    return field


def _schema(node: tree.Object, scope: Scope, expected: Type | None) -> ObjectType | None:
    if node.schema is None:
        if not scope.in_literal:
            scope.report(codes.BARE_OBJECT_LITERAL, node)
            return None
        candidates = [shape for shape in shapes(expected or UNKNOWN) if isinstance(shape, ObjectType)]
        names = {field.name.text for field in node.fields}
        matching = [candidate for candidate in candidates if candidate.fields.keys() == names]
        return matching[0] if matching else candidates[0] if len(candidates) == 1 else None
    named = find_type(node.schema, scope.module, "schema")
    if isinstance(shape := shape_of(named), ObjectType) and not is_own_alias(named, scope):
        return shape
    if shape is not UNKNOWN:
        found = scope.report(codes.UNRESOLVED_NAMED_TYPE, node.schema, kind="schema with fields", name=node.schema.text)
        found.hint = "name the schema that it stands for" if shape else "build one of its variants instead"
    return None


def is_own_alias(type_: Type, scope: Scope) -> bool:
    """An alias has no fields of its own, but pi-theta holds only those of the same file to that."""
    return isinstance(type_, AliasType) and type_.span is not None and type_.span.source is scope.module.source


def _check_complete(node: tree.Object, schema: ObjectType, scope: Scope) -> None:
    given = {field.name.text for field in node.fields}
    missing = [
        field.name
        for field in schema.fields.values()
        # A default may leave out a field that can only have one value.
        if field.name not in given and not (scope.in_literal and isinstance(shape_of(field.type), LiteralType))
    ]
    misspelt = {
        fix.text for found in scope.report.found[-len(given) :] for fix in found.fixes if found.span.start > node.start
    }
    if missing := [name for name in missing if name not in misspelt]:
        details = {"schema": schema.name or "object", "fields": listing(missing)}
        scope.report(codes.MISSING_OBJECT_FIELD, node.schema or node, **details).see(schema.span)
