"""Chooses the code and the words for a token that the grammar does not take."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field

from .. import codes
from ..diagnostics import Code, Diagnostic, Reporter
from .tokens import CLOSER_OF, CLOSERS, EXPRESSION_ENDS, EXPRESSION_STARTS, KEYWORDS, STATEMENT_KEYWORDS, Token

# What people bring from other languages: the feature's name, and what to write instead.
_BITWISE = ("bitwise operators", "`&&` and `||` join conditions")
_FOREIGN_SYMBOLS = {
    "===": ("`===`", "`==` already compares without conversion"),
    "!==": ("`!==`", "`!=` already compares without conversion"),
    "...": ("spread here", "`...` stands in `[…]` and `{ … }`; `.reduce((a, b) => max(a, b), 0)` takes a list"),
    "=>": ("functions as values", "declare a `fn` at the top; `x => …` only goes into `.map(…)` and its like"),
    ";": ("semicolons", "end the statement with a new line"),
    "#": ("`#` comments", "start a comment with `//`"),
    **dict.fromkeys("&|^~", _BITWISE),
}
_FOREIGN_WORDS = {
    **dict.fromkeys(("const", "var"), "write `let`, or `let mut` for a variable that changes"),
    **dict.fromkeys(("function", "def", "async"), "declare a function with `fn`"),
    **dict.fromkeys(("typeof", "instanceof"), "tell values apart with `match`"),
    **dict.fromkeys(("await", "yield"), "every call already waits for its result"),
    **dict.fromkeys(("try", "throw", "catch"), "failures are `Err` values; handle them with `match`, `??` or `?`"),
    "finally": "write `defer { … }` ahead of the work",
    **dict.fromkeys(("and", "or", "not"), "write `&&`, `||` or `!`"),
    "new": "build a value with `Schema { … }`",
    "delete": "values cannot be changed; build a new one",
    "void": "write `let _ = …` to drop a value",
    "elif": "write `else if`",
    "extends": "list every field in each schema",
    "case": "write the pattern alone, then `=>`",
    "of": "write `for x in xs`",
}
_REPLACEMENTS = {"const": "let", "var": "let mut", "function": "fn", "def": "fn", "elif": "else if", "of": "in"}
_REPLACEMENTS |= {"and": "&&", "or": "||", "===": "==", "!==": "!=", ";": "", "await": ""}
FOREIGN_DECLARATIONS = ("type", "interface", "class", "struct")
# The first of these that the grammar would take says best what is missing.
_EXPECTATIONS = {
    "AT": "a value", "_ARROW": "`=>`", "IN": "`in`", "TEMPLATE": "a template in backticks", "NAME": "a name",
}  # fmt: skip
_LAST_RESORTS = {"LBRACE": "`{`", "_COLON": "`:`", "LPAR": "`(`"}
TELLING_KINDS = {*_EXPECTATIONS, *_LAST_RESORTS, "RPAR", "_COMMA", "_NL"}  # all that this module asks of `expected`
_BARE_BODY_STARTS = {"NAME", "NUMBER", "STRING", "CONSTANT", "MATCH", "_EQUAL", "_ARROW"}
_CLOSING_TEXT = {"(": ")", "[": "]", "{": "}", "<": ">", "${": "}", "`": "`"}


@dataclass
class _Bracket:
    """A bracket that is open at the mistake, or the statement itself. `item` is what follows its last comma."""

    opener: Token | None
    before: Token | None
    item: list[Token] = field(default_factory=list)

    def has(self, kind: str) -> bool:
        return any(token.type == kind for token in self.item)


def explain_mistake(tokens: list[Token], first: int, at: int, expected: set[str], report: Reporter) -> None:
    """Reports the token at `at`, in the statement that starts at `first`."""
    mistake = _Mistake(tokens, first, at, expected, report)
    _ = mistake.misused_keyword() or mistake.in_declaration() or mistake.in_match() or mistake.anywhere()


def explain_type_mistake(tokens: list[Token], at: int, report: Reporter, otherwise: Code, **details: object) -> None:
    """Reports the token at `at`, in a type that stands alone."""
    mistake = _Mistake(tokens, 0, at, set(), report)
    _ = mistake.misused_keyword() or mistake.in_type(otherwise, 1, **details)


class _Mistake:
    def __init__(self, tokens: list[Token], first: int, at: int, expected: set[str], report: Reporter) -> None:
        self.report, self.expected = report, expected
        self.token = tokens[at]
        self.before = tokens[at - 1] if at > first else Token("", "", self.token.start, self.token.start)
        self.after = tokens[min(at + 1, len(tokens) - 1)]
        self.head = tokens[first + (tokens[first].type == "SUBAGENT")]
        self.so_far = tokens[first:at]
        self.at_line_end = self.token.type in ("_NL", "$END")
        self.place = self.before if self.at_line_end or not self.token.text else self.token
        self.brackets = [_Bracket(None, None)]
        for position, token in enumerate(self.so_far, first):
            if token.type in CLOSERS:
                self.brackets.pop()
            if token.type in ("_COMMA", "_NL") and len(self.brackets) > 1:
                self.brackets[-1].item.clear()
            else:
                self.brackets[-1].item.append(token)
            if token.type in CLOSER_OF:
                self.brackets.append(_Bracket(token, tokens[position - 1]))

    def say(self, code: Code, **details: object) -> Diagnostic:
        return self.report(code, self.place, **details)

    def misused_keyword(self) -> Diagnostic | None:
        token = self.token
        if token.type == "ENUM" and self.after.type == "LSQB":
            if any(bracket.opener and bracket.opener.type == "LANGLE" for bracket in self.brackets):
                return None
            return self.say(codes.INLINE_ENUM)
        follows_name = self.after.type in ("_EQUAL", "_COLON", "_COMMA", "IN", "RPAR", "RBRACE", "_ARROW", "LPAR")
        wants_name = "NAME" in self.expected and "AT" not in self.expected
        declares = self.before.type in ("FN", "SCHEMA", "ENUM", "AS")
        if token.text in KEYWORDS and wants_name and (follows_name or declares):
            return self.say(codes.RESERVED_KEYWORD_AS_IDENTIFIER, name=token.text)
        return None

    def in_declaration(self) -> Diagnostic | None:
        for bracket in self.brackets:
            if bracket.opener and bracket.opener.type == "LANGLE" and bracket.before and bracket.before.type == "AT":
                if self.before is bracket.opener and self.token.type == "RANGLE":
                    return self.say(codes.EMPTY_QUERY_ANNOTATION)
                return self.in_type(codes.QUERY_ANNOTATION_TYPE_NOT_EXPRESSION, 1)
        statement = self.brackets[0]
        match self.head.type:
            case "IMPORT" | "EXPORT":
                return self._in_import()
            case "SCHEMA":
                return self._in_schema()
            case "FN" if not statement.has("_FN_WITH"):
                return self._in_function()
            case "LET" if statement.has("_COLON") and not statement.has("_EQUAL"):
                return self.in_type(codes.ANNOTATION_TYPE_NOT_EXPRESSION, 1)
            case "LET" if self.at_line_end and self.before.type == "_EQUAL" and len(self.brackets) == 1:
                name = next(token for token in self.so_far if token.type == "NAME")
                return self.say(codes.LET_WITHOUT_INITIALISER, name=name.text)
            case "FOR" if self.before is self.head and self.token.type == "LPAR":
                advice = "write `for x in xs { … }`; `range(0, n)` gives the numbers to count through"
                return self.say(codes.UNSUPPORTED_FEATURE, feature="parentheses around a loop's head", advice=advice)
            case "JUMP" if self.head.text == "break" and self.token.type in EXPRESSION_STARTS:
                return self.say(codes.BREAK_WITH_VALUE)
        return None

    def in_type(self, otherwise: Code, inline_from: int, **details: object) -> Diagnostic:
        """A mistake in a type. Braces from `inline_from` on belong to inline object types."""
        inner = self.brackets[-1]
        is_inline = len(self.brackets) > inline_from and inner.opener and inner.opener.text == "{"
        if self.token.type == "LSQB" and self.after.type == "RSQB":
            return self.say(otherwise, **details).reword(hint=f"write `array<{self.before.text[:40]}>`")
        if self.token.type == "TRY" and self.after.type != "_COLON":
            return self.say(otherwise, **details).reword(hint="write `Type | null`, or `name?: Type` for a field")
        if is_inline and not inner.has("_COLON") and self.token.type != "_COMMA":
            if not inner.item and self.token.type == "STRING":
                return self.say(codes.QUOTED_INLINE_FIELD_NAME)
            if inner.has("AS"):
                return self.say(codes.RENAMED_INLINE_FIELD_NAME)
            if self.token.type not in ("_COLON", "RBRACE"):
                return self.say(codes.INLINE_FIELD_NAME_NOT_IDENTIFIER)
        return self.say(otherwise, **details)

    def _in_import(self) -> Diagnostic:
        if self.head.type == "EXPORT" and self.token.type in ("FN", "SUBAGENT", "SCHEMA", "ENUM", "LET"):
            return self.report(codes.IMPORT_MISSING_FROM_CLAUSE, self.head).reword(
                "`export` only passes on names from another library",
                "remove it; a library offers everything that it declares",
            )
        if self.before is self.head and self.token.text not in ("from", "{") and not self.at_line_end:
            return self.say(codes.IMPORT_MISSING_FROM_CLAUSE).reword(
                "the names must be listed in braces", f'write `{self.head.text} {{ name }} from "./file.thetalib"`'
            )
        line_end = self.report.source.text.find("\n", self.token.start)
        rest = self.report.source.text[self.token.start : line_end if line_end >= 0 else None]
        closed = len(self.brackets) == 1 and self.brackets[0].has("RBRACE")
        if closed or (self.at_line_end and len(self.brackets) == 1) or ("}" in rest and "from" not in rest):
            if self.before.type == "AS":
                self.say(codes.IMPORT_MALFORMED_SPECIFIER_LIST)
            if not self.brackets[0].has("STRING"):
                return self.report(codes.IMPORT_MISSING_FROM_CLAUSE, self.head)
            return self.anywhere()
        return self.say(codes.IMPORT_MALFORMED_SPECIFIER_LIST)

    def _in_schema(self) -> Diagnostic | None:
        if self.brackets[0].has("_EQUAL"):
            if len(self.brackets) > 1:
                return self.in_type(codes.SCHEMA_TYPE_NOT_EXPRESSION, 1)
            if self.before.type == "_EQUAL" and self.at_line_end:
                return self.say(codes.EMPTY_SCHEMA_BODY)
            if self.token.type in ("PLUS", "PRODUCT", "TRY", "_DOT", "ORDER", "UNKNOWN"):
                return self.in_type(codes.SCHEMA_TYPE_NOT_EXPRESSION, 1)
            if self.token.type in ("_COMMA", "_EQUAL"):
                feature = f"`{self.token.text}` between types"
                return self.say(codes.UNSUPPORTED_FEATURE, feature=feature, advice="join them with `|`")
            if self.before.type == "_EQUAL" and self.token.type == "_BAR":
                return self.report(codes.MALFORMED_ALIAS_RHS, self.before).reword(hint="remove the first `|`")
            return self.say(codes.MALFORMED_ALIAS_RHS)
        if len(self.brackets) == 1:
            return self.say(codes.EMPTY_SCHEMA_BODY) if self.at_line_end and len(self.so_far) == 2 else None
        return (len(self.brackets) == 2 and self._in_field()) or self.in_type(codes.SCHEMA_TYPE_NOT_EXPRESSION, 2)

    def _in_field(self) -> Diagnostic | None:
        token, before, malformed = self.token, self.before, codes.MALFORMED_SCHEMA_FIELD
        if not self.brackets[1].has("_COLON"):
            # With no sound field before it, the body counts as empty.
            has_field = any(each.type == "_COLON" for each in self.so_far)
            found = self.say(malformed if has_field else codes.EMPTY_SCHEMA_BODY)
            return found.reword(malformed.message, malformed.hint)
        if token.type == "_EQUAL":
            return self.say(malformed).reword("a field cannot have a default", "give the value where it is built")
        if token.type == "_NL" or token.text == ";" or (token.type == "NAME" and self.after.type == "_COLON"):
            place = self.after if token.type == "_NL" else token
            found = self.report(codes.UNSUPPORTED_FEATURE, place, feature="", advice="put `,` between fields")
            end = token.end if token.text == ";" else before.end
            return found.reword("a comma is missing here").fix("Add the comma", before.end, end, ",")
        return None

    def _in_function(self) -> Diagnostic | None:
        if len(self.brackets) > 1 and (opener := self.brackets[1].opener) and opener.type == "LPAR":
            if len(self.brackets) == 2 and self.token.type in ("LBRACE", "UNCLOSED"):
                return self.report(codes.FN_PARAM_LIST_UNCLOSED, opener)
            if not self.brackets[1].item:
                return self.say(codes.FN_PARAM_NOT_IDENTIFIER)
            if self.token.type == "_EQUAL":
                advice = "pass the value at each call; only `params:` can have defaults"
                return self.say(codes.UNSUPPORTED_FEATURE, feature="default values for a `fn`", advice=advice)
            if self.brackets[1].has("_COLON"):
                return self.in_type(codes.ANNOTATION_TYPE_NOT_EXPRESSION, 2)
        elif self.token.type == "LBRACE" and not self.brackets[0].has("LPAR") and self.before.type == "NAME":
            advice = f"write `fn {self.before.text[:40]}()`"
            return self.say(codes.UNSUPPORTED_FEATURE, feature="`fn` without a parameter list", advice=advice)
        elif "LBRACE" in self.expected and self.token.type in _BARE_BODY_STARTS:
            return self.say(codes.SINGLE_LINE_IF, keyword="fn")
        elif self.token.type == "MINUS" and self.after.text == ">":
            return self.say(codes.SYNTAX_ERROR, problem="a return type follows a colon", advice="write `): Type {`")
        elif self.brackets[0].has("_COLON") and not self.at_line_end and self.token.type not in STATEMENT_KEYWORDS:
            return self.in_type(codes.ANNOTATION_TYPE_NOT_EXPRESSION, 1)
        return None

    def in_match(self) -> Diagnostic | None:
        """Within one statement, braces after `match` hold its arms: a block would have statements of its own."""
        pairs = zip(self.brackets, self.brackets[1:], strict=False)
        bodies = [inner for outer, inner in pairs if outer.has("MATCH") and inner.opener and inner.opener.text == "{"]
        if not bodies:
            return None
        arm = bodies[-1]
        if not arm.has("_ARROW"):
            is_rest = self.token.type == "SPREAD" or self.token.type == self.after.type == "_DOT"
            return self.say(codes.REST_PATTERN_NOT_SUPPORTED) if is_rest else None
        is_statement = self.before.type == "_ARROW" and self.token.type in STATEMENT_KEYWORDS
        return self.say(codes.STATEMENT_IN_ARM_BODY) if is_statement and arm is self.brackets[-1] else None

    def anywhere(self) -> Diagnostic:
        token, before = self.token, self.before
        if token.text in ("++", "--"):
            return self.say(codes.INCREMENT_DECREMENT, operator=token.text, sign=token.text[0])
        if token.type == "UNCLOSED":
            advice = f"add the `{_CLOSING_TEXT[token.text]}`"
            return self.say(codes.SYNTAX_ERROR, problem=f"this `{token.text}` is never closed", advice=advice)
        if token.type == "UNOPENED":
            problem = f"this `{token.text}` closes nothing"
            return self.say(codes.SYNTAX_ERROR, problem=problem, advice="remove it, or add the opening bracket")
        if token.type in ("_EQUAL", "UPDATE") and before.type in EXPRESSION_ENDS and "_ARROW" not in self.expected:
            return self.say(codes.ASSIGNMENT_AS_EXPRESSION)
        return self._foreign() or self._missing_braces() or self._unexpected()

    def _foreign(self) -> Diagnostic | None:
        token, before = self.token, self.before
        for word in (before, token):
            if word.type == "NAME" and word.text in _FOREIGN_WORDS:
                advice = _FOREIGN_WORDS[word.text]
                found = self.report(codes.UNSUPPORTED_FEATURE, word, feature=f"`{word.text}`", advice=advice)
                return _offer_replacement(found, word)
        if before is self.head and before.text in FOREIGN_DECLARATIONS and token.type == "NAME":
            advice = "declare a type with `schema`"
            return self.report(codes.UNSUPPORTED_FEATURE, before, feature=f"`{before.text}`", advice=advice)
        if habit := self._habit():
            feature, advice = habit
        elif token.text in _FOREIGN_SYMBOLS:
            feature, advice = _FOREIGN_SYMBOLS[token.text]
        elif [t.text for t in self.so_far[-2:]] == ["?", "?"] or (before.text == "?" and token.text == "?"):
            feature, advice = "`??` without a space before it", "write `value ?? fallback`"
        elif token.type == before.type == "ORDER" and before.end == token.start:
            feature, advice = _BITWISE
        elif token.text == before.text == "*":
            feature, advice = "`**`", "multiply in a loop"
        elif token.type == "_COMMA" and before.type in EXPRESSION_ENDS and self.expected & {"RPAR", "_NL"}:
            feature, advice = "tuples or comma operator", "use an array `[a, b]`, or one statement a line"
        elif token.type == "_DOT" and self.after.type == "NUMBER" and "AT" in self.expected:
            feature, advice = "numbers that start with `.`", f"write `0.{self.after.text[:40]}`"
        elif token.type == "PLUS" and before.type == "_EQUAL":
            feature, advice = "unary `+`", "remove it; `.toNumber()?` reads a number from text"
        else:
            return None
        return _offer_replacement(self.say(codes.UNSUPPORTED_FEATURE, feature=feature, advice=advice), token)

    def _habit(self) -> tuple[str, str] | None:
        """A form of another language that takes more than one token to know."""
        token, before = self.token, self.before
        if token.text in ("[", "{", "(") and before.type in ("LET", "MUT", "FOR", "LAMBDA"):
            return "destructuring", "name the whole value, then read `value.field` or `value[0]`"
        if token.type == "LET" and before.type in ("IF", "IF_VALUE", "WHILE"):
            return f"`{before.text} let`", "write `match value { Ok(x) => …, Err(e) => … }`"
        if token.type == before.type == "_DOT":
            return "ranges with `..`", "write `range(start, end)`"
        if token.text == "{" and before is self.head and before.text == "loop":
            return "`loop`", "write `while true { … }`"
        if token.text == "|" and before.type == "LPAR":
            return "lambdas between bars", "write `x => …`"
        if token.text == "/" and before.type == "LPAR":
            return "patterns between slashes", 'write the pattern as a string, as in `"\\\\d+"`'
        if token.type in ("RETURN", "JUMP") and before.type == "FALLBACK":
            return f"`{token.text}` as a value", f"put it in braces: `?? {{ {token.text} … }}`"
        if token.type == "NAME" and before is self.head and before.text == "defer":
            return "`defer` without braces", "write `defer { … }`"
        return None

    def _missing_braces(self) -> Diagnostic | None:
        if len(self.brackets) > 1 or self.head.type not in ("IF", "WHILE", "FOR", "FN"):
            return None
        header_is_whole = self.before.type in EXPRESSION_ENDS | {"ELSE", "RANGLE"} and "LBRACE" in self.expected
        if header_is_whole and self.token.type != "OBJECT":
            return self.say(codes.SINGLE_LINE_IF, keyword="else" if self.before.type == "ELSE" else self.head.text)
        return None

    def _unexpected(self) -> Diagnostic:
        token, before, opener = self.token, self.before, self.brackets[-1].opener
        if token.type == "UNKNOWN":
            name = unicodedata.name(token.text[0], "").lower() or f"U+{ord(token.text[0]):04X}"
            problem = f"`{token.text}` ({name}) cannot stand outside a string"
            return self.say(codes.SYNTAX_ERROR, problem=problem, advice="names and operators are plain ASCII")
        wanted = next((words for kind, words in _EXPECTATIONS.items() if kind in self.expected), None)
        if not before.type:
            wanted = "a statement"
        elif wanted is None and opener:
            closer = f"`{_CLOSING_TEXT[opener.text]}`"
            wanted = closer if opener.type == "HOLE" or "_COMMA" not in self.expected else f"`,` or {closer}"
        elif wanted is None and "_NL" in self.expected:
            wanted = "the end of the line"
        elif wanted is None:
            wanted = next((words for kind, words in _LAST_RESORTS.items() if kind in self.expected), "more")
        found = "the line ends" if self.at_line_end else f"found `{token.text[:40] or '}'}`"
        advice = f"add {wanted} after `{before.text[:40]}`" if before.text else "remove it"
        if wanted == "the end of the line":
            advice = "add the operator that is missing, or start a new line"
        if before.type == "TRY" and token.type in EXPRESSION_STARTS:
            advice = "a ternary needs both branches: `condition ? a : b`"
        elif token.type == "LBRACE" and before.text[:1].isupper():
            advice = f"give each field as `name: value`, as in `{before.text} {{ id: 1 }}`"
        return self.say(codes.SYNTAX_ERROR, problem=f"expected {wanted}, but {found}", advice=advice)


def _offer_replacement(found: Diagnostic, token: Token) -> Diagnostic:
    if token.text not in _REPLACEMENTS:
        return found
    text = _REPLACEMENTS[token.text]
    return found.fix(f"Change to `{text}`" if text else f"Remove `{token.text}`", token.start, token.end, text)
