"""Turns the checker's paths and offsets into the editor's URIs and positions, and back."""

from __future__ import annotations

import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lsprotocol import types as lsp
from pygls.capabilities import get_capability
from pygls.uris import to_fs_path

from theta_interp.source import Source, Span, real_path

from .project import Project

_BOM = "\ufeff"
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}  # a codec, and its bytes
_NOWHERE = Path("/unsaved")  # the folder of buffers that are no file
_FENCED = re.compile(r"\A(`{3,})\w*\n(.*)\n\1\Z", re.DOTALL)
_OLDER_KINDS = {"Struct": "Class", "EnumMember": "Field", "Folder": "File"}
_Kind = TypeVar("_Kind", lsp.SymbolKind, lsp.CompletionItemKind)


class Edit(NamedTuple):
    span: Span
    text: str


def insertion(source: Source, offset: int, text: str) -> Edit:
    return Edit(Span(source, offset, offset), text)


def path_of(uri: str) -> Path:
    written = to_fs_path(uri)
    return real_path(Path(written)) if written else _NOWHERE / f"{sha256(ascii(uri).encode()).hexdigest()[:12]}.theta"


class Editor:
    """The client, and the project that it shows.

    The checker's text has no BOM and only line feeds. Lines and columns are the same in the editor's, but for the
    first line of a buffer that still has its BOM. An editor takes the BOM off a file that it has yet to open.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.encoding = "utf-16"
        self.capabilities = lsp.ClientCapabilities()

    def supports(self, capability: str) -> Any:
        """What the client has declared under a dotted name, or None."""
        return get_capability(self.capabilities, capability)

    def markup(self, formats: str, *paragraphs: str) -> lsp.MarkupContent | str:
        """Markdown if the capability `formats` lists it, and otherwise plain text, with no fences around code."""
        if lsp.MarkupKind.Markdown in (self.supports(f"text_document.{formats}") or ()):
            return lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n\n".join(filter(None, paragraphs)))
        return "\n\n".join(_FENCED.sub(r"\2", paragraph) for paragraph in paragraphs if paragraph)

    def kind(self, kinds: str, kind: _Kind) -> _Kind:
        """A kind that the client knows. If it declares no `kinds`, it has only the protocol's oldest."""
        return kind if self.supports(f"{kinds}.value_set") else type(kind)[_OLDER_KINDS.get(kind.name, kind.name)]

    def uri(self, path: Path) -> str:
        if buffer := self.project.buffers.get(path):
            return buffer.uri
        for folder in self.project.folders:
            if path.is_relative_to(real := real_path(folder)):
                return (folder / path.relative_to(real)).as_uri()
        return path.as_uri()

    def width(self, text: str) -> int:
        """The length of a text in the units that the client counts."""
        if text.isascii():
            return len(text)
        codec, size = _UNITS[self.encoding]
        return len(text.encode(codec, "surrogatepass")) // size

    def margin(self, source: Source, line: int) -> int:
        buffer = self.project.buffers.get(source.path) if line == 0 else None
        return self.width(_BOM) if buffer and buffer.text.startswith(_BOM) else 0

    def offset(self, source: Source, position: lsp.Position) -> int:
        """A position's offset. One past a line's end is at its end, and one inside a character before it."""
        if position.line >= len(source.lines):
            return len(source.text)
        codec, size = _UNITS[self.encoding]
        units = max(position.character - self.margin(source, position.line), 0)
        before = source.lines[position.line].encode(codec)[: units * size].decode(codec, "ignore")
        return source.line_starts[position.line] + len(before)

    def position(self, source: Source, offset: int) -> lsp.Position:
        line, column = source.position(min(offset, len(source.text)))
        return lsp.Position(line - 1, self.margin(source, line - 1) + self.width(source.lines[line - 1][: column - 1]))

    def range(self, span: Span) -> lsp.Range:
        return lsp.Range(self.position(span.source, span.start), self.position(span.source, span.end))

    def location(self, span: Span) -> lsp.Location:
        return lsp.Location(self.uri(span.source.path), self.range(span))

    def text_edit(self, edit: Edit) -> lsp.TextEdit:
        """An edit for the client, whose new lines end as the buffer's first line does."""
        buffer = self.project.buffers.get(edit.span.source.path)
        ending = re.search(r"\r\n?|\n", buffer.text) if buffer else None
        return lsp.TextEdit(self.range(edit.span), edit.text.replace("\n", ending[0] if ending else "\n"))

    def changes(self, edits: Iterable[Edit]) -> dict[str, list[lsp.TextEdit]]:
        by_uri: dict[str, list[lsp.TextEdit]] = {}
        for edit in edits:
            by_uri.setdefault(self.uri(edit.span.source.path), []).append(self.text_edit(edit))
        return by_uri
