"""Shows the types that the checker has inferred: of variables, and of what functions give."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types as lsp

from theta_interp.check.model import Function, Module, Variable
from theta_interp.check.types import UNKNOWN, Type, describe
from theta_interp.syntax import tree

from .editor import Editor

_WIDEST = 48


def inlay_hints(editor: Editor, module: Module, start: int, end: int) -> list[lsp.InlayHint]:
    return [
        _hint(editor.position(module.source, offset), describe(type_))
        for statement in module.parsed.body.statements
        if statement.start <= end and start <= statement.end
        for offset, type_ in _inferred(statement, module)
        if start <= offset <= end and type_ is not UNKNOWN
    ]


def _hint(position: lsp.Position, type_: str) -> lsp.InlayHint:
    if len(type_) <= _WIDEST:
        return lsp.InlayHint(position, f": {type_}", lsp.InlayHintKind.Type)
    return lsp.InlayHint(position, f": {type_[: _WIDEST - 1]}…", lsp.InlayHintKind.Type, tooltip=type_)


def _inferred(statement: tree.Statement, module: Module) -> Iterator[tuple[int, Type]]:
    obvious: set[tree.Node] = set()
    for node in tree.walk(statement):
        match node:
            case tree.Let(value=tree.Object(schema=tree.Name())):  # its type is written right there
                obvious.add(node.binder)
            case tree.FieldPattern() if node.pattern.start == node.start:  # `{ title: string }` would read as a pattern
                obvious.add(node.pattern)
            case tree.Binder(type=None) if node not in obvious:
                if isinstance(variable := module.referents.get(node.name), Variable):
                    yield node.name.end, variable.type
            case tree.Function(returns=None) if isinstance(function := module.referents.get(node.name), Function):
                header_end = (node.settings or node.body).start
                yield module.source.text.rindex(")", 0, header_end) + 1, function.gives
