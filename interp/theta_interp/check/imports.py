"""Binds the names of `import` and `export`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .. import codes
from ..syntax import tree
from ..syntax.tokens import RESERVED
from .model import Module, Symbol, Unresolved
from .types import NamedType, named_types_in

if TYPE_CHECKING:
    from .workspace import Workspace

_GENERATED_NAME = re.compile(r"__(inline|theta_respond|theta_bind)_[0-9a-f]{16}|__theta_callee_[0-9a-f]{16}__\w+")


def declare_import(node: tree.Import, module: Module, workspace: Workspace) -> None:
    if node.exported and not module.is_library:
        module.report(codes.EXPORT_IN_THETA, node)
    library = workspace.library(module, node.path)
    if library:
        module.imports[node] = library
    table = module.exports if node.exported and module.is_library else module.names
    for specifier in node.specifiers:
        local = specifier.local
        symbol = _find(specifier, node, library, module) or Unresolved(local.text, module.source.span(local))
        module.referents[specifier.name] = module.referents[local] = symbol
        is_repeated = local.text in table and not node.exported
        earlier = table.setdefault(local.text, symbol)
        if is_repeated or earlier is not symbol:
            module.report(codes.IMPORT_NAME_COLLISION, local, name=local.text).see(earlier.span, "by this")
        elif _GENERATED_NAME.fullmatch(local.text):
            module.report(codes.IMPORT_RESERVED_SYNTHESISED_NAME, local, name=local.text)
        elif local.text in RESERVED:
            module.report(codes.RESERVED_KEYWORD_AS_IDENTIFIER, local, name=local.text)
        elif specifier.alias and isinstance(symbol, NamedType):
            for other in named_types_in(symbol):
                if other.name == local.text and other is not symbol:
                    module.report(codes.IMPORTED_TYPE_NAME_COLLISION, local, name=local.text).see(other.span)


def _find(specifier: tree.Specifier, node: tree.Import, library: Module | None, module: Module) -> Symbol | None:
    name = specifier.name.text
    if library is None or library.parsed.body_start < 0:
        return None
    if name not in library.exports:
        found = module.report(codes.IMPORT_UNKNOWN_SYMBOL, specifier.name, path=node.path.value, name=name)
        found.suggest(name, library.exports)
    return library.exports.get(name)
