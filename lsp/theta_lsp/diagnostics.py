"""Works out which diagnostics each file should show, and which of those the editor has yet to be sent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lsprotocol import types as lsp

from theta_interp import codes
from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.model import Module
from theta_interp.diagnostics import Diagnostic, Related
from theta_interp.filenames import check_file_name
from theta_interp.source import Span

from .editor import Editor
from .links import links_of, reaches
from .project import SUFFIXES

_MOST = 500  # in one file
_FADED = UNUSED_CODES - {codes.UNUSED_RESULT.name}


class Publisher:
    """Publishes the diagnostics of open files, and of the closed files that they import or call."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._shown: dict[str, lsp.PublishDiagnosticsParams] = {}

    def updates(self, edited: list[Path]) -> Iterator[lsp.PublishDiagnosticsParams]:
        """The edited files come first, and are sent even if nothing has changed, as their editor may be waiting."""
        editor, buffers = self._editor, self._editor.project.buffers
        stale = set(self._shown)
        reached: dict[Path, Module] = {}
        for path in sorted(buffers, key=lambda path: path not in edited):
            module = editor.project.module(path)
            reached.update((other.path, other) for other in module.reachable(invokes=True))
            stale.discard(buffers[path].uri)
            yield from self._show(module, buffers[path].version, always=path in edited)
        for path, module in reached.items():
            if path not in buffers and module.report.found:
                stale.discard(editor.uri(path))
                yield from self._show(module, None, always=False)
        for uri in stale:
            del self._shown[uri]
            yield lsp.PublishDiagnosticsParams(uri, [])

    def _show(self, module: Module, version: int | None, always: bool) -> Iterator[lsp.PublishDiagnosticsParams]:
        found = [translate(self._editor, each) for each in _diagnostics_of(module)]
        update = lsp.PublishDiagnosticsParams(self._editor.uri(module.path), found, version)
        if always or self._shown.get(update.uri) != update:
            self._shown[update.uri] = update
            yield update


def _diagnostics_of(module: Module) -> list[Diagnostic]:
    found = [_in_own_file(each, module) for each in module.report.found]
    if module.path.suffix.lower() in SUFFIXES and (misnamed := check_file_name(module.path)):
        found.append(misnamed)
    errors_first = sorted(found, key=lambda each: each.severity != "error")[:_MOST]
    return sorted(errors_first, key=lambda each: each.span.start)


def _in_own_file(found: Diagnostic, module: Module) -> Diagnostic:
    """Moves a cycle that closes in another file onto the path that leads there."""
    if found.span.source is module.source:
        return found
    leads = (link for link in links_of(module) if link.module and reaches(link.module, found.span.source.path))
    span = next((link.span for link in leads), Span(module.source))
    return replace(found, span=span, related=[Related(found.span, "the cycle closes here")])


def translate(editor: Editor, found: Diagnostic) -> lsp.Diagnostic:
    related = [lsp.DiagnosticRelatedInformation(editor.location(span), message) for span, message in found.related]
    return lsp.Diagnostic(
        editor.range(found.span),
        f"{found.message}\nhelp: {found.hint}" if found.hint else found.message,
        lsp.DiagnosticSeverity.Error if found.severity == "error" else lsp.DiagnosticSeverity.Warning,
        code=found.code,
        source="theta",
        tags=[lsp.DiagnosticTag.Unnecessary] if found.code in _FADED else None,
        related_information=related or None,
    )
