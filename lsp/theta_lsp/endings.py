"""Works out the least text that would end a statement which is cut off."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise

from theta_interp.check.builtins import READERS
from theta_interp.syntax.parsed import ParsedFile
from theta_interp.syntax.tokens import (
    CLOSER_OF,
    CLOSERS,
    EXPRESSION_ENDS,
    EXPRESSION_STARTS,
    STATEMENT_KEYWORDS,
    Token,
)

NO_TOKEN = Token("", "", 0, 0)

_ANYTHING = "___"  # a name that means nothing, and so says nothing of any type

# Debts: what a token makes due later on.
_BODY = " {}"
_ELSE = " else {}"  # without which a last `if` is no value, and is given no type
_BRANCHES = _BODY + _ELSE
_ARMS = " { }"
_TEMPLATE = "``"
_ARGUMENTS = "()"
_OTHERWISE = " : 0"
_LIBRARY = ' from ""'
_FIELD_VALUE = ": 0"
_ARROW_VALUE = f" => {_ANYTHING}"
_DEBTS = {
    **dict.fromkeys(("WHILE", "FOR", "FN"), _BODY),
    **dict.fromkeys(("IMPORT", "EXPORT"), _LIBRARY),
    "IF": _BRANCHES,
    "MATCH": _ARMS,
    "AT": _TEMPLATE,
}
_SETTLED_BY = {
    "_COLON": (_OTHERWISE, _FIELD_VALUE),
    "SPREAD": (_FIELD_VALUE,),
    "_ARROW": (_ARROW_VALUE,),
    "STRING": (_LIBRARY,),
    "_FROM": (_LIBRARY,),
}
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">", "${": "}", "`": "`"}
_BEFORE_FIELDS = ("LPAR", "LSQB", "LANGLE", "_COMMA", "_COLON", "_BAR")
_FROM_CLAUSE = re.compile(r"""[\w\s,]*\}\s*from\s*("[^"\n]*"|'[^'\n]*')""")


@dataclass(slots=True)
class _Level:
    """The inside of a bracket that is still open."""

    opener: Token = NO_TOKEN
    before: Token = NO_TOKEN  # what precedes the bracket
    item: str = ""  # what each item of it needs after its first part, such as an arm's `=> value`
    owed: list[str] = field(default_factory=list)  # the last is due first
    has_comma: bool = False
    after: str = ""  # what must follow the closing bracket

    def start_item(self) -> None:
        self.owed = [self.item] if self.item else []

    def settle(self, *debts: str) -> str:
        return self.owed.pop() if self.owed and self.owed[-1] in debts else ""


def ending_of(tokens: list[Token], parsed: ParsedFile, offset: int) -> str:
    """The text that ends a statement, given its tokens up to an offset."""
    text = parsed.source.text
    clause = _FROM_CLAUSE.match(text, offset)
    pieces = []
    for level in reversed(_open_levels(tokens, text)):
        for debt in reversed(level.owed):
            pieces.append(f" from {clause[1]}" if clause and debt == _LIBRARY else debt)
        if level.opener.type == "LPAR" and level.before.text == "reduce" and not level.has_comma:
            pieces.append(", " + _second_argument(level.opener, parsed))  # which gives the lambda its types
        pieces.append(_CLOSING.get(level.opener.text, "") + level.after)
    return "".join(pieces)


def ends_value(token: Token, text: str) -> bool:
    return token.type in EXPRESSION_ENDS and not _is_ternary(token, text)


def _is_ternary(token: Token, text: str) -> bool:
    return token.type == "TRY" and text[token.start - 1].isspace()


def _open_levels(tokens: list[Token], text: str) -> list[_Level]:
    """The statement, and then each bracket that is still open in it."""
    levels = [_Level()]
    for before, token in pairwise([NO_TOKEN, *tokens]):
        level = levels[-1]
        if _starts_item(token, before, level, text):
            level.start_item()
        if token.type in CLOSER_OF:
            levels.append(_open(token, before, level))
        elif token.type in CLOSERS:
            if len(levels) > 1:
                levels.pop()
        elif token.type == "_COMMA":
            if _is_group(level, text) and not level.has_comma:  # only a lambda's parameters look like that
                levels[-2].owed.append(_ARROW_VALUE)
            level.has_comma = True
        elif token.type in _SETTLED_BY:
            level.settle(*_SETTLED_BY[token.type])
        elif debt := _debt_of(token, before, level, text):
            level.owed.append(debt)
    return levels


def _starts_item(token: Token, before: Token, level: _Level, text: str) -> bool:
    """Whether a field, an arm or a statement starts. A line that starts with `.` or an operator only carries on."""
    if token.type == "_COMMA":
        return bool(level.item)
    if not token.newline:
        return False
    if token.type in STATEMENT_KEYWORDS:
        return token.type != "IF" or ends_value(before, text)
    can_start = token.type in EXPRESSION_STARTS or token.type in ("SPREAD", "INVALID")
    return bool(level.item) and can_start and ends_value(before, text)


def _is_group(level: _Level, text: str) -> bool:
    is_call = ends_value(level.before, text) or level.before.type in ("RANGLE", "MATCH")
    return level.opener.type == "LPAR" and not is_call


def _debt_of(token: Token, before: Token, level: _Level, text: str) -> str | None:
    if _is_ternary(token, text):
        return _OTHERWISE
    names_field = before.type == "_DOT" or level.owed == [_FIELD_VALUE] or text.startswith((":", "?:"), token.end)
    is_guard = token.type == "IF" and level.owed == [_ARROW_VALUE]
    return None if names_field or is_guard else _DEBTS.get(token.type)


def _open(bracket: Token, before: Token, outer: _Level) -> _Level:
    level = _Level(bracket, before)
    if bracket.type == "LANGLE" and before.text in ("invoke", *READERS):
        outer.owed.append(_ARGUMENTS)
    elif bracket.type in ("LPAR", "TEMPLATE"):
        outer.settle(_ARGUMENTS, _TEMPLATE)
    elif bracket.type == "LBRACE" and (before.text == "with" or before.type in _BEFORE_FIELDS):
        level.item = _FIELD_VALUE
    elif bracket.type == "LBRACE":
        settled = outer.settle(_BODY, _BRANCHES, _ARMS)
        is_pattern = outer.owed == [_ARROW_VALUE]
        follows_schema = before.type == "NAME" and before.text[0].isupper()
        if settled == _BRANCHES:
            level.after = _ELSE
        elif settled == _ARMS:
            level.item = _ARROW_VALUE
        elif not settled and (is_pattern or follows_schema or before.text == "agent"):
            level.item = _FIELD_VALUE
    level.start_item()
    return level


def _second_argument(opener: Token, parsed: ParsedFile) -> str:
    """The text of a call's second argument in the whole file, if it is written yet."""
    depth, start = 0, None
    for token in (each for each in parsed.tokens if each.start >= opener.start):
        if token.type in CLOSER_OF:
            depth += 1
        elif token.type in CLOSERS:
            depth -= 1
        elif token.type == "_COMMA" and depth == 1 and start is None:
            start = token.end
        if depth <= 0:
            written = parsed.source.text[start : token.start] if start and token.type == "RPAR" else ""
            return written if written.strip() else _ANYTHING
    return _ANYTHING
