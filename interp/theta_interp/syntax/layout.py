"""Settles what LALR(1) cannot: contextual keywords, which `{` starts an object, which `?` is a ternary, and which
line ends count."""

from __future__ import annotations

from .tokens import (
    CLOSER_OF,
    CLOSERS,
    EXPRESSION_ENDS,
    EXPRESSION_STARTS,
    KEYWORDS,
    STATEMENT_KEYWORDS,
    Token,
)

_OPERATORS = {"PLUS", "MINUS", "PRODUCT", "ORDER", "EQUALITY", "AND", "OR", "FALLBACK", "_THEN", "_COLON", "_BAR"}
_CONTINUES_AFTER = _OPERATORS | {"_EQUAL", "UPDATE", "_ARROW", "_DOT"}
_NEVER_ENDS_A_LINE = {"LBRACE", "OBJECT", "_COMMA", "ELSE", "PAR", "SUBAGENT", "_ARROW", "AT", "IN", "NOT", "MATCH"}
_NEVER_ENDS_A_LINE |= {"ASK"}
_CONTINUES_BEFORE = _OPERATORS | {"RBRACE", "ELSE", "_COMMA", "_FN_WITH", "_DOT", "_GUARD"}
_CONTINUES_BEFORE |= {"_EQUAL", "UPDATE", "_ARROW", "IN", "AS", "TRY"}
_ENDS_TERNARIES = STATEMENT_KEYWORDS - {"FOR"} | {"_COMMA", "_EQUAL", "UPDATE", "_ARROW"}
_LOOP_OPTIONS = {"max": "_MAX", "key": "_KEY", "after": "_AFTER"}
_AGENT_SETTINGS = {"tools", "context", "tool_loop", "respond_repair"}
_CONTEXTUAL = {"par", "race", "subagent", "agent", "with", "from", "by", "defer", *_LOOP_OPTIONS, *_AGENT_SETTINGS}
_BEFORE_A_VALUE = _CONTINUES_AFTER | {
    "LPAR",
    "LSQB",
    "_COMMA",
    "HOLE",
    "IN",
    "NOT",
    "SPREAD",
    "MATCH",
    *_LOOP_OPTIONS.values(),
}
_PLAIN_STARTS = {"NAME", "NUMBER", "STRING", "CONSTANT", "TEMPLATE"}  # they cannot carry on the line above
_EDGE = Token("EDGE", "", 0, 0)


class _Level:
    """The inside of one pair of brackets."""

    __slots__ = ("headers", "holds_arms", "in_fn_header", "is_agent", "opener", "questions")

    def __init__(self, opener: Token, holds_arms: bool = False) -> None:
        self.opener = opener
        self.holds_arms = holds_arms
        self.questions: list[Token] = []  # each `?` that a later `:` would make a ternary
        self.in_fn_header = self.is_agent = False
        self.headers: list[str] = []  # each `if`, `while`, `for`, `par` or `match` that still awaits its `{`


def lay_out(tokens: list[Token]) -> list[Token]:
    """Retypes balanced tokens by their context, and puts _NL where a line ends a statement or a list item."""
    may_break, may_part = _retype(tokens)
    result = tokens[:1]
    for at, token in enumerate(tokens[1:], 1):
        before = tokens[at - 1]
        # Only now is a `?` known not to be a ternary's. After a block's `}`, a query starts a statement.
        if token.type == "AT" and _touches(before, token) and before.type in EXPRESSION_ENDS and before.text != "}":
            token.type = "ASK"
        if token.newline and token in may_break and _ends_line(before.type, _starter(tokens, at)):
            result.append(Token("_NL", "", before.end, before.end))
        elif token in may_part and before.type in EXPRESSION_ENDS and token.type in _PLAIN_STARTS:
            result.append(Token("_COMMA", "", before.end, before.end))
        result.append(token)
    return result


def _touches(before: Token, after: Token) -> bool:
    return before.end == after.start


def _starter(tokens: list[Token], at: int) -> str:
    """The type of a line's first token. The sign of a pattern, as in `-1 => …`, is no operator."""
    kind = tokens[at].type
    ahead = [token.type for token in tokens[at + 1 : at + 3]]
    is_sign = kind == "MINUS" and ahead in (["NUMBER", "_ARROW"], ["NUMBER", "_BAR"], ["NUMBER", "_GUARD"])
    return "NUMBER" if is_sign else kind


