"""The outline of a file, and the search for a declaration in the whole project. Both need only the syntax."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from lsprotocol import types as lsp

from theta_interp.syntax import tree
from theta_interp.syntax.parsed import ParsedFile

from .editor import Editor
from .spelling import has_in_order

Kind = lsp.SymbolKind
_MOST = 500


class _Symbol(NamedTuple):
    name: str
    kind: Kind
    whole: tree.Node
    head: tree.Node
    children: Sequence[_Symbol] = ()


def document_symbols(editor: Editor, parsed: ParsedFile) -> list[lsp.DocumentSymbol] | list[lsp.SymbolInformation]:
    kinds = "text_document.document_symbol.symbol_kind"

    def nested(symbol: _Symbol) -> lsp.DocumentSymbol:
        whole, head = (editor.range(parsed.source.span(node)) for node in (symbol.whole, symbol.head))
        children = [nested(child) for child in symbol.children]
        return lsp.DocumentSymbol(symbol.name, editor.kind(kinds, symbol.kind), whole, head, children=children or None)

    def flat(symbol: _Symbol, container: str | None) -> lsp.SymbolInformation:
        location = editor.location(parsed.source.span(symbol.whole))
        return lsp.SymbolInformation(location, symbol.name, editor.kind(kinds, symbol.kind), container_name=container)

    if editor.supports("text_document.document_symbol.hierarchical_document_symbol_support"):
        return [nested(symbol) for symbol in _symbols(parsed)]
    return [
        flat(symbol, None if symbol is outer else outer.name)
        for outer in _symbols(parsed)
        for symbol in (outer, *outer.children)
    ]


def workspace_symbols(editor: Editor, query: str) -> list[lsp.SymbolInformation]:
    """Functions, types, fields and variants whose names hold the letters of the query in order."""
    found = []
    for path in editor.project.files():
        with suppress(OSError):
            parsed = editor.project.parsed(path)
            for outer in (symbol for symbol in _symbols(parsed) if symbol.kind != Kind.Variable):
                for symbol in (outer, *outer.children):
                    if has_in_order(symbol.name, query):
                        found.append((symbol, parsed.source.span(symbol.head), None if symbol is outer else outer.name))
    kinds = "workspace.symbol.symbol_kind"
    found.sort(key=lambda each: (query.lower() not in each[0].name.lower(), each[2] is not None))
    return [
        lsp.SymbolInformation(
            editor.location(span), symbol.name, editor.kind(kinds, symbol.kind), container_name=container
        )
        for symbol, span, container in found[:_MOST]
    ]


def _symbols(parsed: ParsedFile) -> Iterator[_Symbol]:
    for setting in parsed.frontmatter.entries if parsed.frontmatter else ():
        if setting.key.text == "params" and isinstance(setting.value, tree.Mapping):
            params = (entry for entry in setting.value.entries if entry.key.text.strip())
            yield from (_Symbol(param.key.text, Kind.Variable, param, param.key) for param in params)
    for node in parsed.body.statements:
        match node:
            case tree.Function():
                yield _named(node, node.name, Kind.Function)
            case tree.Enum():
                yield _named(node, node.name, Kind.Enum, [_named(v, v.name, Kind.EnumMember) for v in node.variants])
            case tree.Schema():
                fields = node.type.fields if isinstance(node.type, tree.ObjectType) else []
                yield _named(node, node.name, Kind.Struct, [_named(f, f.name, Kind.Field) for f in fields])
            case tree.Let(binder=binder) if binder.name.text != "_":
                yield _named(node, binder.name, Kind.Variable)


def _named(whole: tree.Node, name: tree.Name, kind: Kind, children: Sequence[_Symbol] = ()) -> _Symbol:
    return _Symbol(name.text, kind, whole, name, children)
