"""Cuts text into tokens. Comments go to a list of their own."""

from __future__ import annotations

import math
import re

from .. import codes
from ..diagnostics import Reporter
from .tokens import CLOSER_OF, EXPRESSION_ENDS, KEYWORDS, STATEMENT_KEYWORDS, Token
from .tree import Node

_TOKEN = re.compile(
    r"""[^\S\n]*(\n\s*)?(?:
      (?P<NAME>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<NUMBER>[0-9]+(?:\.(?![A-Za-z_.])[0-9]*)?(?:[eE][+-]?[0-9]+)?\w*)
    | (?P<STRING>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
    | (?P<COMMENT>//.*)
    | (?P<BLOCK_COMMENT>/\*(?s:.*?)(?:\*/|\Z))
    | (?P<HASH_COMMENT>(?<!\S)\#.*)
    | (?P<PATH>\.\.?/[^\s,\]}]+)
    | (?P<SYMBOL>(?<=\s)\?\?|===|!==|\.\.\.|\+\+|--|&&|\|\||=>|[-+*/%=!<>]=|\S)
    | (?P<END>\Z))""",
    re.VERBOSE,
)
_SYMBOLS = {
    "(": "LPAR", ")": "RPAR", "[": "LSQB", "]": "RSQB", "{": "LBRACE", "}": "RBRACE",
    ",": "_COMMA", ":": "_COLON", ".": "_DOT", "|": "_BAR", "=>": "_ARROW", "=": "_EQUAL",
    "?": "TRY", "@": "AT", "!": "NOT", "+": "PLUS", "-": "MINUS", "&&": "AND", "||": "OR",
    "??": "FALLBACK", "...": "SPREAD",
    **dict.fromkeys(("*", "/", "%"), "PRODUCT"),
    **dict.fromkeys(("==", "!="), "EQUALITY"),
    **dict.fromkeys(("<", "<=", ">", ">="), "ORDER"),
    **dict.fromkeys(("+=", "-=", "*=", "/=", "%="), "UPDATE"),
}  # fmt: skip
_CONSTANTS = {"true": True, "false": False, "null": None}
# Not `*+`: early releases of Python 3.11 lose their place when a look-ahead fails inside one.
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]+|\\(?s:.)|\$(?!\{))*")
_STRING_ESCAPE = re.compile(r"\\u\{([0-9A-Fa-f]{1,6})\}|\\.")
_TEMPLATE_ESCAPE = re.compile(r"\\.", re.DOTALL)
_COMMON_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\\\": "\\"}
_STRING_ESCAPES = _COMMON_ESCAPES | {'\\"': '"', "\\'": "'"}
_TEMPLATE_ESCAPES = _COMMON_ESCAPES | {"\\`": "`", "\\$": "$"}
_DECIMAL = re.compile(r"[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")
_TYPE_START = re.compile(r"""\s*(?:[A-Z{"']|(?:string|number|integer|boolean|array)\b|map<|json>)""")
_MAX_SAFE_INTEGER = 2**53 - 1


def unescape_template(written: str) -> str:
    """An unknown escape loses its backslash, as in pi-theta."""
    return _TEMPLATE_ESCAPE.sub(lambda escape: _TEMPLATE_ESCAPES.get(escape[0], escape[0][1]), written)


