"""What completion offers, and the lists that code and frontmatter have in common."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from lsprotocol import types as lsp

from theta_interp.check.builtins import Signature
from theta_interp.check.error_types import ERROR_TYPES
from theta_interp.check.model import Function, Module, Referent, Tool, Unresolved, Variable
from theta_interp.check.types import PRIMITIVES, AliasType, EnumType, Field, NamedType, ObjectType, Variant
from theta_interp.source import Source, Span

from ..descriptions import declaration, doc_of, markdown
from ..editor import Edit, Editor

Kind = lsp.CompletionItemKind
_KINDS: dict[type, Kind] = {
    Variable: Kind.Variable, Unresolved: Kind.Variable, Function: Kind.Function, Tool: Kind.Function,
    Signature: Kind.Function, ObjectType: Kind.Struct, AliasType: Kind.Struct, EnumType: Kind.Enum,
    Variant: Kind.EnumMember, Field: Kind.Field,
}  # fmt: skip


class Offer(NamedTuple):
    """Offers are listed best first."""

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
    return [*keywords([*PRIMITIVES, "array", "null", "Result"]), *own, *errors]


def paths(module: Module, typed: str, offset: int, suffixes: tuple[str, ...]) -> list[Offer]:
    """The files and folders that could follow the start of a path."""
    folder, slash, name = typed.rpartition("/")
    prefix = "" if slash else "./"
    files, folders = [], []
    with suppress(OSError, ValueError), os.scandir(module.path.parent / (folder + slash)) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.is_dir() and entry.name != "node_modules" and (entry.name == ".pi" or entry.name[0] != "."):
                folders.append(Offer(f"{prefix}{entry.name}/", Kind.Folder, start=offset - len(name)))
            elif entry.name.endswith(suffixes) and os.path.realpath(entry) != str(module.path):
                files.append(Offer(prefix + entry.name, Kind.File, start=offset - len(name)))
    return files + folders


def as_item(editor: Editor, offer: Offer, rank: int, source: Source, offset: int) -> lsp.CompletionItem:
    item = lsp.CompletionItem(offer.label, kind=offer.kind, sort_text=f"{rank:03}")
    if offer.referent:
        item.detail = declaration(offer.referent).partition(" {\n")[0]
    if doc := offer.doc or (offer.referent and doc_of(offer.referent)):
        item.documentation = markdown(doc)
    if offer.start is None:
        item.insert_text = offer.text
    else:
        item.text_edit = editor.text_edit(Edit(Span(source, offer.start, offset), offer.text or offer.label))
    if offer.also:
        item.additional_text_edits = [editor.text_edit(offer.also)]
    return item
