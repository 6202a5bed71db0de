"""Parses a file, going on after each mistake."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedToken
from lark.lexer import Lexer as LarkLexer
from lark.parsers.lalr_analysis import Shift

from ..diagnostics import Code, Reporter
from ..source import Source
from . import tree
from .brackets import TooDeep, balance
from .builder import Builder
from .comments import doc_comments
from .frontmatter import read_frontmatter
from .layout import lay_out
from .lexer import Lexer
from .mistakes import FOREIGN_DECLARATIONS, TELLING_KINDS, explain_mistake, explain_type_mistake
from .parsed import ParsedFile
from .tokens import CLOSER_OF, CLOSERS, STATEMENT_KEYWORDS, Token

GRAMMAR = Path(__file__).with_name("grammar.lark")


def parse(source: Source) -> ParsedFile:
    report = Reporter(source)
    frontmatter, body_start = read_frontmatter(source, report)
    return parse_code(Lexer(source.text, report, body_start), report, frontmatter, body_start)


def parse_code(lexer: Lexer, report: Reporter, frontmatter: tree.Mapping | None, body_start: int) -> ParsedFile:
    """Parses what a lexer has scanned: a file's body, or a stretch of it that starts at a top-level statement."""
    source = report.source
    try:
        tokens = lay_out(balance(lexer.tokens, report))
    except TooDeep:
        everything = tree.Broken(body_start, len(source.text), [], [token.text for token in lexer.tokens])
        return ParsedFile(source, frontmatter, body_start, tree.Block(0, 0, [everything]), diagnostics=report.found)
    body = _RecoveringParser(tokens, report).run()
    docs = doc_comments(lexer.comments, lexer.tokens)
    return ParsedFile(source, frontmatter, body_start, body, tokens, lexer.comments, docs, report.found)


def parse_type(tokens: list[Token], report: Reporter, otherwise: Code, **details: object) -> tree.TypeNode | None:
    """Parses a type outside the body, or reports why not: as `otherwise`, where no code says it better."""
    try:
        result: tree.TypeNode = _parse_fragment("type", tokens, report)
    except _Misfit as misfit:
        explain_type_mistake(misfit.tokens, misfit.at, report, otherwise, **details)
        return None
    except TooDeep:
        return None
    return result


def parse_expression(tokens: list[Token], report: Reporter) -> tree.Expression | None:
    """Parses an expression outside the body. None means that the tokens do not fit."""
    try:
        result: tree.Expression = _parse_fragment("expression", tokens, report)
    except (_Misfit, TooDeep):
        return None
    return result


@dataclass
class _Misfit(Exception):
    tokens: list[Token]
    at: int


def _parse_fragment(rule: str, tokens: list[Token], report: Reporter) -> Any:
    state, end = _start(rule), tokens[-1].end if tokens else 0
    tokens = [token for token in lay_out(balance(tokens, report)) if token.type != "_NL"]
    tokens.append(Token("$END", "", end, end))
    for at, token in enumerate(tokens):
        try:
            result = state.feed_token(token, token.type == "$END")
        except UnexpectedToken:
            raise _Misfit(tokens, at) from None
    return result


class _NoLexer(LarkLexer):
    """Lark wants a lexer, but the tokens are fed by hand."""

    def __init__(self, configuration: object) -> None: ...

    def lex(self, *arguments: object) -> Iterator[Any]:
        return iter(())


def build_parser(**options: Any) -> Lark:
    start = ["module", "type", "expression"]
    return Lark(
        GRAMMAR.read_text("utf-8"), parser="lalr", lexer=_NoLexer, start=start, transformer=Builder(), **options
    )


@cache
def _parser() -> Lark:
    # Lark's cache is a pickle, so it belongs beside our bytecode, and not in a folder that others can write to.
    return build_parser(cache=str(GRAMMAR.parent / "__pycache__" / "grammar.lark.cache"))


def _start(rule: str) -> Any:
    return _parser().parse_interactive("", rule).parser_state


class _BrokenToken(Token):
    __slots__ = ("statement",)

    def __init__(self, statement: tree.Broken) -> None:
        super().__init__("ERROR", "", statement.start, statement.end)
        self.statement = statement


