"""Completion in the patterns of a `match`."""

from __future__ import annotations

from theta_interp.check.matching import patterns_for
from theta_interp.check.model import Module
from theta_interp.check.types import UNKNOWN, EnumType, Field, NamedType, ObjectType, ResultType, Type, shapes, union
from theta_interp.syntax import tree

from ..unfinished import Cursor
from .offers import Kind, Offer, constants, element_of, fields_of, named


def patterns(cursor: Cursor, subject: Type) -> list[Offer]:
    if cursor.in_string:
        return constants(cursor, subject)
    options = shapes(subject)
    covering = patterns_for(subject) or (["Ok(_)", "Err(_)"] if UNKNOWN in options else [])
    if not covering:
        return [named(shape.name, shape) for shape in options if isinstance(shape, ObjectType) and shape.name][:1]
    taken = _taken(cursor)
    return [Offer(pattern, Kind.Value) for pattern in covering if pattern not in taken]


def variants(cursor: Cursor, pattern: tree.VariantPattern) -> list[Offer]:
    enum = cursor.module.referents.get(pattern.enum)
    if not isinstance(enum, EnumType):
        return []
    taken = _taken(cursor)
    return [named(name, each) for name, each in enum.variants.items() if f"{pattern.enum.text}.{name}" not in taken]


def _taken(cursor: Cursor) -> set[str]:
    """The patterns above that have no guard, where the cursor is in an arm's own pattern and not in a part of it."""
    holders = [node for node in cursor.nodes[:-2] if not isinstance(node, tree.OrPattern)]
    match holders[-2:]:
        case [tree.Match(arms=arms), tree.Arm()]:
            unguarded = [arm.pattern for arm in arms if not arm.guard]
            choices = [choice for pattern in unguarded for choice in _choices(pattern)]
            return {cursor.module.source.span(choice).text for choice in choices if choice not in cursor.nodes}
    return set()


def _choices(pattern: tree.Pattern) -> list[tree.Pattern]:
    return pattern.choices if isinstance(pattern, tree.OrPattern) else [pattern]


def pattern_keys(module: Module, nodes: list[tree.Node]) -> list[Offer]:
    """The fields that the pattern at the end of `nodes` does not name yet."""
    taken = {field.name.text for field in tree.children(nodes[-1]) if isinstance(field, tree.FieldPattern)}
    return [named(name, field) for name, field in fields_of(_subject_of(module, nodes)).items() if name not in taken]


def _subject_of(module: Module, nodes: list[tree.Node]) -> Type:
    """The type that the pattern at the end of `nodes` is matched against."""
    match nodes[-2:]:
        case [_, tree.ObjectPattern(head=tree.Name() as head)]:
            return schema if isinstance(schema := module.referents.get(head), NamedType) else UNKNOWN
        case [tree.Arm(), _] if isinstance(match := nodes[-3], tree.Match):
            return module.types.get(match.subject, UNKNOWN)
        case [tree.OrPattern(), _]:
            return _subject_of(module, nodes[:-1])
        case [tree.ResultPattern(head=head), _]:
            results = [shape for shape in shapes(_subject_of(module, nodes[:-1])) if isinstance(shape, ResultType)]
            return union(result.error if head.text == "Err" else result.ok for result in results)
        case [tree.FieldPattern(name=name), _]:
            return field.type if isinstance(field := module.referents.get(name), Field) else UNKNOWN
        case [tree.ArrayPattern(), _]:
            return element_of(_subject_of(module, nodes[:-1]))
    return UNKNOWN
