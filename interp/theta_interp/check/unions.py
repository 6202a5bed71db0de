"""Checks aliases: that none is defined as itself, and that one field tells the schemas of a union apart."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from .. import codes
from ..diagnostics import listing
from ..syntax import tree
from .model import Module
from .types import STRING, UNKNOWN, AliasType, Field, LiteralType, ObjectType, UnionType, shape_of, shapes


def break_alias_cycles(aliases: dict[AliasType, tree.Schema], module: Module) -> None:
    """An alias in a cycle becomes unknown, so that its uses draw no more messages."""
    graph = {}
    for alias in aliases:
        members = alias.target.members if isinstance(alias.target, UnionType) else (alias.target,)
        graph[alias] = [member for member in members if isinstance(member, AliasType) and member in aliases]
    for _ in range(20):  # each round finds one cycle; more than this in one file can wait for the next check
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            cycle: list[AliasType] = error.args[1][::-1]
            path = " → ".join(alias.name for alias in cycle)
            module.report(codes.TYPE_ALIAS_CYCLE, aliases[cycle[0]].name, name=cycle[0].name, cycle=path)
            for alias in cycle:
                alias.target, graph[alias] = UNKNOWN, []


def check_discriminator(alias: AliasType, node: tree.Schema, module: Module) -> None:
    if alias.target is UNKNOWN:
        return
    if not isinstance(node.type, tree.UnionType):
        if node.by:
            module.report(codes.BY_ON_OBJECT_SCHEMA, node.by)
        return
    members = alias.target.members if isinstance(alias.target, UnionType) else ()
    variants = [member for member in members if isinstance(member, ObjectType) and member.name and member.fields]
    if len(variants) < 2 or len(variants) < len(members):
        return  # a mixed union needs no discriminator
    if node.by:
        _check_chosen(node.by, node, variants, module)
    else:
        _find_discriminator(node, variants, module)


def _literals(fields: list[Field]) -> list[LiteralType] | None:
    found = [shape for field in fields if isinstance(shape := shape_of(field.type), LiteralType)]
    return found if len(found) == len(fields) else None


def _check_chosen(by: tree.Name, node: tree.Schema, variants: list[ObjectType], module: Module) -> None:
    if lacking := next((variant for variant in variants if by.text not in variant.fields), None):
        found = module.report(codes.ABSENT_DISCRIMINATOR_FIELD, by, variant=lacking.name, field=by.text)
        found.see(lacking.span).suggest(by.text, lacking.fields)
        return
    fields = [variant.fields[by.text] for variant in variants]
    module.referents[by] = fields[0]
    literals = _literals(fields)
    if any(UNKNOWN in shapes(field.type) for field in fields):
        return
    if any(isinstance(field.type, ObjectType) and not field.type.name for field in fields):
        module.report(codes.NESTED_DISCRIMINATOR, by, field=by.text)
    elif literals is None:
        module.report(codes.NON_LITERAL_DISCRIMINATOR, by, field=by.text)
    elif any(literal.base is not STRING for literal in literals):
        module.report(codes.NON_STRING_DISCRIMINATOR, by, field=by.text)
    elif len(set(literals)) < len(literals):
        module.report(codes.DUPLICATE_DISCRIMINATOR_VALUE, by, name=node.name.text, field=by.text)


def _find_discriminator(node: tree.Schema, variants: list[ObjectType], module: Module) -> None:
    by_wire = [{field.wire: field for field in variant.fields.values()} for variant in variants]
    shared = {
        field.name: literals
        for wire, field in by_wire[0].items()
        if all(wire in fields for fields in by_wire) and (literals := _literals([fields[wire] for fields in by_wire]))
    }
    strings = [name for name, literals in shared.items() if all(literal.base is STRING for literal in literals)]
    distinct = [name for name in strings if len(set(shared[name])) == len(variants)]
    name = node.name.text
    if len(distinct) > 1:
        module.report(codes.AMBIGUOUS_DISCRIMINATOR, node.name, name=name, fields=listing(distinct))
    elif distinct:
        return
    elif strings:
        module.report(codes.DUPLICATE_DISCRIMINATOR_VALUE, node.name, name=name, field=strings[0])
    elif shared:
        module.report(codes.NON_STRING_DISCRIMINATOR, node.name, field=next(iter(shared)))
    else:
        module.report(codes.MISSING_DISCRIMINATOR, node.name, name=name)