class _RecoveringParser:
    """On a token that does not fit, reports it and puts a `Broken` node in place of the statement around it."""

    def __init__(self, tokens: list[Token], report: Reporter) -> None:
        end = tokens[-1].end if tokens else 0
        self._tokens = [*tokens, Token("$END", "", end, end)]
        self._report = report
        self._state = _start("module")
        # For each statement under way, its first token and the height of the parser's stacks before it.
        self._starts: list[tuple[int, int]] = []

    def run(self) -> tree.Block:
        tokens, feed, stack = self._tokens, self._state.feed_token, self._state.state_stack
        last, at = len(tokens) - 1, 0
        self._starts.append((0, 1))
        while True:
            token = tokens[at]
            try:
                result: tree.Block = feed(token, at == last)
            except UnexpectedToken as error:
                if not self._start_new_statement(at):
                    at = self._recover(at, error.expected)
                continue
            if at == last:
                return result
            at += 1
            if token.type in ("_NL", "LBRACE") and self._takes_statement(stack[-1]):
                self._mark_start(at)

    def _takes_statement(self, state: object) -> bool:
        return "ERROR" in self._state.parse_conf.states[state]

    def _mark_start(self, at: int) -> None:
        height = len(self._state.state_stack)
        while self._starts and self._starts[-1][1] >= height:
            self._starts.pop()
        self._starts.append((at, height))

    def _start_new_statement(self, at: int) -> bool:
        """A keyword, or anything after a `}`, may start a statement without a new line."""
        token, before = self._tokens[at], self._tokens[at - 1]
        starts = token.type in STATEMENT_KEYWORDS or (before.type == "RBRACE" and token.type in _AFTER_BRACE)
        if not starts or before.type == "_NL" or self._starts[-1][0] == at:
            return False
        if before.type != "RBRACE" and not token.newline and self._tokens[self._starts[-1][0]].type == "SCHEMA":
            return False  # an alias has its line to itself
        state = self._state_after("_NL")
        if state is None or not self._takes_statement(state):
            return False
        self._state.feed_token(Token("_NL", "", before.end, before.end))
        self._mark_start(at)
        return True

    def _state_after(self, kind: str) -> object | None:
        """Where a token of this kind would lead, or None if it does not fit. The parser stays as it is."""
        table, stack = self._state.parse_conf.states, list(self._state.state_stack)
        while kind in table[stack[-1]]:
            action, target = table[stack[-1]][kind]
            if action is Shift:
                state: object = target
                return state
            del stack[len(stack) - len(target.expansion) :]
            stack.append(table[stack[-1]][target.origin.name][1])
        return None

    def _recover(self, at: int, expected: set[str]) -> int:
        """Returns the position of the token to go on with."""
        # LALR shares a state between contexts, so Lark's own list has tokens that only fit elsewhere.
        expected = {kind for kind in expected & TELLING_KINDS if self._state_after(kind) is not None}
        first, height, end = self._broken_statement(at)
        del self._state.state_stack[height:]
        del self._state.value_stack[height - 1 :]
        statement = self._tokens[first:end]
        if not any(token.type == "INVALID" for token in statement):
            explain_mistake(self._tokens, first, at, expected, self._report)
        covered = statement or [self._tokens[at]]
        mentions = [token.text for token in statement if token.type == "NAME"]
        broken = tree.Broken(
            covered[0].start, max(token.end for token in covered), _declared_names(statement), mentions
        )
        self._state.feed_token(_BrokenToken(broken))
        return end

    def _broken_statement(self, at: int) -> tuple[int, int, int]:
        """The innermost statement that holds the token: where it starts, the stack's height there, and its end."""
        while True:
            first, height = self._starts[-1]
            depth = 0
            for position in range(first, len(self._tokens)):
                kind = self._tokens[position].type
                if depth == 0 and (kind in CLOSERS or kind == "$END" or (kind == "_NL" and position >= at)):
                    break
                depth += (kind in CLOSER_OF) - (kind in CLOSERS)
            if position >= at:
                return first, height, position
            self._starts.pop()  # its block was closed before the mistake


_DECLARING_ELSEWHERE = ("const", "var", "function", "def", *FOREIGN_DECLARATIONS)
_AFTER_BRACE = {"NAME", "NUMBER", "STRING", "CONSTANT", "LPAR", "LSQB", "AT", "AGENT", "MATCH", "PAR", "NOT", "MINUS"}
_AFTER_BRACE |= {"TEMPLATE", "DEFER"}


def _declared_names(statement: list[Token]) -> list[tree.Name]:
    words = [token for token in statement if token.type not in ("MUT", "SUBAGENT")]
    if len(words) < 2:
        return []
    if words[0].type in ("IMPORT", "EXPORT"):
        declared = [token for token in words if token.type == "NAME"]
    elif words[0].type in ("LET", "FN", "SCHEMA", "ENUM") or words[0].text in _DECLARING_ELSEWHERE:
        declared = words[1:2]
    else:
        declared = []
    return [tree.Name(token.start, token.end, token.text) for token in declared]
