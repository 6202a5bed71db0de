"""Signature help."""

from __future__ import annotations

from pathlib import Path

from lsprotocol import types as lsp

from theta_interp.syntax import tree

from .descriptions import Prototype, markdown, prototype, theta_prototype
from .project import Project
from .unfinished import Cursor, look_at


def signature_help(project: Project, path: Path, offset: int) -> lsp.SignatureHelp | None:
    cursor = look_at(project, path, offset)
    for node in reversed(cursor.nodes if cursor else []):
        if cursor and isinstance(node, tree.Call | tree.MethodCall) and _in_arguments(node, cursor):
            if called := _prototype(node, cursor):
                return _help(called, _active(called, node))
    return None


def _in_arguments(call: tree.Call | tree.MethodCall, cursor: Cursor) -> bool:
    has_options = isinstance(call, tree.Call) and call.options is not None  # all that follows the cursor is cut off
    return bool(call.arguments) and call.arguments[0].start <= cursor.offset and not has_options


def _prototype(call: tree.Call | tree.MethodCall, cursor: Cursor) -> Prototype | None:
    module = cursor.module
    if isinstance(call, tree.Call) and (callee := module.invokes.get(call)):
        theta = theta_prototype("invoke", callee.module)
        return theta._replace(parameters=[module.source.span(call.arguments[0]).text, *theta.parameters])
    referent = module.referents.get(call.callee if isinstance(call, tree.Call) else call.name)
    return prototype(referent) if referent else None


def _active(called: Prototype, call: tree.Call | tree.MethodCall) -> int:
    """The cursor is in the last argument, or in its last field."""
    last = call.arguments[-1]
    if called.by_name:
        written = last.fields[-1].name.text if isinstance(last, tree.Object) and last.fields else ""
        names = [parameter.partition(":")[0].rstrip("?") for parameter in called.parameters]
        given = {field.name.text for field in last.fields} if isinstance(last, tree.Object) else set()
        return names.index(written) if written in names else next((i for i, n in enumerate(names) if n not in given), 0)
    position = len(call.arguments) - 1
    return min(position, max(len(called.parameters) - 1, 0)) if called.variadic else position


def _help(called: Prototype, active: int) -> lsp.SignatureHelp:
    parameters = [lsp.ParameterInformation(parameter) for parameter in called.parameters]
    information = lsp.SignatureInformation(str(called), markdown(called.doc) if called.doc else None, parameters)
    return lsp.SignatureHelp([information], active_signature=0, active_parameter=active)
