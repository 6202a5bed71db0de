"""What completion offers, and the lists that code and frontmatter have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from lsprotocol import types as lsp

from theta_interp.check.builtins import Signature
from theta_interp.check.error_types import ERROR_TYPES
from theta_interp.check.model import Function, Module, Referent, Tool, Unresolved, Variable
from theta_interp.check.types import (
    PRIMITIVES,
    AliasType,
    ArrayType,
    EnumType,
    Field,
    LiteralType,
    NamedType,
    ObjectType,
    Type,
    Variant,
    describe,
    shapes,
    union,
)
from theta_interp.source import Source, Span

from ..descriptions import declaration, doc_of
from ..editor import Edit, Editor
from ..links import escaped
from ..unfinished import Cursor

Kind = lsp.CompletionItemKind
_KINDS: dict[type, Kind] = {
    Variable: Kind.Variable, Unresolved: Kind.Variable, Function: Kind.Function, Tool: Kind.Function,
    Signature: Kind.Function, ObjectType: Kind.Struct, AliasType: Kind.Struct, EnumType: Kind.Enum,
    Variant: Kind.EnumMember, Field: Kind.Field,
}  # fmt: skip


class Offer(NamedTuple):
    """One item of completion. Offers are listed best first."""

    label: str
    kind: Kind
    referent: Referent | None = None
    doc: str = ""
    text: str | None = None  # what is inserted, if that is more than the label
    start: int | None = None  # of what it replaces, where an editor would not take that for one word
    also: Edit | None = None


def named(name: str, referent: Referent, kind: Kind | None = None) -> Offer:
    return Offer(name, kind or _KINDS[type(referent)], referent)


def keywords(words: Iterable[str]) -> list[Offer]:
    return [Offer(word, Kind.Keyword) for word in words]


def types(module: Module) -> list[Offer]:
    own = [named(name, symbol) for name, symbol in module.names.items() if isinstance(symbol, NamedType)]
    errors = [named(name, symbol) for name, symbol in ERROR_TYPES.items() if name not in module.names]
    return [*keywords([*PRIMITIVES, "array", "map", "null", "Result", "Agent"]), *own, *errors]


def constants(cursor: Cursor, wanted: Type) -> list[Offer]:
    """The values of a union of strings, or of an enum."""
    options = shapes(wanted)
    words = [shape for shape in options if isinstance(shape, LiteralType) and isinstance(shape.value, str)]
    if cursor.in_string:
        return [Offer(escaped(str(word.value)), Kind.Value, start=cursor.start) for word in words]
    offers = [Offer(describe(word), Kind.Value) for word in words]
    for name, symbol in cursor.module.names.items():
        if isinstance(symbol, EnumType) and symbol in options:
            offers += (named(f"{name}.{key}", variant) for key, variant in symbol.variants.items())
    return offers


def fields_of(type_: Type) -> dict[str, Field]:
    """A type's fields. In a union, those that more of its schemas have come first."""
    schemas = [shape for shape in shapes(type_) if isinstance(shape, ObjectType)]
    fields = {name: field for schema in schemas for name, field in schema.fields.items()}
    return dict(sorted(fields.items(), key=lambda item: -sum(item[0] in schema.fields for schema in schemas)))


def element_of(type_: Type) -> Type:
    return union(shape.element for shape in shapes(type_) if isinstance(shape, ArrayType))


def as_item(editor: Editor, offer: Offer, rank: int, source: Source, offset: int) -> lsp.CompletionItem:
    kind = editor.kind("text_document.completion.completion_item_kind", offer.kind)
    item = lsp.CompletionItem(offer.label, kind=kind, sort_text=f"{rank:03}")
    if offer.referent:
        item.detail = declaration(offer.referent).partition(" {\n")[0]
    if doc := offer.doc or (offer.referent and doc_of(offer.referent)):
        item.documentation = editor.markup("completion.completion_item.documentation_format", doc)
    if offer.start is None:
        item.insert_text = offer.text
    else:
        item.text_edit = editor.text_edit(Edit(Span(source, offer.start, offset), offer.text or offer.label))
    if offer.also:
        item.additional_text_edits = [editor.text_edit(offer.also)]
    return item
