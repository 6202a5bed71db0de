"""Signature help."""

from __future__ import annotations

from pathlib import Path

from lsprotocol import types as lsp

from theta_interp.check.builtins import Signature
from theta_interp.syntax import tree

from .descriptions import Prototype, prototype, theta_prototype
from .editor import Editor
from .generics import for_call
from .unfinished import Cursor, look_at


def signature_help(editor: Editor, path: Path, offset: int) -> lsp.SignatureHelp | None:
    cursor = look_at(editor.project, path, offset)
    if cursor is None:
        return None
    for node in reversed(cursor.nodes):
        if isinstance(node, tree.Call | tree.MethodCall) and _in_arguments(node, cursor):
            if called := _prototype(node, cursor):
                return _help(editor, called, _active(called, node, cursor))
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
    if isinstance(referent, Signature):
        referent = for_call(referent, call, module)
    return prototype(referent) if referent else None


def _active(called: Prototype, call: tree.Call | tree.MethodCall, cursor: Cursor) -> int:
    position = sum(argument.start <= cursor.offset for argument in call.arguments) - 1
    if called.by_name:
        return _active_field(called, call.arguments[position])
    return min(position, max(len(called.parameters) - 1, 0)) if called.variadic else position


def _active_field(called: Prototype, argument: tree.Expression) -> int:
    """The cursor is in the last field. If that has no known name yet, the first that is missing is meant."""
    names = [parameter.partition(":")[0].rstrip("?") for parameter in called.parameters]
    given = [field.name.text for field in argument.fields] if isinstance(argument, tree.Object) else []
    if given and given[-1] in names:
        return names.index(given[-1])
    return next((position for position, name in enumerate(names) if name not in given), 0)


def _help(editor: Editor, called: Prototype, active: int) -> lsp.SignatureHelp:
    parameters = [lsp.ParameterInformation(parameter) for parameter in called.parameters]
    doc = editor.markup("signature_help.signature_information.documentation_format", called.doc)
    information = lsp.SignatureInformation(str(called), doc if called.doc else None, parameters)
    return lsp.SignatureHelp([information], active_signature=0, active_parameter=active)
