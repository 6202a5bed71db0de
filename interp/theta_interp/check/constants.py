"""Lets a `fn` read the file's constants: the variables without `mut` whose values need no effect.

A constant that a `fn` reads becomes a function without parameters. So it has a value before its `let` is reached, and
on a worker, where the top level never runs.
"""

from __future__ import annotations

from ..syntax import tree
from . import statements
from .builtins import EFFECTS, FUNCTIONS
from .model import Function, Symbol, Variable
from .scope import Scope

_NOT_CONSTANT = tree.Query | tree.Agent | tree.ParFor | tree.Try | tree.Return | tree.Defer | tree.Broken
_MOST_CHAINED = 32  # constants, each of which is made of the one before


def find(name: str, scope: Scope) -> Variable | None:
    """The constant of that name, if the file declares just one variable so."""
    lets = scope.module.lets.get(name, [])
    return _hoisted(lets[0], scope, 0) if scope.function and not scope.is_constant and len(lets) == 1 else None


def note_use(name: tree.Name, variable: Variable, scope: Scope) -> None:
    if scope.function and (function := scope.module.constants.get(variable)):
        scope.function.calls.setdefault(function, tree.Call(name.start, name.end, name, None, [], None))


def _hoisted(let: tree.Let, user: Scope, depth: int) -> Variable | None:
    module = user.module
    if let not in module.hoisted:
        module.hoisted[let] = None  # for a `fn` that it calls, and that reads it
        if let.value and not let.binder.mutable and depth < _MOST_CHAINED:
            module.hoisted[let] = _checked(let, let.value, user, depth)
    return module.hoisted[let]


def _checked(let: tree.Let, value: tree.Expression, user: Scope, depth: int) -> Variable | None:
    if not all(_needs_no_effect(node, user) for node in tree.walk(value)):
        return None
    module, name, nodes = user.module, let.binder.name, list(tree.walk(value))
    labels = {node.name for node in nodes if isinstance(node, tree.Field | tree.Member | tree.MethodCall | tree.Binder)}
    read: dict[str, Symbol] = {}
    for node in nodes:
        if not isinstance(node, tree.Name) or node in labels:
            continue
        earlier = [each for each in module.lets.get(node.text, ()) if each.start < let.start]
        if earlier:
            variable = _hoisted(earlier[-1], user, depth + 1)
            if not variable:
                return None
            read[node.text] = variable
    declaration = tree.Function(
        let.start, let.end, name, [], None, False, None, tree.Block(let.start, let.end, [value])
    )
    function = Function(name.text, module.source.span(name), declaration, module, "", is_checked=True)
    scope = Scope(module, user.workspace, function)
    scope.locals[0].update(read)
    scope.is_constant = True
    statements.check_let(let, scope)
    constant = module.referents.get(name)
    if not isinstance(constant, Variable):
        return None
    module.constants[constant] = function
    return constant


def _needs_no_effect(node: tree.Node, scope: Scope) -> bool:
    if isinstance(node, tree.MethodCall):
        return node.name.text != "fork"
    if not isinstance(node, tree.Call):
        return not isinstance(node, _NOT_CONSTANT)
    name, callee = node.callee.text, scope.module.names.get(node.callee.text)
    if not isinstance(callee, Function):
        return callee is None and name in ("Ok", "Err", *FUNCTIONS) and name not in EFFECTS
    scope.workspace.infer(callee)
    return all(each.is_checked and not (each.has_effects or each.node.subagent) for each in callee.reachable())
