"""Tokens, and the sets of them that more than one stage needs. The types are the terminals of grammar.lark."""

from __future__ import annotations

import re

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

# Words that shape the grammar. The other reserved words are scanned as names and judged by the checker.
KEYWORDS = {
    word: word.upper()
    for word in (
        *("let", "mut", "fn", "if", "else", "for", "in", "while", "return", "match"),
        *("schema", "enum", "import", "export", "as"),
    )
} | {"break": "JUMP", "continue": "JUMP", "true": "CONSTANT", "false": "CONSTANT", "null": "CONSTANT"}

RESERVED = frozenset(KEYWORDS) | {
    *("from", "by", "invoke", "Ok", "Err", "Result"),
    *("string", "number", "integer", "boolean", "array", "void"),
}

CLOSER_OF = {
    "LPAR": "RPAR",
    "LAMBDA": "RPAR",
    "LSQB": "RSQB",
    "LBRACE": "RBRACE",
    "OBJECT": "RBRACE",
    "LANGLE": "RANGLE",
    "TEMPLATE": "TEMPLATE_END",
    "HOLE": "HOLE_END",
}
CLOSERS = frozenset(CLOSER_OF.values()) | {"UNCLOSED"}

STATEMENT_KEYWORDS = frozenset(
    {"LET", "IF", "WHILE", "FOR", "JUMP", "RETURN", "FN", "SUBAGENT", "SCHEMA", "ENUM", "IMPORT", "EXPORT"}
)
EXPRESSION_STARTS = frozenset(
    {"NAME", "NUMBER", "STRING", "CONSTANT", "TEMPLATE", "LPAR", "LSQB", "LBRACE", "OBJECT"}
    | {"AT", "AGENT", "MATCH", "PAR", "IF_VALUE", "NOT", "MINUS"}
)
EXPRESSION_ENDS = frozenset({"NAME", "NUMBER", "STRING", "CONSTANT", "RPAR", "RSQB", "RBRACE", "TEMPLATE_END", "TRY"})


class Token:
    """`value` is a literal's meaning. `newline` says that the token is the first on its line."""

    __slots__ = ("end", "newline", "start", "text", "type", "value")

    def __init__(self, type: str, text: str, start: int, end: int, newline: bool = False) -> None:
        self.type = type
        self.text = text
        self.start = start
        self.end = end
        self.newline = newline
        self.value: str | float | bool | None = None
