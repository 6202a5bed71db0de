"""Formatting, as an edit of only the stretch from the first change to the last."""

from __future__ import annotations

from lsprotocol import types as lsp

from theta_interp.diagnostics import has_errors
from theta_interp.format import CannotFormat, format_source
from theta_interp.source import Span
from theta_interp.syntax.incremental import difference
from theta_interp.syntax.parsed import ParsedFile

from .editor import Edit, Editor
from .refusal import Refusal


def formatting(editor: Editor, parsed: ParsedFile) -> list[lsp.TextEdit]:
    """The edits that format a file. Syntax errors get no message, as many editors format at each save."""
    old = parsed.source.text
    try:
        new = None if has_errors(parsed.diagnostics) else format_source(parsed.source)
    except CannotFormat as reason:
        raise Refusal(f"{parsed.source.path.name} cannot be formatted: {reason}") from None
    if new is None or new == old:
        return []
    start, end = difference(old, new)
    return [editor.text_edit(Edit(Span(parsed.source, start, end), new[start : end + len(new) - len(old)]))]
