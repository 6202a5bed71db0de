"""Completion, in code and in frontmatter."""

from __future__ import annotations

import re
from pathlib import Path

from lsprotocol import types as lsp

from ..editor import Editor
from ..project import Snapshot
from ..spelling import has_in_order
from ..unfinished import look_at
from .code import complete_code
from .offers import Offer, as_item
from .settings import complete_frontmatter

TRIGGERS = [".", "/", '"', "{", "<"]
_MOST = 120  # a longer list takes longer to send than to make, so the editor is told to ask again instead


def complete(editor: Editor, path: Path, offset: int, trigger: str | None) -> lsp.CompletionList:
    parsed = editor.project.parsed(path)
    text = parsed.source.text
    offers: list[Offer] = []
    if 0 < offset <= parsed.body_start:
        offers = complete_frontmatter(Snapshot(editor.project).check_around(path, None), offset)
    elif cursor := look_at(editor.project, path, offset):
        offers = complete_code(cursor, trigger)

    is_cut = len(offers) > _MOST
    if is_cut:
        typed = re.split(r"\W", text[max(offset - 80, 0) : offset])[-1].lower()
        fitting = [offer for offer in offers if has_in_order(offer.label, typed)]
        offers = sorted(fitting, key=lambda offer: not offer.label.lower().startswith(typed))[:_MOST]
    items = [as_item(editor, offer, rank, parsed.source, offset) for rank, offer in enumerate(offers)]
    return lsp.CompletionList(is_incomplete=is_cut, items=items)