def _ends_line(before: str, after: str) -> bool:
    if before in _NEVER_ENDS_A_LINE or after in _CONTINUES_BEFORE:
        return False
    # After a dangling operator, a keyword still starts a new statement: only the line above is broken.
    return before not in _CONTINUES_AFTER or after in STATEMENT_KEYWORDS


def _retype(tokens: list[Token]) -> tuple[set[Token], set[Token]]:
    """Returns the first tokens of the lines that may start a statement or a field, and of those that may start an
    element or an argument."""
    padded = [_EDGE, _EDGE, *tokens, _EDGE, _EDGE, _EDGE]
    level = _Level(Token("LBRACE", "", 0, 0))
    outer: list[_Level] = []
    may_break, may_part = set(), set()
    for at, token in enumerate(tokens, 2):
        if token.newline and level.opener.type in ("LPAR", "LSQB"):
            may_part.add(token)
        elif token.newline and level.opener.type in ("LBRACE", "OBJECT") and not _carries_on(padded, at, level, outer):
            may_break.add(token)
        if token.type == "NAME":
            if token.text in _CONTEXTUAL and padded[at - 1].type != "_DOT":
                token.type = _contextual(padded, at, level)
            continue
        if token.text in KEYWORDS and token.type != "TEXT" and _names_a_field(padded, at, level):
            token.type = "NAME"
        elif token.type in CLOSER_OF:
            holds_arms = False
            if token.type == "LBRACE" and _starts_object(padded, at, level):
                token.type = "OBJECT"
            elif token.type == "LBRACE":
                level.in_fn_header = False
                holds_arms = bool(level.headers) and level.headers.pop() == "MATCH"
            outer.append(level)
            level = _Level(token, holds_arms)
            level.is_agent = padded[at - 1].type == "AGENT"
        elif token.type in CLOSERS:
            if level.is_agent and _touches(token, padded[at + 1]) and padded[at + 1].type == "AT":
                padded[at + 1].type = "ASK"
            opener, level = level.opener, outer.pop()
            if opener.type == level.opener.type == "LPAR" and padded[at + 1].type == "_ARROW":
                opener.type = "LAMBDA"
        elif token.type == "IF" and not _starts_statement(padded, at, level):
            before = padded[at - 1].type
            if level.holds_arms and before in EXPRESSION_ENDS:
                token.type = "_GUARD"
                continue
            token.type = "IF" if before == "ELSE" else "IF_VALUE"
            level.headers.append("IF")
        elif token.type == "ELSE" and padded[at + 1].type == "LBRACE":
            level.headers.append("ELSE")
        elif token.type == "TRY":
            if padded[at + 1].type in EXPRESSION_STARTS and not _starts_next_field(padded, at + 1, level):
                level.questions.append(token)
        elif token.type == "_COLON":
            if level.questions:
                level.questions.pop().type = "_THEN"
        elif token.type == "MATCH":
            level.headers.append("MATCH")
        elif token.type == "FOR":
            level.headers = [*level.headers, "PAR"] if padded[at - 1].type == "PAR" else ["FOR"]
        elif token.type in _ENDS_TERNARIES:
            level.questions.clear()
            level.in_fn_header = token.type == "FN"
            if token.type != "_COMMA":  # `for x, i in …`
                level.headers = [token.type] if token.type in ("IF", "WHILE") else []
    return may_break, may_part


def _carries_on(tokens: list[Token], at: int, level: _Level, outer: list[_Level]) -> bool:
    """Whether a line belongs to the header or the query above it. Only inside braces may a body's `{` start a line."""
    before, token = tokens[at - 1 : at + 1]
    if before.type in ("IF", "IF_VALUE", "WHILE") or (before.type == "RANGLE" and token.type == "TEMPLATE"):
        return token.type not in STATEMENT_KEYWORDS
    if token.text in _LOOP_OPTIONS:
        return level.headers[-1:] == ["PAR"]
    names_schema = before.type == "NAME" and before.text[0].isupper() and tokens[at - 2].type != "_DOT"
    return token.type == "LBRACE" and bool(outer) and (bool(level.headers) or names_schema)


