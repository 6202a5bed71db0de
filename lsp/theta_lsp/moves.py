"""Keeps paths right when files and folders are renamed or moved."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from lsprotocol import types as lsp

from theta_interp.packages import find_package
from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES, real_path

from .editor import Edit, Editor
from .links import Link, escaped, links_of, written_path
from .project import Snapshot
from .refusal import Refusal
from .tools import can_be_listed


def follow_moves(editor: Editor, moves: Mapping[Path, Path]) -> lsp.WorkspaceEdit:
    """The edits to make before the editor moves each path to its new place."""
    return lsp.WorkspaceEdit(editor.changes(_edits(editor, moves)))


def rename_file(editor: Editor, link: Link, written: str) -> lsp.WorkspaceEdit:
    """Gives the file that a link leads to the path `written`, as seen from the link."""
    suffixes = LIBRARY_SUFFIXES if link.path.suffix in LIBRARY_SUFFIXES else PROGRAM_SUFFIXES
    if link.package:
        raise Refusal(f"this file belongs to the package `{link.package}`; rename it there")
    if "rename" not in (editor.supports("workspace.workspace_edit.resource_operations") or ()):
        raise Refusal("this editor does not let a language server rename files")
    if not written.endswith(suffixes) or re.search(r"[\\\x00-\x1f]", written):
        raise Refusal(f"write a path with `/` that ends in `{suffixes[0]}`, such as `./name{suffixes[0]}`")
    new = real_path(link.span.source.path.parent / written)
    if os.path.lexists(new):
        raise Refusal(f"`{written}` exists already; choose another name")
    changes = editor.changes(_edits(editor, {link.path: new}))
    edits = [lsp.TextDocumentEdit(lsp.OptionalVersionedTextDocumentIdentifier(uri), changes[uri]) for uri in changes]
    return lsp.WorkspaceEdit(document_changes=[*edits, lsp.RenameFile(editor.uri(link.path), editor.uri(new))])


def _edits(editor: Editor, moves: Mapping[Path, Path]) -> Iterator[Edit]:
    def moved(path: Path) -> Path:
        return next((new / path.relative_to(old) for old, new in moves.items() if path.is_relative_to(old)), path)

    for module in Snapshot(editor.project).modules():
        origin = moved(module.path)
        for link in links_of(module):
            target = moved(link.path)
            if (origin, target) == (module.path, link.path):
                continue
            if inside := _in_package(link, moved):
                if inside != link.span.text:
                    yield Edit(link.span, escaped(inside))
            elif real_path(origin.parent / link.span.text) != target:
                yield Edit(link.span, _respelt(link, written_path(target, origin), target))


def _in_package(link: Link, moved: Callable[[Path], Path]) -> str | None:
    """The path by its package's name, if the file stays in one."""
    marker = find_package(f"{link.package}/package.json", link.span.source.path.parent, None) if link.package else None
    if marker is None:
        return None
    root, target = moved(marker.parent), moved(link.path)
    if target == link.path:
        return link.span.text
    return f"{link.package}/{target.relative_to(root).as_posix()}" if target.is_relative_to(root) else None


def _respelt(link: Link, path: str, target: Path) -> str:
    if link.tool is None:
        return escaped(path)
    if not can_be_listed(path):
        raise Refusal(f"`tools:` in {link.span.source.path.name} cannot list a path with a space or a comma in it")
    # A tool with no `as` takes its name from the file, and its calls are to stay as they are.
    loses_name = link.tool.span == link.span and target.stem != link.path.stem
    return f"{path} as {link.tool.name}" if loses_name else path
