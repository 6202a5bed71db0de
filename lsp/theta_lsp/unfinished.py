"""Makes sense of code that is still being typed.

The top-level statement at the cursor is cut off there, given a placeholder name and whatever it needs to end, and
checked in the place of the real one. The parser and the checker then say what the placeholder stands for.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from theta_interp.check.model import Module
from theta_interp.diagnostics import Reporter
from theta_interp.source import Source
from theta_interp.syntax import tree
from theta_interp.syntax.lexer import Lexer
from theta_interp.syntax.parser import ParsedFile, parse_code
from theta_interp.syntax.tokens import CLOSER_OF, CLOSERS, EXPRESSION_ENDS, NAME, STATEMENT_KEYWORDS, Token

from .nodes import nodes_at
from .project import Project, Snapshot

_PLACEHOLDER = "__"
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">", "${": "}", "`": "`"}
_BODY, _ARMS, _TEMPLATE, _ARGUMENTS, _OTHERWISE, _LIBRARY = " {}", " { }", "``", "()", " : 0", ' from ""'
_FIELD_VALUE, _ARM_VALUE = ": 0", " => 0"
_FROM_CLAUSE = re.compile(r"""[\w\s,]*\}\s*from\s*("[^"\n]*"|'[^'\n]*')""")
_CHAIN_BACKWARDS = re.compile(r"(?:[\w.?]|\][^\[\n]*\[|\)[^(\n]*\()*")
_START = Token("", "", 0, 0)
_DECLARING = tree.Declaration | tree.Broken
_NEAR = 60  # statements


@dataclass(slots=True)
class Cursor:
    """`nodes` lead from a top-level statement to the placeholder, or to what holds the cursor where no name fits."""

    module: Module
    nodes: list[tree.Node]
    start: int  # of the word, or of the string's text
    offset: int
    before: Token  # what precedes the word or string
    in_string: bool
    in_text: bool  # of a template
    has_placeholder: bool

    @property
    def typed(self) -> str:
        return self.module.source.text[self.start : self.offset]


def look_at(project: Project, path: Path, offset: int) -> Cursor | None:
    """None in a comment, in frontmatter, and in a file that cannot be read as text."""
    parsed = project.parsed(path)
    if parsed.body_start < 0 or (parsed.body_start and offset <= parsed.body_start):
        return None
    statements, text = parsed.body.statements, parsed.source.text
    index = bisect_right(statements, offset, key=lambda statement: statement.start)
    start = max(statements[index - 1].start if index else 0, parsed.body_start)
    ending = _Ending.of(parsed, text[:offset], start)
    if ending is None:
        return None
    if ending.nodes and isinstance(broken := ending.nodes[-1], tree.Broken):
        # An earlier mistake spoils the statement, so keep only the `a.b[c].` that leads up to the cursor.
        chain = _CHAIN_BACKWARDS.match(text[broken.start : ending.token.start][::-1])
        if chain and chain[0].startswith("."):
            kept = ending.token.start - len(chain[0])
            ending = _Ending.of(parsed, text[: broken.start].ljust(kept) + text[kept:offset], start) or ending

    above = _needed_above(statements[: max(index - 1, 0)], text, text[start:offset])
    below = [each for each in statements[index:] if isinstance(each, _DECLARING)]
    source = Source(path)
    source.text = text.ljust(ending.length)  # the checker reads the text under a node, and the ending may outrun it
    mended = replace(parsed, source=source, body=tree.Block(0, 0, [*above, *ending.body.statements, *below]))
    module = Snapshot(project, {path: mended}).check_around(path, ending.nodes[-1] if ending.nodes else None)
    token, in_string = ending.token, ending.in_string
    word_start = token.start + in_string if in_string or token.type in ("NAME", "PATH") else offset
    in_text = token.type == "TEXT"
    return Cursor(module, ending.nodes, word_start, offset, ending.before, in_string, in_text, ending.has_placeholder)


def _needed_above(statements: list[tree.Statement], text: str, typed: str) -> list[tree.Statement]:
    """Those that declare a name. A distant `let` that the typed code does not lead to loses its value, to save time."""
    mentioned = set(NAME.findall(typed))
    kept: list[tree.Statement] = []
    for statement in reversed(statements):
        if isinstance(statement, _DECLARING):
            kept.append(statement)
        elif isinstance(statement, tree.Let):
            if len(kept) < _NEAR or statement.binder.name.text in mentioned:
                mentioned.update(NAME.findall(text, statement.start, statement.end))
                kept.append(statement)
            else:
                kept.append(replace(statement, value=None))
    return kept[::-1]