class Lexer:
    """Scans `text` from `position` on. `shift` is added to every offset, for text that is part of a larger file.

    A mistake is reported here and leaves either a plausible token or an INVALID one, on which the parser is silent.
    """

    def __init__(self, text: str, report: Reporter, position: int = 0, shift: int = 0) -> None:
        self.tokens: list[Token] = []
        self.comments: list[Token] = []
        self._text = text
        self._report = report
        self._position = position
        self._shift = shift
        self._holes: list[tuple[Token, int]] = []  # each open `${`: its template, and the brace depth outside it
        self._braces = 0
        self._angles = 0
        self._scan()

    def _scan(self) -> None:
        text, tokens, shift, newline = self._text, self.tokens, self._shift, True
        while True:
            found = _TOKEN.match(text, self._position)
            assert found and found.lastgroup
            kind, self._position = found.lastgroup, found.end()
            word, end = found[kind], self._position + shift
            newline = newline or found[1] is not None
            token = Token(kind, word, end - len(word), end, newline)
            if kind == "NAME":
                if word in KEYWORDS:
                    token.type, token.value = KEYWORDS[word], _CONSTANTS.get(word)
                    if token.type in STATEMENT_KEYWORDS and newline and not self._before_colon():
                        self._angles = 0
            elif kind == "SYMBOL":
                if self._symbol(token):
                    newline = False
                    continue
            elif kind == "NUMBER":
                self._number(token)
            elif kind == "STRING":
                self._string(token)
            elif kind == "COMMENT":
                self.comments.append(token)
                continue
            elif kind == "BLOCK_COMMENT":
                self._report(codes.BLOCK_COMMENT, token)
                newline = newline or "\n" in word
                continue
            elif kind == "HASH_COMMENT":
                mistake = self._report(codes.UNSUPPORTED_FEATURE, token, feature="`#` comments", advice="write `//`")
                mistake.fix("Change to `//`", token.start, token.start + 1, "//")
                continue
            elif kind == "END":
                break
            tokens.append(token)
            newline = False
        if self._holes:
            self._unterminated(self._holes[0][0])

    def _before_colon(self) -> bool:
        return self._text.startswith(":", self._position)

    def _symbol(self, token: Token) -> bool:
        """Gives a symbol its type. True means that it has been dealt with, and is not to be appended."""
        word = token.text
        token.type = _SYMBOLS.get(word, "UNKNOWN")
        if word == "{":
            self._braces += 1
        elif word == "}":
            if self._holes and self._braces == 0:
                token.type = "HOLE_END"
                self.tokens.append(token)
                self._resume_template()
                return True
            self._braces -= 1
        elif word == "<" and self._opens_type_arguments(token):
            token.type = "LANGLE"
            self._angles += 1
        elif word[0] == ">" and self._angles:
            self._position -= len(word) - 1  # `array<T>= …` ends in `>` and goes on with `=`
            token.type, token.text, token.end = "RANGLE", ">", token.start + 1
            self._angles -= 1
        elif word == "=":
            self._angles = 0
        elif word == "`":
            self._backtick(token)
            return True
        elif word in "\"'":
            self._open_string(token)
        elif word == "\\":
            self._report(codes.STRAY_BACKSLASH, token)
            token.type = "INVALID"
        return False

    def _opens_type_arguments(self, angle: Token) -> bool:
        if not self.tokens or (len(self.tokens) > 1 and self.tokens[-2].type == "_DOT"):
            return False
        before = self.tokens[-1]
        if before.text in ("@", "array", "Result", "invoke"):
            return True
        touching = before.type == "NAME" and before.end == angle.start
        # A variable of such a name may be compared.
        if touching and before.text in ("map", "from_json", "from_yaml", "from_toml", "from_csv", "from_xml"):
            start = _TYPE_START.match(self._text, self._position)
            return start is not None and not (before.text == "map" and start[0].endswith(("'", '"')))
        return touching and (before.text == "parse_json" or before.text[0].isupper())

    def _number(self, token: Token) -> None:
        token.value = 0.0
        if not _DECIMAL.fullmatch(token.text):
            advice = "write plain decimal digits, as in `42`, `0.5` or `1e6`"
            self._report(codes.UNSUPPORTED_FEATURE, token, feature=f"numbers like `{token.text[:40]}`", advice=advice)
        elif token.text.isdigit() and float(token.text) > _MAX_SAFE_INTEGER:
            self._report(codes.INTEGER_LITERAL_OUT_OF_RANGE, token)
        elif math.isinf(float(token.text)):
            self._report(codes.NUMBER_LITERAL_NOT_FINITE, token)
        else:
            token.value = float(token.text)

    def _string(self, token: Token) -> None:
        def resolve(escape: re.Match[str]) -> str:
            if escape[0] in _STRING_ESCAPES:
                return _STRING_ESCAPES[escape[0]]
            point = int(escape[1], 16) if escape[1] else None
            if point is not None and point <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
                return chr(point)
            code = codes.ILLEGAL_ESCAPE if point is None else codes.INVALID_UNICODE_ESCAPE
            self._report(code, Node(token.start + 1 + escape.start(), token.start + 1 + escape.end()), escape=escape[0])
            return escape[0]

        body = token.text[1:-1]
        token.value = _STRING_ESCAPE.sub(resolve, body) if "\\" in body else body

    def _open_string(self, token: Token) -> None:
        text, quote = self._text, token.text
        line_end = text.find("\n", self._position)
        self._position = len(text) if line_end < 0 else line_end
        token.type, token.end = "INVALID", self._position + self._shift
        self._report(codes.UNTERMINATED_STRING if line_end < 0 else codes.LITERAL_NEWLINE_IN_STRING, token)
        # A lone quote on the next line most likely ends this string, and is no second mistake.
        rest = re.compile(f"\n[^\n{quote}]*{quote}(?=[^\n{quote}]*(\n|$))").match(text, self._position)
        if rest and not re.search(r"[=(,:\[]\s*.$", rest[0]):
            self._position = rest.end()

    def _backtick(self, token: Token) -> None:
        self._angles = 0
        if self._holes and self.tokens[-1].type in EXPRESSION_ENDS and self.tokens[-2].type != "AT":
            # The backtick that ends the template, met while a `${` is still open.
            self.tokens.append(Token("UNCLOSED", "${", token.start, token.start))
            self._position -= 1
            self._resume_template()
            return
        token.type = "TEMPLATE"
        self.tokens.append(token)
        self._template_text(token)

    def _resume_template(self) -> None:
        template, self._braces = self._holes.pop()
        self._template_text(template)

    def _template_text(self, template: Token) -> None:
        """Scans a template up to its end or its next `${`."""
        found = _TEMPLATE_TEXT.match(self._text, self._position)
        assert found
        start, end = found.start() + self._shift, found.end() + self._shift
        stop = next((mark for mark in ("`", "${") if self._text.startswith(mark, found.end())), None)
        if stop is None:
            self._unterminated(template)
            return
        if found[0]:
            text = Token("TEXT", found[0], start, end)
            text.value = unescape_template(found[0])
            for escape in _TEMPLATE_ESCAPE.finditer(found[0]):
                if escape[0] not in _TEMPLATE_ESCAPES:
                    place = Node(start + escape.start(), start + escape.end())
                    self._report(codes.ILLEGAL_TEMPLATE_ESCAPE, place, escape=escape[0].rstrip())
            self.tokens.append(text)
        self.tokens.append(Token(CLOSER_OF["TEMPLATE"] if stop == "`" else "HOLE", stop, end, end + len(stop)))
        self._position = found.end() + len(stop)
        if stop == "${":
            self._holes.append((template, self._braces))
            self._braces = 0

    def _unterminated(self, template: Token) -> None:
        outermost = self._holes[0][0] if self._holes else template
        self._report(codes.UNTERMINATED_TEMPLATE, outermost)
        del self.tokens[self.tokens.index(outermost) + 1 :]
        outermost.type = "INVALID"
        self._holes.clear()
        self._position = len(self._text)
