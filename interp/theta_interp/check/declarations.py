"""Declares a file's schemas, enums and functions, so that its bodies and other files can use them in any order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import codes
from ..syntax import tree
from .annotations import doc_of, refuse_negative, resolve_fields, resolve_return_type, resolve_type
from .header import read_header
from .imports import declare_import
from .model import Function, Module, Symbol, Unresolved, Variable
from .naming import check_type_name, check_value_name
from .types import UNKNOWN, AliasType, EnumType, ObjectType, Variant
from .unions import break_alias_cycles, check_discriminator

if TYPE_CHECKING:
    from .workspace import Workspace


def declare(module: Module, workspace: Workspace) -> None:
    statements = module.parsed.body.statements
    symbols = [(node, _introduce(node, module)) for node in _declarations(module.parsed.body)]
    for statement in statements:
        if isinstance(statement, tree.Import):
            declare_import(statement, module, workspace)
    for statement in statements:
        for name in statement.declares if isinstance(statement, tree.Broken) else ():
            unresolved = module.names.setdefault(name.text, Unresolved(name.text, module.source.span(name)))
            module.exports.setdefault(name.text, unresolved)

    for node, symbol in symbols:
        _resolve(node, symbol, module)
    aliases = {s: node for node, s in symbols if isinstance(s, AliasType) and isinstance(node, tree.Schema)}
    break_alias_cycles(aliases, module)
    for alias, schema in aliases.items():
        check_discriminator(alias, schema, module)
    if not module.is_library:
        read_header(module, workspace.environment)


def _declarations(body: tree.Block) -> Iterator[tree.Function | tree.Schema | tree.Enum]:
    """Those at the top. Like pi-theta, we also take a schema or an enum in the body of a function, `if` or loop."""
    pending: list[tree.Node | None] = list(reversed(body.statements))
    yield from (node for node in body.statements if isinstance(node, tree.Function))
    while pending:
        match node := pending.pop():
            case tree.Schema() | tree.Enum():
                yield node
            case tree.Function() | tree.While() | tree.For():
                pending.append(node.body)
            case tree.If():
                pending += (node.otherwise, node.then)
            case tree.Block():
                pending += reversed(node.statements)


def _introduce(node: tree.Function | tree.Schema | tree.Enum, module: Module) -> Symbol:
    name, span, doc = node.name.text, module.source.span(node.name), doc_of(node, module)
    symbol: Symbol
    if isinstance(node, tree.Function):
        check_value_name(node.name, "function", module.report)
        symbol = Function(name, span, node, module, doc)
        module.functions.append(symbol)
    elif isinstance(node, tree.Enum):
        check_type_name(node.name, "enum", module.report)
        symbol = EnumType(name, span=span, doc=doc)
    else:
        check_type_name(node.name, "schema", module.report)
        symbol = (AliasType if node.alias else ObjectType)(name, span=span, doc=doc)
    if name in module.names:
        module.report(codes.DUPLICATE_DECLARATION, node.name, name=name).see(module.names[name].span, "also here")
    module.names[name] = module.exports[name] = module.referents[node.name] = symbol
    return symbol


def _resolve(node: tree.Function | tree.Schema | tree.Enum, symbol: Symbol, module: Module) -> None:
    match node, symbol:
        case tree.Function(), Function():
            symbol.parameters = [_parameter(binder, module) for binder in node.parameters]
            symbol.declared = resolve_return_type(node.returns, module) if node.returns else None
        case tree.Enum(), EnumType():
            _resolve_variants(node, symbol, module)
        case tree.Schema(type=tree.ObjectType() as body), ObjectType():
            if node.by:
                module.report(codes.BY_ON_OBJECT_SCHEMA, node.by)
            resolve_fields(body, symbol, module, in_schema=True)
        case tree.Schema(), AliasType():
            symbol.target = resolve_type(node.type, module, in_schema=True)
            refuse_negative(node.type, codes.MALFORMED_ALIAS_RHS, module)


def _parameter(binder: tree.Binder, module: Module) -> Variable:
    check_value_name(binder.name, "parameter", module.report)
    if binder.mutable:
        module.report(codes.MUT_ON_IMMUTABLE_CONTEXT, binder, kind="parameter", name=binder.name.text)
    type_ = resolve_type(binder.type, module) if binder.type else UNKNOWN
    parameter = Variable(binder.name.text, "parameter", type_, module.source.span(binder.name), binder.mutable)
    module.referents[binder.name] = parameter
    return parameter


def _resolve_variants(node: tree.Enum, enum: EnumType, module: Module) -> None:
    report = module.report
    if not node.variants:
        report(codes.EMPTY_ENUM_BODY, node.name)
    by_wire: dict[str, Variant] = {}
    for declaration in node.variants:
        name = wire = declaration.name.text
        check_type_name(declaration.name, "variant", report)
        if isinstance(declaration.value, tree.Literal) and isinstance(declaration.value.value, str):
            wire = declaration.value.value
        elif declaration.value:
            report(codes.NON_STRING_ENUM_VALUE, declaration.value)
        variant = Variant(name, wire, enum, module.source.span(declaration.name), doc_of(declaration, module))
        if name in enum.variants:
            report(codes.DUPLICATE_ENUM_VARIANT_NAME, declaration.name, name=name).see(enum.variants[name].span)
        elif wire in by_wire:
            found = report(codes.DUPLICATE_ENUM_VALUE, declaration, value=wire).see(by_wire[wire].span, "the other one")
            if wire in (name, by_wire[wire].name) and sum(_is_spelt(each, wire) for each in node.variants) < 2:
                found.severity = "warning"  # the rule is about values that are written out
        enum.variants[name] = by_wire[wire] = module.referents[declaration.name] = variant


def _is_spelt(variant: tree.Variant, wire: str) -> bool:
    return isinstance(variant.value, tree.Literal) and variant.value.value == wire
