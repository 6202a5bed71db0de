"""The formatter: one style, no options. docs/formatter.md describes the style."""

from __future__ import annotations

import re

from ..diagnostics import has_errors
from ..limits import MAX_SOURCE_BYTES, allow_deep_recursion
from ..source import Source
from ..syntax.parsed import ParsedFile
from ..syntax.parser import parse
from .document import render
from .equivalence import same_program
from .statements import Statements

__all__ = ["CannotFormat", "format_source", "saved_like"]

_WIDTH = 100


class CannotFormat(Exception):
    """A file parses, but must stay as it is. The message gives the cause and the fix."""


def format_source(source: Source) -> str | None:
    """The formatted text, or None if the source has syntax errors.

    Like `Source.text`, the result has line feeds and no BOM: see `saved_like`. Raises `CannotFormat` rather than
    return text that would not load, or would mean something else.
    """
    allow_deep_recursion()
    parsed = parse(source)
    if has_errors(parsed.diagnostics):
        return None
    try:
        body = render(Statements(parsed).module(parsed.body), _WIDTH).lstrip("\n")
    except RecursionError:
        raise CannotFormat("an expression is nested too deeply; move parts of it into `let` statements") from None
    text = _frontmatter(parsed) + (body and f"{body}\n")
    if text == source.text:
        return text
    if len(text.encode(errors="replace")) > MAX_SOURCE_BYTES:
        raise CannotFormat(f"formatted, it would pass the limit of {MAX_SOURCE_BYTES:,} bytes; split the file")
    if not same_program(parsed, parse(Source(source.path, text))):
        raise CannotFormat("the formatted text would not be the same program; please report this as a bug")
    return text


def saved_like(original: str, formatted: str) -> str:
    """Gives formatted text the BOM of the original, and the line ending of its first line."""
    ending = re.search(r"\r\n?|\n", original)
    bom = "\ufeff" if original.startswith("\ufeff") else ""
    return bom + formatted.replace("\n", ending[0] if ending else "\n")


def _frontmatter(parsed: ParsedFile) -> str:
    """The frontmatter as written, and the blank line below it if there is one."""
    if not parsed.body_start:
        return ""
    text = parsed.source.text
    is_spaced = re.match(r"\n[^\S\n]*\n\s*\S", text[parsed.body_start :])
    return text[: parsed.body_start] + ("\n\n" if is_spaced else "\n")
