"""Quick fixes: those that the checker attaches to a diagnostic, and those that need other files or the layout."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types as lsp

from theta_interp import codes
from theta_interp.check.model import Module, Unresolved
from theta_interp.check.types import BOOLEAN, INTEGER, NULL, NUMBER, STRING, UNKNOWN, ArrayType, Type, base_of, shapes
from theta_interp.diagnostics import Diagnostic, Fix
from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES, Span
from theta_interp.syntax import tree
from theta_interp.syntax.tokens import NAME

from .diagnostics import translate
from .editor import Edit, Editor, insertion
from .links import escaped, links_of, reaches, written_path
from .nodes import is_shorthand, nodes_at
from .project import Snapshot
from .tools import add_tool, can_be_listed, known_tools

_Fixes = Iterator[tuple[str, Edit]]
_ABOUT_A_KEY = {
    code.name
    for code in (
        codes.EXTRA_OBJECT_FIELD,
        codes.UNKNOWN_FIELD,
        codes.TOOL_ARG_UNKNOWN_FIELD,
        codes.WITH_CLAUSE_UNKNOWN_KEY,
    )
}


def quick_fixes(editor: Editor, module: Module, start: int, end: int) -> list[lsp.CodeAction]:
    """The fixes for the diagnostics in a selection, or else for those on the cursor's line."""
    own = [found for found in module.report.found if found.span.source is module.source]
    near = [found for found in own if found.span.start <= end and start <= found.span.end]
    if not near and start == end:
        near = [found for found in own if found.span.line == module.source.position(start)[0]]
    snapshot = Snapshot(editor.project)
    return [
        lsp.CodeAction(
            title,
            lsp.CodeActionKind.QuickFix,
            [translate(editor, found)],
            is_preferred=rank == 0,
            edit=lsp.WorkspaceEdit(editor.changes([edit])),
        )
        for found in near[:50]
        for rank, (title, edit) in enumerate(_fixes(found, module, snapshot))
    ]


def _fixes(found: Diagnostic, module: Module, snapshot: Snapshot) -> _Fixes:
    if found.code in (codes.UNKNOWN_IDENTIFIER.name, codes.UNRESOLVED_NAMED_TYPE.name) and not found.related:
        yield from _declare(found.span, module, snapshot)
    elif found.code == codes.NON_EXHAUSTIVE_MATCH.name:
        for match, patterns in module.missing_arms.items():
            if match.start == found.span.start:
                title = "Add the missing arms" if len(patterns) > 1 else "Add the missing arm"
                yield title, _add_arms(match, patterns, module)
    elif found.code == codes.UNUSED_IMPORT.name:
        yield from _remove_import(found.span, module)
    elif found.code == codes.LIBRARY_NEEDS_TOOL.name:
        yield from _list_needed_tool(found, module)
    elif found.code == codes.IF_VALUE_WITHOUT_ELSE.name:
        yield from _add_else(found.span, module)
    yield from ((fix.title, _edit_of(fix, found, module)) for fix in found.fixes)


def _edit_of(fix: Fix, found: Diagnostic, module: Module) -> Edit:
    """The short form `{ title }` is written out, so that only its key or only its value changes."""
    place, text = found.span, module.source.text
    is_inside = place.start <= fix.span.start and fix.span.end <= place.end
    if not (is_inside and NAME.fullmatch(place.text) and is_shorthand(module, place.start)):
        return Edit(fix.span, fix.text)
    mended = text[place.start : fix.span.start] + fix.text + text[fix.span.end : place.end]
    return Edit(place, f"{mended}: {place.text}" if found.code in _ABOUT_A_KEY else f"{place.text}: {mended}")


def _list_needed_tool(found: Diagnostic, module: Module) -> _Fixes:
    name = str(found.details["tool"])
    if edit := add_tool(module, name, found.span.start):
        yield f"Add `{name}` to `tools:`", edit


def _add_else(place: Span, module: Module) -> _Fixes:
    for node in nodes_at(module.parsed.body, place.start):
        if isinstance(node, tree.IfValue) and node.start == place.start:
            yield "Add `else`", insertion(module.source, node.end, " else { null }")


