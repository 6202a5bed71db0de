"""Renames a name wherever it is used, or refuses if the program would then mean something else."""

from __future__ import annotations

from collections import Counter

from lsprotocol import types as lsp

from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.model import Function, Module, Referent, Tool, Variable
from theta_interp.check.types import Field, NamedType
from theta_interp.source import Source
from theta_interp.syntax import tree
from theta_interp.syntax.parser import parse
from theta_interp.syntax.tokens import NAME, RESERVED

from .editor import Edit, Editor
from .links import link_at
from .moves import rename_file
from .nodes import is_shorthand
from .occurrences import Occurrence, all_occurrences, occurrence_at
from .project import Snapshot, is_installed
from .refusal import Refusal


def prepare_rename(editor: Editor, module: Module, offset: int) -> lsp.PrepareRenamePlaceholder | None:
    link = link_at(module, offset)
    found = link or _renameable(module, offset)
    return found and lsp.PrepareRenamePlaceholder(editor.range(found.span), found.span.text)


def rename(editor: Editor, module: Module, offset: int, new: str) -> lsp.WorkspaceEdit | None:
    """Renames a name or a file. A plain name for a path in `tools:` renames only the tool."""
    snapshot = Snapshot(editor.project)
    module = snapshot.check(module.path)
    if link := link_at(module, offset):
        if not (link.tool and NAME.fullmatch(new)):
            return rename_file(editor, link, new)
        offset = link.tool.span.start
    origin = _renameable(module, offset)
    if origin is None:
        return None
    if not NAME.fullmatch(new):
        raise Refusal(f"`{new}` is not a name; use letters, digits and `_`, and start with a letter or `_`")
    if new in RESERVED and not isinstance(origin.referent, Field):
        raise Refusal(f"`{new}` is a keyword; choose another name")

    everywhere = all_occurrences(origin, snapshot)
    alias = _alias_behind(origin)
    edits: dict[Module, list[Edit]] = {}
    for each in everywhere:
        if _alias_behind(each) is alias:
            edits.setdefault(each.module, []).append(Edit(each.span, _replacement(each, new)))
    for each_module in edits:
        if each_module is not module and is_installed(each_module.path):
            raise Refusal(f"`{origin.name.text}` belongs to an installed package, and cannot be renamed here")
        _check_parses(each_module, origin.referent.name if alias is None else alias.text)
    _check_same_meaning(editor, edits, new)
    return lsp.WorkspaceEdit(editor.changes(edit for group in edits.values() for edit in group))


def _renameable(module: Module, offset: int) -> Occurrence | None:
    found = occurrence_at(module, offset)
    if found and found.declaration is None and isinstance(found.referent, Tool):
        raise Refusal(f"`{found.name.text}` is a tool of the theta that uses this library, and cannot be renamed here")
    if found and found.declaration is None:
        raise Refusal(f"`{found.name.text}` is built in, and cannot be renamed")
    return found


def _alias_behind(occurrence: Occurrence) -> tree.Name | None:
    """The name after the `as` that an occurrence owes its spelling to. None means the declaration's own name."""
    module, name, referent = occurrence
    if not isinstance(referent, Function | NamedType):
        return None
    for statement, library in module.imports.items():
        for specifier in statement.specifiers:
            if name is specifier.alias:
                return name
            if name is specifier.name:
                return _alias_named(library, name.text, exported=True)
    return None if occurrence.is_declaration else _alias_named(module, name.text, exported=False)


def _alias_named(module: Module, spelling: str, exported: bool) -> tree.Name | None:
    for statement, library in module.imports.items():
        for specifier in statement.specifiers if statement.exported == exported else ():
            if specifier.local.text == spelling:
                return specifier.alias or _alias_named(library, specifier.name.text, exported=True)
    return None


def _replacement(occurrence: Occurrence, new: str) -> str:
    module, name, referent = occurrence
    if isinstance(referent, Tool) and occurrence.is_declaration:
        has_alias = module.source.text[: name.start].split()[-1] == "as"
        return new if has_alias else f"{name.text} as {new}"
    if is_shorthand(module, name.start):
        return f"{new}: {name.text}" if isinstance(referent, Field) else f"{name.text}: {new}"
    return new if occurrence.span.text == name.text else f'"{new}"'  # the key of a field may be in quotes


def _check_parses(module: Module, name: str) -> None:
    for node in tree.walk(module.parsed.body):
        if isinstance(node, tree.Broken) and name in node.mentions:
            place = module.source.span(node).describe(module.path.parent)
            raise Refusal(f"{place} has a syntax error and mentions `{name}`; mend that first")


def _check_same_meaning(editor: Editor, edits: dict[Module, list[Edit]], new: str) -> None:
    """Checks the program as it would be after the edits."""
    trees = {module.path: parse(_edited(module.source, group)) for module, group in edits.items()}
    trial = Snapshot(editor.project, trees)
    for before in edits:
        after = trial.check(before.path)
        added = _problems(after) - _problems(before)
        if problem := next((found for found in after.report.found if found.code in added), None):
            place = problem.span.describe(before.path.parent)
            raise Refusal(f"that would cause a mistake at {place}: {problem.message}")
        if _bindings(after) != _bindings(before):
            raise Refusal(f"`{new}` already means something else in {before.path.name}; choose another name")


def _edited(source: Source, edits: list[Edit]) -> Source:
    """The edits are in the order of the source."""
    pieces: list[str] = []
    position = 0
    for span, text in edits:
        pieces += (source.text[position : span.start], text)
        position = span.end
    return Source(source.path, "".join(pieces) + source.text[position:])


def _problems(module: Module) -> Counter[str]:
    return Counter(found.code for found in module.report.found if found.code not in UNUSED_CODES)


def _bindings(module: Module) -> list[int]:
    """Which of a file's names mean the same thing, however they are spelt."""
    numbers: dict[Referent, int] = {}
    # In `{ title }` the key shares its place with the variable, and comes first as it does when written out.
    names = sorted(module.referents, key=lambda name: (name.start, isinstance(module.referents[name], Variable)))
    return [numbers.setdefault(module.referents[name], len(numbers)) for name in names]