def _starts_statement(tokens: list[Token], at: int, level: _Level) -> bool:
    before = tokens[at - 1].type
    is_returned = before == "RETURN" and not tokens[at].newline
    return not (level.holds_arms or is_returned or before == "ELSE" or before in _BEFORE_A_VALUE)


def _contextual(tokens: list[Token], at: int, level: _Level) -> str:
    before, token, after = tokens[at - 1 : at + 2]
    if token.text in ("par", "race") and after.type == "FOR" and not after.newline:
        return "PAR"
    if token.text in _LOOP_OPTIONS and level.headers[-1:] == ["PAR"] and before.type in EXPRESSION_ENDS:
        is_branch = before.type == "TRY" and not _touches(tokens[at - 2], before)  # of a ternary
        return "NAME" if is_branch and token.text != "max" else _LOOP_OPTIONS[token.text]
    if token.text == "agent" and after.type == "LBRACE" and not after.newline:
        is_declared = before.type in ("SCHEMA", "ENUM", "_BY") or level.in_fn_header
        return "NAME" if level.headers or is_declared else "AGENT"
    if token.text in _AGENT_SETTINGS and level.is_agent and after.type == "_COLON":
        return "SETTING" if before.type in ("OBJECT", "_COMMA") or token.newline else "NAME"
    if token.text == "subagent" and after.type == "FN" and not after.newline:
        return "SUBAGENT"
    if token.text == "defer" and after.type == "LBRACE" and not after.newline:
        is_first = token.newline or before.type in ("LBRACE", "RBRACE")
        return "DEFER" if is_first and not level.headers else "NAME"
    if token.text == "with" and after.type == "LBRACE":
        if level.in_fn_header:
            return "_FN_WITH"
        if before.type in ("RPAR", "TEMPLATE_END") and not token.newline:
            return "_WITH"
    if token.text == "from" and before.type == "RBRACE" and after.type == "STRING":
        token.newline = False
        return "_FROM"
    return "_BY" if token.text == "by" and tokens[at - 2].type == "SCHEMA" else "NAME"


def _is_field_name(tokens: list[Token], at: int) -> bool:
    name, after, wire = tokens[at : at + 3]
    is_word = name.type in ("NAME", "STRING") or name.text in KEYWORDS
    if after.type == "TRY":  # an optional field
        return is_word and (wire.type == "AS" or (wire.type == "_COLON" and after.end == wire.start))
    return is_word and (after.type == "_COLON" or (after.type == "AS" and wire.type == "STRING"))


def _starts_next_field(tokens: list[Token], at: int, level: _Level) -> bool:
    """In an object, `f()?` may end one line and `name:` start the next. A ternary's `:` has a space before it."""
    return (
        level.opener.type == "OBJECT"
        and tokens[at].newline
        and tokens[at].end == tokens[at + 1].start
        and (_is_field_name(tokens, at))
    )


def _names_a_field(tokens: list[Token], at: int, level: _Level) -> bool:
    before = tokens[at - 1].type
    if before == "_DOT":
        is_called = tokens[at + 1].type == "LPAR" and tokens[at + 1].start == tokens[at].end
        return not tokens[at].newline or (is_called and tokens[at].type == "MATCH")
    starts_item = before in ("OBJECT", "_COMMA", "LPAR") or (level.opener.type == "OBJECT" and tokens[at].newline)
    return starts_item and not level.questions and _is_field_name(tokens, at)


def _starts_object(tokens: list[Token], at: int, level: _Level) -> bool:
    before, (first, second) = tokens[at - 1], tokens[at + 1 : at + 3]
    if _is_field_name(tokens, at + 1) or before.type in ("_WITH", "_FN_WITH", "AGENT") or first.type == "SPREAD":
        return True
    if first.type == "NAME" and second.type == "_COMMA":  # `{ id, name }`, unless it only lists names
        return before.type not in ("IMPORT", "EXPORT") and tokens[at - 2].type != "ENUM"
    follows_schema = before.type == "NAME" and before.text[0].isupper() and tokens[at - 2].type not in ("_DOT", "ENUM")
    is_short = first.type == "RBRACE" or (first.type == "NAME" and (second.type == "RBRACE" or second.newline))
    return follows_schema and is_short and not (level.in_fn_header or level.headers)