def _declare(place: Span, module: Module, snapshot: Snapshot) -> _Fixes:
    """Brings in a tool, a theta or a library's name that is spelt just so."""
    name, is_call = place.text, module.source.text.startswith("(", place.end)
    entries = [name] if name in known_tools(module) else []
    for path, library in _libraries(name, module, snapshot).items():
        offered = library.exports.get(name)
        if offered and not isinstance(offered, Unresolved) and not reaches(library, module.path):
            yield f"Import `{name}` from `{path}`", _add_import(name, library.path, module)
    for other in snapshot.modules(where=lambda path: is_call and _tool_name(path) == name):
        if other.header.mode == "subagent" and not reaches(other, module.path):
            entries.append(written_path(other.path, module.path))
    for entry in filter(can_be_listed, entries):
        if edit := add_tool(module, entry, place.start):
            yield f"Add `{entry}` to `tools:`", edit


def _libraries(name: str, module: Module, snapshot: Snapshot) -> dict[str, Module]:
    """The libraries that may offer a name, by the path to write: the project's, and the imported packages'."""
    packaged = {link.span.text: link.module for link in links_of(module) if link.package and link.module}
    known = {library.path for library in packaged.values()}
    own = snapshot.modules(mentioning=name, where=lambda path: path.suffix in LIBRARY_SUFFIXES and path not in known)
    return packaged | {written_path(library.path, module.path): library for library in own}


def _tool_name(path: Path) -> str | None:
    return path.stem.replace("-", "_") if path.suffix in PROGRAM_SUFFIXES else None


def _add_import(name: str, library: Path, module: Module) -> Edit:
    source = module.source
    imports = [each for each in module.parsed.body.statements if isinstance(each, tree.Import)]
    for statement in imports:
        if not statement.exported and statement in module.imports and module.imports[statement].path == library:
            return insertion(source, statement.specifiers[-1].end, f", {name}")
    line = f'import {{ {name} }} from "{escaped(written_path(library, module.path))}"'
    if imports:
        return insertion(source, _line_end(source.text, imports[-1].end), f"\n{line}")
    start = module.parsed.body_start
    return insertion(source, start, f"\n{line}") if start else insertion(source, 0, f"{line}\n\n")


def _remove_import(place: Span, module: Module) -> _Fixes:
    source = module.source
    for statement in module.imports:
        names = statement.specifiers
        for at in (at for at, specifier in enumerate(names) if specifier.local.start == place.start):
            if len(names) == 1:
                start, end = statement.start, statement.end + source.text.startswith("\n", statement.end)
            else:
                start, end = (names[at - 1].end, names[at].end) if at else (names[0].start, names[1].start)
            yield f"Remove `{place.text}` from the import", Edit(Span(source, start, end), "")


def _add_arms(match: tree.Match, patterns: list[str], module: Module) -> Edit:
    """Adds the missing arms, each with a value of the others' kind, so that the `match` still checks."""
    source, text = module.source, module.source.text
    value = _blank_value(module.types.get(match, UNKNOWN)) or source.span(match.arms[-1].value).text
    arms = [f"{pattern} => {value}" for pattern in patterns]
    closer = match.end - 1
    if match.arms and "\n" not in text[match.arms[-1].end : closer]:
        return insertion(source, match.arms[-1].end, "".join(f", {arm}" for arm in arms))
    outer = _indent(text, match.start)
    if not match.arms:
        lines = "".join(f"\n{outer}  {arm}," for arm in arms)
        return Edit(Span(source, len(text[:closer].rstrip()), closer), f"{lines}\n{outer}")
    lines = "".join(f"\n{_indent(text, match.arms[-1].start)}{arm}," for arm in arms)
    return insertion(source, text.rindex("\n", 0, closer), lines)


def _blank_value(type_: Type) -> str | None:
    """The blank value of a type. None if it has no obvious one."""
    for shape in map(base_of, shapes(type_)):
        if isinstance(shape, ArrayType):
            return "[]"
        if shape in _BLANKS:
            return _BLANKS[shape]
    return None


_BLANKS: dict[Type, str] = {STRING: '""', INTEGER: "0", NUMBER: "0", BOOLEAN: "false", NULL: "null", UNKNOWN: "null"}


def _line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return end if end >= 0 else len(text)


def _indent(text: str, offset: int) -> str:
    return re.split(r"[^ \t]", text[text.rfind("\n", 0, offset) + 1 : offset], maxsplit=1)[0]