class _Ending:
    """A text that stops at the cursor, ended and parsed from `start`."""

    def __init__(self, parsed: ParsedFile, text: str, start: int, tokens: list[Token]) -> None:
        self.before, self.token = [_START, *tokens][-2:]
        self.in_string = self.token.type == "INVALID"
        follows_value = _ends_value(self.before, text) and not self.token.newline
        is_word = self.in_string or self.token.type in ("NAME", "PATH")
        is_library = self.in_string and self.before.text == "from"
        self.has_placeholder = is_word and (is_library or not follows_value)

        owed = _owed(tokens if self.has_placeholder or not is_word else tokens[:-1], text)
        if is_library:
            owed = owed.replace(_LIBRARY, "")
        elif clause := _FROM_CLAUSE.match(parsed.source.text, len(text)):
            owed = owed.replace(_LIBRARY, f" from {clause[1]}")
        kept = text[: self.token.start] if is_word else text
        placeholder = ('""' if is_library else _PLACEHOLDER) * self.has_placeholder
        ended, report = kept + placeholder + owed, Reporter(parsed.source)
        self.length = len(ended)
        self.body = parse_code(Lexer(ended, report, start), report, None, parsed.body_start).body
        self.nodes = nodes_at(self.body, len(kept))

    @classmethod
    def of(cls, parsed: ParsedFile, text: str, start: int) -> _Ending | None:
        # The `_` makes a token at the cursor. The rest ends a string or a template, which the lexer would else drop.
        scanned = Lexer(text + "_\n_`", Reporter(parsed.source), start).tokens
        tokens = [token for token in scanned if token.start <= len(text)]
        return cls(parsed, text, start, tokens) if tokens and tokens[-1].end > len(text) else None


def _ends_value(token: Token, text: str) -> bool:
    return token.type in EXPRESSION_ENDS and not _is_ternary(token, text)


def _is_ternary(token: Token, text: str) -> bool:
    return token.type == "TRY" and text[token.start - 1].isspace()


@dataclass(slots=True)
class _Level:
    """The inside of a bracket that is still open."""

    closer: str = ""
    item: str = ""  # what each item of it needs after its first part, such as an arm's `=> value`
    owed: list[str] = field(default_factory=list)  # the last is due first

    def start_item(self) -> None:
        self.owed = [self.item] if self.item else []

    def settle(self, *debts: str) -> str:
        return self.owed.pop() if self.owed and self.owed[-1] in debts else ""


def _owed(tokens: list[Token], text: str) -> str:
    """The least text that would end a statement after these tokens."""
    levels = [_Level()]
    for before, token in pairwise([_START, *tokens]):
        level, kind = levels[-1], token.type
        starts_line = token.newline and (_ends_value(before, text) or kind in STATEMENT_KEYWORDS)
        if (kind == "_COMMA" and level.item) or (starts_line and (level.item or kind in STATEMENT_KEYWORDS)):
            level.start_item()
        if kind in CLOSER_OF:
            levels.append(_open(token, before, level))
        elif kind in CLOSERS:
            del levels[max(len(levels) - 1, 1) :]
        elif kind in ("_COLON", "_ARROW", "STRING"):
            level.settle(*{"_COLON": (_OTHERWISE, _FIELD_VALUE), "_ARROW": (_ARM_VALUE,), "STRING": (_LIBRARY,)}[kind])
        elif before.type != "_DOT" and level.owed != [_FIELD_VALUE]:  # where a keyword is no field's name
            if debt := _OTHERWISE if _is_ternary(token, text) else _DEBTS.get(kind):
                level.owed.append(debt)
    return "".join("".join(reversed(level.owed)) + level.closer for level in reversed(levels))


_DEBTS = {
    **dict.fromkeys(("IF", "WHILE", "FOR", "FN"), _BODY),
    **dict.fromkeys(("IMPORT", "EXPORT"), _LIBRARY),
    "MATCH": _ARMS,
    "AT": _TEMPLATE,
}


def _open(bracket: Token, before: Token, outer: _Level) -> _Level:
    level = _Level(_CLOSING[bracket.text])
    if bracket.type == "LANGLE" and before.text in ("invoke", "parse_json"):
        outer.owed.append(_ARGUMENTS)
    elif bracket.type in ("LPAR", "TEMPLATE"):
        outer.settle(_ARGUMENTS, _TEMPLATE)
    elif bracket.type == "LBRACE":
        opens_fields = before.text == "with" or before.type in ("LPAR", "LSQB", "LANGLE", "_COMMA", "_COLON", "_BAR")
        if not opens_fields and (debt := outer.settle(_BODY, _ARMS)):
            level.item = _ARM_VALUE if debt == _ARMS else ""
        elif opens_fields or outer.owed == [_ARM_VALUE] or (before.type == "NAME" and before.text[0].isupper()):
            level.item = _FIELD_VALUE
    level.start_item()
    return level
