"""Turns written types into types."""

from __future__ import annotations

from typing import assert_never

from .. import codes
from ..diagnostics import Code, count
from ..syntax import tree
from ..syntax.tokens import RESERVED
from .error_types import ERROR_TYPES
from .model import Module, Unresolved
from .types import (
    AGENT,
    NULL,
    PRIMITIVES,
    STRING,
    UNKNOWN,
    VOID,
    ArrayType,
    Field,
    MapType,
    NamedType,
    ObjectType,
    ResultType,
    Type,
    literal,
    union,
)


def resolve_return_type(node: tree.TypeNode, module: Module) -> Type:
    is_void = isinstance(node, tree.NamedType) and node.name.text == "void" and node.arguments is None
    return VOID if is_void else resolve_type(node, module)


def resolve_type(node: tree.TypeNode, module: Module, in_schema: bool = False) -> Type:
    """`in_schema` says that the type needs a JSON form."""
    match node:
        case tree.NamedType():
            return _named(node, module, in_schema)
        case tree.UnionType():
            return union([resolve_type(arm, module, in_schema) for arm in node.arms])
        case tree.Literal():
            return literal(node.value)
        case tree.ObjectType():
            inline = ObjectType("")
            resolve_fields(node, inline, module, in_schema)
            return inline
        case _:
            assert_never(node)


def find_type(name: tree.Name, module: Module, kind: str = "type") -> Type:
    symbol = module.names.get(name.text) or ERROR_TYPES.get(name.text)
    if isinstance(symbol, NamedType | Unresolved):
        module.referents[name] = symbol
        module.used.add(symbol)
        return UNKNOWN if isinstance(symbol, Unresolved) else symbol
    known = (key for key, value in module.names.items() if isinstance(value, NamedType))
    found = module.report(codes.UNRESOLVED_NAMED_TYPE, name, kind=kind, name=name.text)
    found.suggest(name.text, (key for keys in (PRIMITIVES, known, ERROR_TYPES) for key in keys))
    if familiar := _FAMILIAR_NAMES.get(name.text):
        found.hint, found.fixes = f"Theta calls it `{familiar}`", ()
        found.fix(f"Change to `{familiar}`", name.start, name.end, familiar)
    return UNKNOWN


_FAMILIAR_NAMES = {"int": "integer", "float": "number", "str": "string", "bool": "boolean", "list": "array"}
_FAMILIAR_NAMES |= {"any": "json", "unknown": "json"}


def _named(node: tree.NamedType, module: Module, in_schema: bool) -> Type:
    name = node.name.text
    arguments = [resolve_type(argument, module, in_schema and name != "Result") for argument in node.arguments or ()]
    if name in ("array", "map", "Result"):
        wanted = 1 if name == "array" else 2
        if len(arguments) != wanted:
            expected = count(wanted, "type argument")
            module.report(codes.GENERIC_ARITY_MISMATCH, node, name=name, expected=expected, actual=len(arguments))
        elif name == "array":
            return ArrayType(arguments[0])
        elif name == "map":
            if arguments[0] is not STRING:
                advice = "write `map<string, …>`; an enum value may stand for a string"
                module.report(
                    codes.UNSUPPORTED_FEATURE, node, feature="maps with other keys than strings", advice=advice
                )
            return MapType(arguments[1])
        elif in_schema:
            module.report(codes.RESULT_IN_SCHEMA_POSITION, node)
        else:
            return ResultType(*arguments)
    elif name == "void":
        module.report(codes.VOID_IN_NON_RETURN_POSITION, node)
    elif node.arguments is not None:
        found = module.report(codes.UNRESOLVED_NAMED_TYPE, node.name, kind="generic type", name=name)
        found.hint = "only `array`, `map` and `Result` take type arguments"
    elif name in RESERVED and name not in PRIMITIVES:
        module.report(codes.RESERVED_KEYWORD_AS_IDENTIFIER, node, name=name)
    elif name == AGENT.name and name not in module.names:
        if not in_schema:
            return AGENT
        module.report(codes.AGENT_AS_DATA, node, what="part of a schema")
    else:
        return PRIMITIVES.get(name) or find_type(node.name, module)
    return UNKNOWN


def resolve_fields(node: tree.ObjectType, schema: ObjectType, module: Module, in_schema: bool) -> None:
    report = module.report
    if not node.fields:
        report(codes.EMPTY_SCHEMA_BODY, node)
    taken: dict[str, Field] = {}  # by name and by wire name
    for declaration in node.fields:
        name = declaration.name.text
        type_ = resolve_type(declaration.type, module, in_schema)
        field = Field(name, type_, name, module.source.span(declaration.name), doc_of(declaration, module))
        if declaration.optional:
            field.type = union([type_, NULL])
            field.optional = field.null_if_absent = True
        module.referents[declaration.name] = field
        if schema.name:
            refuse_negative(declaration.type, codes.SCHEMA_TYPE_NOT_EXPRESSION, module)
        if name[0].isupper() and name not in RESERVED:
            found = report(codes.BINDING_CASE_MISMATCH, declaration.name, kind="field", name=name)
            found.hint = f'write `{name[0].lower()}{name[1:]} as "{name}"` in a named schema to keep it in JSON'
        if declaration.wire:
            field.wire = _wire_name(declaration.wire, field, schema, module)
        if clash := next((each for each in (name, field.wire) if each in taken), None):
            code = codes.WIRE_NAME_COLLISION if schema.name else codes.DUPLICATE_INLINE_FIELD_NAME
            report(code, declaration.wire or declaration.name, name=clash).see(taken[clash].span, "first used here")
        taken[name] = taken[field.wire] = schema.fields[name] = field


def refuse_negative(node: tree.TypeNode, code: Code, module: Module) -> None:
    for arm in node.arms if isinstance(node, tree.UnionType) else (node,):
        if isinstance(arm, tree.Literal) and module.source.text[arm.start] == "-":
            module.report(code, arm).reword("a negative number cannot be a type", "declare `integer` or `number`")


def _wire_name(wire: tree.Literal, field: Field, schema: ObjectType, module: Module) -> str:
    if not schema.name:
        module.report(codes.RENAMED_INLINE_FIELD_NAME, wire)
    elif wire.value == field.name:
        module.report(codes.REDUNDANT_WIRE_NAME, wire, name=field.name)
    elif not wire.value:
        module.report(codes.MALFORMED_SCHEMA_FIELD, wire).hint = "a wire name cannot be empty"
    return str(wire.value) or field.name


def doc_of(node: tree.Node, module: Module) -> str:
    comment = module.parsed.docs.get(node.start)
    return comment.text if comment else ""
