"""What a name means, and where else in the project that is named."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from theta_interp.check.model import Module, Referent, Tool, Unresolved, Variable
from theta_interp.check.types import AliasType, Field, ObjectType, UnionType, shapes, stated
from theta_interp.source import Span
from theta_interp.syntax import tree

from .project import Snapshot


class Occurrence(NamedTuple):
    module: Module
    name: tree.Name
    referent: Referent

    @property
    def span(self) -> Span:
        return self.module.source.span(self.name)

    @property
    def is_declaration(self) -> bool:
        declared = self.referent.span
        return declared is not None and declared.source is self.module.source and declared.start == self.name.start


def occurrence_at(module: Module, offset: int) -> Occurrence | None:
    """The name under the cursor, or just before it. In the pattern `{ title }`, that is the variable."""
    touching = [
        Occurrence(module, name, referent)
        for name, referent in module.referents.items()
        if name.start <= offset <= name.end and not isinstance(referent, Unresolved)
    ]
    return max(touching, key=lambda each: (each.name.start, isinstance(each.referent, Variable)), default=None)


def occurrences_in(module: Module, referents: set[Referent]) -> list[Occurrence]:
    # Two names share a place only if one is a field and the other a variable, or a YAML alias repeats one.
    found = {name.start: Occurrence(module, name, each) for name, each in module.referents.items() if each in referents}
    return [found[start] for start in sorted(found)]


def all_occurrences(origin: Occurrence, snapshot: Snapshot) -> list[Occurrence]:
    """`origin` must come from the same snapshot."""
    referent = origin.referent
    if isinstance(referent, Variable | Tool):
        return occurrences_in(origin.module, {referent})
    modules = dict.fromkeys(origin.module.reachable(invokes=True))
    spellings = [referent.name]
    for spelling in spellings:  # which grows, as a library may pass a name on under another
        modules.update(dict.fromkeys(snapshot.modules(mentioning=spelling)))
        aliases = {each.name.text for module in modules for each in occurrences_in(module, {referent})}
        spellings += aliases.difference(spellings)
    referents: set[Referent] = _fellow_fields(referent, list(modules)) if isinstance(referent, Field) else {referent}
    return [occurrence for module in modules for occurrence in occurrences_in(module, referents)]


def _fellow_fields(field: Field, modules: list[Module]) -> set[Referent]:
    """A field, and those of its name in the other schemas of a union: one `.kind` may read any of them."""
    groups = [group for module in modules for group in _fields_by_union(field.name, module)]
    fellows: set[Referent] = {field}
    while joining := [group for group in groups if not fellows.isdisjoint(group) and not group <= fellows]:
        fellows.update(*joining)
    return fellows


def _fields_by_union(name: str, module: Module) -> Iterator[set[Referent]]:
    aliases = [symbol for symbol in module.names.values() if isinstance(symbol, AliasType)]
    for union in (*aliases, *(each for each in module.types.values() if isinstance(stated(each), UnionType))):
        yield {shape.fields[name] for shape in shapes(union) if isinstance(shape, ObjectType) and name in shape.fields}
