"""Definitions, links, references and highlights."""

from __future__ import annotations

from lsprotocol import types as lsp

from theta_interp.check.model import Module
from theta_interp.source import Span

from .editor import Editor
from .links import link_at, links_of
from .occurrences import all_occurrences, meanings_of, occurrence_at, occurrences_in
from .project import Snapshot

_TOP = lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0))


def definition(editor: Editor, module: Module, offset: int) -> lsp.Location | None:
    if link := link_at(module, offset):
        return lsp.Location(editor.uri(link.path), _TOP)
    found = occurrence_at(module, offset)
    return editor.location(found.declaration) if found and found.declaration else None


def document_links(editor: Editor, module: Module) -> list[lsp.DocumentLink]:
    return [lsp.DocumentLink(editor.range(link.span), editor.uri(link.path)) for link in links_of(module)]


def references(editor: Editor, module: Module, offset: int, with_declaration: bool) -> list[lsp.Location]:
    """The mentions of a name. For a path, the paths to the same file and the calls of their tools."""
    snapshot = Snapshot(editor.project)
    module = snapshot.check(module.path)
    spans: list[Span] = []
    if target := link_at(module, offset):
        for other in snapshot.modules(mentioning=target.path.name):
            for link in (link for link in links_of(other) if link.path == target.path):
                calls = occurrences_in(other, {link.tool}) if link.tool else []
                spans += (link.span, *(call.span for call in calls if not call.is_declaration))
    elif origin := occurrence_at(module, offset):
        spans = [each.span for each in all_occurrences(origin, snapshot) if with_declaration or not each.is_declaration]
    return [editor.location(span) for span in spans]


def highlights(editor: Editor, module: Module, offset: int) -> list[lsp.DocumentHighlight]:
    origin = occurrence_at(module, offset)
    found = occurrences_in(module, meanings_of(origin)) if origin else []
    return [lsp.DocumentHighlight(editor.range(each.span)) for each in found]
