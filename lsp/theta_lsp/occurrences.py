"""What a name means, and where else in the project that is named."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from theta_interp.check.model import Module, Referent, Tool, Unresolved, Variable
from theta_interp.check.types import UNKNOWN, AliasType, Field, ObjectType, Type, UnionType, shapes, stated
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
    def declaration(self) -> Span | None:
        """The declaration's place. None for a built-in, and for a tool that a library takes from its user."""
        return None if _is_borrowed(self.referent, self.module) else self.referent.span

    @property
    def is_declaration(self) -> bool:
        declared = self.declaration
        return declared is not None and declared.source is self.module.source and declared.start == self.name.start


def _is_borrowed(referent: Referent, module: Module) -> bool:
    return module.is_library and isinstance(referent, Tool) and referent not in module.tools()


def written_names(module: Module) -> Iterator[Occurrence]:
    """A file's names, without those that the checker makes up, as for the lambda of `xs.map(f)`."""
    return (Occurrence(module, name, referent) for name, referent in module.referents.items() if name.start < name.end)


def occurrence_at(module: Module, offset: int) -> Occurrence | None:
    """The name under the cursor, or just before it. In the short form `{ title }`, that is the variable."""
    touching = [
        each
        for each in written_names(module)
        if each.name.start <= offset <= each.name.end and not isinstance(each.referent, Unresolved)
    ]
    return max(touching, key=lambda each: (each.name.start, isinstance(each.referent, Variable)), default=None)


def meanings_of(origin: Occurrence) -> set[Referent]:
    """What counts as the same thing in its file. Each call of a tool in a library has a referent of its own."""
    module, name, referent = origin
    if not _is_borrowed(referent, module):
        return {referent}
    return {each for each in module.referents.values() if each.name == name.text and _is_borrowed(each, module)}


def occurrences_in(module: Module, referents: set[Referent]) -> list[Occurrence]:
    # Two names share a place only if one is a field and the other a variable, or a YAML alias repeats one.
    found = {name.start: Occurrence(module, name, each) for name, each in module.referents.items() if each in referents}
    return [found[start] for start in sorted(found)]


def all_occurrences(origin: Occurrence, snapshot: Snapshot) -> list[Occurrence]:
    """Each mention in the project of what `origin` names. It must come from the same snapshot."""
    referent = origin.referent
    if isinstance(referent, Variable | Tool):
        return occurrences_in(origin.module, meanings_of(origin))
    modules = dict.fromkeys(origin.module.reachable(invokes=True))
    spellings = [referent.name]
    for spelling in spellings:  # which grows, as a library may pass a name on under another
        modules.update(dict.fromkeys(snapshot.modules(mentioning=spelling)))
        aliases = {each.name.text for module in modules for each in occurrences_in(module, {referent})}
        spellings += aliases.difference(spellings)
    referents: set[Referent] = _fellow_fields(referent, list(modules)) if isinstance(referent, Field) else {referent}
    return [occurrence for module in modules for occurrence in occurrences_in(module, referents)]


def _fellow_fields(field: Field, modules: list[Module]) -> set[Referent]:
    """A field, and those of its name that are tied to it: one `.kind` may read any in a union, and `...` copies."""
    groups: list[set[Referent]] = []
    for module in modules:
        for types in (*_unions(module), *_copies(module)):
            schemas = [shape for type_ in types for shape in shapes(type_) if isinstance(shape, ObjectType)]
            groups.append({schema.fields[field.name] for schema in schemas if field.name in schema.fields})
    fellows: set[Referent] = {field}
    while joining := [group for group in groups if not fellows.isdisjoint(group) and not group <= fellows]:
        fellows.update(*joining)
    return fellows


def _unions(module: Module) -> list[list[Type]]:
    aliases = [symbol for symbol in module.names.values() if isinstance(symbol, AliasType)]
    unions = [each for each in module.types.values() if isinstance(stated(each), UnionType)]
    return [[each] for each in (*aliases, *unions)]


def _copies(module: Module) -> Iterator[list[Type]]:
    """The type of each object with a `...`, and the types that it copies from."""
    for node, type_ in module.types.items():
        if isinstance(node, tree.Object) and node.spreads:
            yield [type_, *(module.types.get(spread.value, UNKNOWN) for spread in node.spreads)]
