"""Colours. Every token gets one, not only names, as Neovim has no grammar for Theta."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol import types as lsp

from theta_interp.check.builtins import Signature
from theta_interp.check.model import Function, Module, Tool, Variable
from theta_interp.check.types import PRIMITIVES, AliasType, EnumType, Field, ObjectType, Variant
from theta_interp.syntax import tree
from theta_interp.syntax.tokens import KEYWORDS, Token

from .editor import Editor
from .occurrences import Occurrence, written_names

_TYPES = [
    "keyword", "string", "number", "comment", "operator", "type", "struct", "enum", "enumMember",
    "function", "method", "property", "parameter", "variable",
]  # fmt: skip
LEGEND = lsp.SemanticTokensLegend(_TYPES, ["declaration", "readonly", "defaultLibrary", "documentation"])
_DECLARATION, _READONLY, _BUILT_IN, _DOCUMENTATION = 1, 2, 4, 8

_BY_TOKEN = {
    **dict.fromkeys((*KEYWORDS.values(), "PAR", "SUBAGENT", "_MAX", "_WITH", "_FN_WITH", "_FROM", "_BY"), "keyword"),
    **dict.fromkeys(("DEFER", "IF_VALUE", "_GUARD", "AT", "HOLE", "HOLE_END"), "keyword"),
    **dict.fromkeys(("AGENT", "ASK", "_KEY", "_AFTER"), "keyword"),
    **dict.fromkeys(("STRING", "PATH", "TEMPLATE", "TEXT", "TEMPLATE_END"), "string"),
    **dict.fromkeys(("NOT", "PLUS", "MINUS", "PRODUCT", "ORDER", "EQUALITY", "AND", "OR"), "operator"),
    **dict.fromkeys(("_EQUAL", "UPDATE", "_ARROW", "_BAR", "_THEN", "TRY", "FALLBACK", "SPREAD"), "operator"),
    "NUMBER": "number",
    "SETTING": "property",
}
_BY_WORD = {
    **dict.fromkeys((*PRIMITIVES, "array", "map", "Result", "Agent", "void"), "type"),
    **dict.fromkeys(("Ok", "Err"), "enumMember"),
    "invoke": "keyword",
}
_BY_REFERENT: dict[type, str] = {
    Function: "function", Tool: "function", ObjectType: "struct", AliasType: "type", EnumType: "enum",
    Variant: "enumMember", Field: "property",
}  # fmt: skip


class _Colour(NamedTuple):
    start: int
    end: int
    type: str
    modifiers: int = 0


def semantic_tokens(editor: Editor, module: Module, start: int, end: int) -> lsp.SemanticTokens:
    """The colours of the tokens that touch a stretch of the file."""
    source, text = module.source, module.source.text
    data: list[int] = []
    line = last_line = last_column = 0
    done, column = 0, editor.margin(source, 0)  # how far the text has been measured, and the column there
    for colour in sorted(_colours(module, start, end), key=lambda colour: colour.start):
        position = colour.start
        if position < done:
            continue
        for piece in text[position : colour.end].split("\n"):  # few editors take a token of several lines
            if breaks := text.count("\n", done, position):
                line += breaks
                done, column = source.line_starts[line], 0
            column += editor.width(text[done:position])
            width = editor.width(piece)
            if width:
                shift = column - last_column if line == last_line else column
                data += (line - last_line, shift, width, _TYPES.index(colour.type), colour.modifiers)
                last_line, last_column = line, column
            done, column = position + len(piece), column + width
            position = done + 1
    return lsp.SemanticTokens(data)


def _colours(module: Module, start: int, end: int) -> Iterator[_Colour]:
    """The coloured places in a stretch. Of two that start together, the first wins."""
    parsed = module.parsed
    names = [each for each in written_names(module) if start <= each.name.end and each.name.start <= end]
    names.sort(key=lambda each: not isinstance(each.referent, Variable))  # `{ title }` shows its variable
    yield from map(_of_name, names)
    for token in _between(parsed.tokens, start, end):
        if type_ := _of_token(token, module.source.text):
            yield _Colour(token.start, token.end, type_)
    for comment in _between(parsed.comments, start, end):
        yield _Colour(comment.start, comment.end, "comment", _DOCUMENTATION if comment.text.startswith("///") else 0)
    if parsed.frontmatter and start < parsed.body_start:
        yield from _of_frontmatter(parsed.frontmatter, module)


def _between(tokens: list[Token], start: int, end: int) -> list[Token]:
    first, last = (bisect_left(tokens, offset, key=lambda token: token.start) for offset in (start, end))
    return tokens[max(first - 1, 0) : last]


def _of_token(token: Token, text: str) -> str | None:
    if token.type != "NAME":
        return _BY_TOKEN.get(token.type)
    is_member = text[token.start - 1 : token.start] == "."  # of a value whose type is not known
    return None if is_member else _BY_WORD.get(token.text)


def _of_name(occurrence: Occurrence) -> _Colour:
    module, name, referent = occurrence
    modifiers = 0
    if occurrence.declaration is None:
        modifiers = _BUILT_IN
    elif occurrence.is_declaration:
        modifiers = _DECLARATION
    if isinstance(referent, Variable):
        type_ = "parameter" if referent.kind in ("parameter", "`params:` field") else "variable"
        if not referent.mutable:
            modifiers |= _READONLY
    elif isinstance(referent, Signature):
        is_method = module.source.text[name.start - 1] == "."
        type_ = "property" if referent.parameters is None else "method" if is_method else "function"
    else:
        type_ = _BY_REFERENT.get(type(referent), "variable")
    return _Colour(name.start, name.end, type_, modifiers)


def _of_frontmatter(frontmatter: tree.Mapping, module: Module) -> Iterator[_Colour]:
    text = module.source.text
    for fence in (text.index("---"), text.rindex("---", 0, module.parsed.body_start)):
        yield _Colour(fence, fence + 3, "comment")
    for setting in frontmatter.entries:
        nodes = list(tree.walk(setting))
        yield from (_Colour(node.key.start, node.key.end, "property") for node in nodes if isinstance(node, tree.Entry))
        for scalar in (node for node in nodes if isinstance(node, tree.Scalar)):
            if setting.key.text == "params":
                words = re.compile(r"\w+").finditer(text, scalar.start, scalar.end)
                yield from (_Colour(*word.span(), "type") for word in words if _BY_WORD.get(word[0]) == "type")
            elif setting.key.text not in ("tools", "system"):  # these hold names
                yield _Colour(scalar.start, scalar.end, "number" if isinstance(scalar.value, float) else "string")
