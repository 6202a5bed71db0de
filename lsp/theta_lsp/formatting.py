"""Formatting, as an edit of only the lines from the first that changes to the last."""

from __future__ import annotations

from os.path import commonprefix

from lsprotocol import types as lsp

from theta_interp.diagnostics import has_errors
from theta_interp.format import CannotFormat, format_source
from theta_interp.source import Span
from theta_interp.syntax.parser import ParsedFile

from .editor import Edit, Editor
from .refusal import Refusal


def formatting(editor: Editor, parsed: ParsedFile) -> list[lsp.TextEdit]:
    """A file with syntax errors gets no edits, and no message either: many editors format on every save."""
    old = parsed.source.text
    try:
        new = None if has_errors(parsed.diagnostics) else format_source(parsed.source)
    except CannotFormat as reason:
        raise Refusal(f"{parsed.source.path.name} cannot be formatted: {reason}") from None
    if new is None or new == old:
        return []
    head = commonprefix([old, new]).rfind("\n") + 1
    tail = max(commonprefix([old[head:][::-1], new[head:][::-1]]).rfind("\n"), 0)
    return [editor.text_edit(Edit(Span(parsed.source, head, len(old) - tail), new[head : len(new) - tail]))]
