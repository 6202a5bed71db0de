"""What the parser, the checker and the loader have to say about a program, as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .source import Extent, Source, Span

Severity = Literal["error", "warning"]

_FLOOD = 200  # diagnostics in one file


class Code(NamedTuple):
    """One kind of mistake. `message` and `hint` are `str.format` templates."""

    name: str
    severity: Severity
    message: str
    hint: str


class Related(NamedTuple):
    span: Span
    message: str


class Fix(NamedTuple):
    """An edit that mends a mistake: `text` takes the place of `span`."""

    title: str
    span: Span
    text: str


@dataclass(slots=True)
class Diagnostic:
    code: str
    severity: Severity
    span: Span
    message: str
    hint: str = ""
    related: Sequence[Related] = ()
    fixes: Sequence[Fix] = ()
    brief: bool = False  # one of a flood, for which no time is spent on looking for a fix
    details: Mapping[str, object] = field(default_factory=dict)  # what was filled into the wording

    @classmethod
    def of(cls, code: Code, span: Span, /, **details: object) -> Diagnostic:
        message, hint = code.message.format(**details), code.hint.format(**details)
        return cls(code.name, code.severity, span, message, hint, details=details)

    def reword(self, message: str = "", hint: str = "") -> Diagnostic:
        """For a case that deserves more exact words than its code's own."""
        self.message, self.hint = message or self.message, hint or self.hint
        return self

    def see(self, span: Span | None, message: str = "declared here") -> Diagnostic:
        if span is not None:
            self.related = (*self.related, Related(span, message))
        return self

    def fix(self, title: str, start: int, end: int, text: str) -> Diagnostic:
        self.fixes = (*self.fixes, Fix(title, Span(self.span.source, start, end), text))
        return self

    def suggest(self, written: str, candidates: Iterable[str]) -> Diagnostic:
        """Offers the candidate nearest to a misspelt word, if one is near."""
        if not self.brief and (nearest := nearest_word(written, candidates)):
            self.hint = f"did you mean `{nearest}`?"
            if (offset := self.span.text.rfind(written)) >= 0:
                start = self.span.start + offset
                self.fix(f"Change to `{nearest}`", start, start + len(written), nearest)
        return self


def nearest_word(written: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches
    from itertools import islice

    # Bounded, so that a file with thousands of names and thousands of mistakes is still checked quickly.
    by_folded = {word.lower(): word for word in islice(candidates, 300) if word != written and len(word) <= 80}
    matches = get_close_matches(written.lower(), by_folded, n=1, cutoff=0.66)
    return by_folded[matches[0]] if matches else None


class Reporter:
    """Collects the diagnostics of one file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.found: list[Diagnostic] = []

    def __call__(self, code: Code, place: Extent, /, **details: object) -> Diagnostic:
        diagnostic = Diagnostic.of(code, self.source.span(place), **details)
        diagnostic.brief = len(self.found) >= _FLOOD
        self.found.append(diagnostic)
        return diagnostic


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {plural or noun + 's'}"


def listing(words: Iterable[str], conjunction: str = "and") -> str:
    """`a`, `b` and `c`, each in backticks."""
    *most, last = [f"`{word}`" for word in words] or ["none"]
    return f"{', '.join(most)} {conjunction} {last}" if most else last
