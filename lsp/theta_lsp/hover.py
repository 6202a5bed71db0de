"""Hover: a name's declaration and docs, what a setting is for, and the JSON Schema of a typed query."""

from __future__ import annotations

import json

from lsprotocol import types as lsp

from theta_interp.check.builtins import Signature
from theta_interp.check.header import HEADER_KEYS
from theta_interp.check.model import Module, Referent
from theta_interp.check.settings import SUB_KEYS
from theta_interp.check.types import UNKNOWN, describe, parts_of
from theta_interp.schema.lowering import answer_schema
from theta_interp.source import Extent
from theta_interp.syntax import tree

from .descriptions import code_block, declaration, doc_of, theta_prototype
from .editor import Editor
from .generics import for_call
from .links import Link, link_at
from .nodes import nodes_at
from .occurrences import Occurrence, occurrence_at


def hover(editor: Editor, module: Module, offset: int) -> lsp.Hover | None:
    def showing(place: Extent, *paragraphs: str) -> lsp.Hover:
        contents = editor.markup("hover.content_format", *paragraphs)
        if isinstance(contents, str):  # a hover's bare string would be taken for Markdown
            contents = lsp.MarkupContent(lsp.MarkupKind.PlainText, contents)
        return lsp.Hover(contents, editor.range(module.source.span(place)))

    parsed = module.parsed
    nodes = nodes_at(parsed.frontmatter if parsed.frontmatter and offset < parsed.body_start else parsed.body, offset)
    query = _query_at(nodes)
    if (link := link_at(module, offset)) and link.module:
        return showing(link.span, *_about_file(link, link.module))
    if found := occurrence_at(module, offset):
        about_query = _about_query(query, module) if query and query.type in nodes else []
        referent = _as_called(found)
        return showing(found.name, code_block(declaration(referent)), doc_of(referent), *about_query)
    if query:
        return showing(query, *_about_query(query, module))
    if doc := _about_setting(nodes):
        return showing(nodes[-1], doc)
    node = nodes[-1] if nodes else None
    match node:
        case tree.Try() | tree.Binary(operator="??") if module.types.get(node, UNKNOWN) is not UNKNOWN:
            return showing(node, code_block(describe(module.types[node])))
    return None


def _as_called(found: Occurrence) -> Referent:
    """What a name means. A built-in gets the types of its call."""
    module, name, referent = found
    match nodes_at(module.parsed.body, name.start)[-2:]:
        case [tree.Call(callee=called) | tree.MethodCall(name=called) as call, _] if called is name:
            return for_call(referent, call, module) if isinstance(referent, Signature) else referent
    return referent


def _query_at(nodes: list[tree.Node]) -> tree.Query | None:
    """The query whose `@`, type or text is under the cursor."""
    outside = (node for node in reversed(nodes) if isinstance(node, tree.Expression))
    for node in outside:
        if isinstance(node, tree.Query):
            return node
        if not isinstance(node, tree.Name | tree.Literal):
            break
    return None


def _about_query(query: tree.Query, module: Module) -> list[str]:
    gives = code_block(describe(module.types.get(query, UNKNOWN)))
    asked = module.schemas.get(query)
    if asked is None:
        return [gives, "The model answers in plain text."]
    if UNKNOWN in parts_of(asked):
        return [gives, "There is no JSON Schema until the type's mistakes are mended."]
    schema = json.dumps(answer_schema(asked), indent=2, ensure_ascii=False)
    return [gives, "The model is given this JSON Schema:", code_block(schema, "json")]


def _about_file(link: Link, module: Module) -> list[str]:
    if module.is_library:
        return [code_block(f"export {{ {', '.join(module.exports)} }}")]
    prototype = theta_prototype(link.tool.name if link.tool else module.path.stem, module)
    return [code_block(str(prototype)), prototype.doc]


def _about_setting(nodes: list[tree.Node]) -> str | None:
    entries = [node for node in nodes if isinstance(node, tree.Entry)]
    if not entries or nodes[-1] is not entries[-1].key:
        return None
    keys = HEADER_KEYS if len(entries) == 1 else SUB_KEYS.get(entries[-2].key.text, {})
    return keys.get(entries[-1].key.text)
