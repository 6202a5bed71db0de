"""Makes sense of code that is still being typed.

The top-level statement at the cursor is cut off there, given a placeholder name and whatever it needs to end, and
checked in the place of the real one. The parser and the checker then say what the placeholder stands for.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from pathlib import Path

from theta_interp.check.builtins import READERS
from theta_interp.check.model import Module
from theta_interp.diagnostics import Reporter
from theta_interp.source import Source
from theta_interp.syntax import tree
from theta_interp.syntax.lexer import Lexer
from theta_interp.syntax.parsed import ParsedFile
from theta_interp.syntax.parser import parse_code
from theta_interp.syntax.tokens import NAME, Token

from .endings import NO_TOKEN, ending_of, ends_value
from .nodes import nodes_at
from .project import Project, Snapshot

_PLACEHOLDER = "__"
_TYPE_PLACEHOLDER = "T__"  # after `map<`, only a capital tells a type from a comparison
_CHAIN_BACKWARDS = re.compile(r"(?:[\w.?]|\][^\[\n]*\[|\)[^(\n]*\()*")
_DECLARING = tree.Declaration | tree.Broken
_NEAR = 30  # statements


@dataclass(slots=True)
class Cursor:
    """A place in unfinished code. `nodes` lead from a top-level statement to the placeholder there."""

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
    """The cursor at an offset. None in a comment, in frontmatter, and in a file that is no text."""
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
    module = Snapshot(project, {path: mended}).check_around(path, _asked_about(ending.nodes))
    word_start = offset
    if ending.in_string:
        word_start = ending.token.start + 1
    elif ending.token.type in ("NAME", "PATH"):
        word_start = ending.token.start
    in_text = ending.token.type == "TEXT"
    return Cursor(
        module, ending.nodes, word_start, offset, ending.before, ending.in_string, in_text, ending.has_placeholder
    )


def _asked_about(nodes: list[tree.Node]) -> tree.Node | None:
    """The node to ask the checker about: the last, or for a key its object."""
    match nodes[-3:]:
        case [literal, tree.Field(name=key), name] if name is key:
            return literal
    return nodes[-1] if nodes else None


def _needed_above(statements: list[tree.Statement], text: str, typed: str) -> list[tree.Statement]:
    """The statements that declare a name. To save time, a distant `let` that is not needed loses its value."""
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
        self.before, self.token = [NO_TOKEN, *tokens][-2:]
        self.in_string = self.token.type == "INVALID"
        follows_value = ends_value(self.before, text) and not self.token.newline
        is_word = self.in_string or self.token.type in ("NAME", "PATH")
        is_library = self.in_string and self.before.text == "from"
        self.has_placeholder = is_word and (is_library or not follows_value)

        placeholder = ""
        if is_library:
            self.before.type, placeholder = "_FROM", '""'
        elif self.has_placeholder:
            placeholder = _TYPE_PLACEHOLDER if self.before.type == "LANGLE" else _PLACEHOLDER
        elif is_word:
            tokens = tokens[:-1]
        kept = text[: self.token.start] if is_word else text
        ended = kept + placeholder + ending_of(tokens, parsed, len(text))
        report = Reporter(parsed.source)
        self.length = len(ended)
        self.body = parse_code(Lexer(ended, report, start), report, None, parsed.body_start).body
        self.nodes = nodes_at(self.body, len(kept))

    @classmethod
    def of(cls, parsed: ParsedFile, text: str, start: int) -> _Ending | None:
        # The `_` makes a token at the cursor. The rest ends a string and every template, which the lexer would drop.
        backticks = "`" * text.count("`", start)
        scanned = Lexer(f"{text}_\n_{backticks}", Reporter(parsed.source), start).tokens
        tokens = [token for token in scanned if token.start <= len(text)]
        if not tokens or tokens[-1].end <= len(text):
            return None
        match tokens[-3:]:
            case [Token(text=name, end=end), Token(text="<") as angle, _] if end == angle.start:
                if name in ("map", *READERS):
                    angle.type = "LANGLE"  # the lexer waits for the type before it says so
        return cls(parsed, text, start, tokens)
