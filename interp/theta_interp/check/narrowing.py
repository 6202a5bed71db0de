"""Follows comparisons with `null`, so that code behind one may use the value."""

from __future__ import annotations

from ..syntax import tree
from .model import Variable
from .scope import Scope
from .types import NULL, UNKNOWN, Type, shapes, without_null

Path = tuple[object, ...]  # a variable, and the names of the fields that are read from it


def non_null_if(condition: tree.Expression, holds: bool, scope: Scope) -> frozenset[Path]:
    """All that is known not to be null, once the checked condition has turned out that way."""
    found, pending = set(scope.non_null), [(condition, holds)]
    while pending:
        node, holds = pending.pop()
        match tree.ungroup(node):
            case tree.Unary(operator="!", operand=operand):
                pending.append((operand, not holds))
            case tree.Binary(operator=operator, left=left, right=right) if operator == ("&&" if holds else "||"):
                pending += [(left, holds), (right, holds)]
            case (
                tree.Binary(operator=operator, left=compared, right=tree.Literal(value=None))
                | tree.Binary(operator=operator, left=tree.Literal(value=None), right=compared)
            ):
                path = path_of(compared, scope)
                if path and operator == ("!=" if holds else "=="):
                    found.add(path)
    return frozenset(found)


def set_at_end(body: tree.Block, scope: Scope) -> set[Path]:
    """What a checked block leaves not null with its last statement, as in `if x == null { x = "a" }`."""
    match body.statements[-1:]:
        case [tree.Assign(target=target, value=value)]:
            path, given = path_of(target, scope), shapes(scope.module.types.get(value, UNKNOWN))
            if path and NULL not in given and UNKNOWN not in given:
                return {path}
    return set()


def narrowed(node: tree.Expression, type_: Type, scope: Scope) -> Type:
    return without_null(type_) if scope.non_null and path_of(node, scope) in scope.non_null else type_


def path_of(node: tree.Expression, scope: Scope) -> Path | None:
    names: list[str] = []
    while isinstance(node, tree.Member):
        names.insert(0, node.name.text)
        node = node.target
    variable = scope.module.referents.get(node) if isinstance(node, tree.Name) else None
    return (variable, *names) if isinstance(variable, Variable) else None


def forget(variable: Variable, scope: Scope) -> None:
    scope.non_null = frozenset(path for path in scope.non_null if path[0] is not variable)


def forget_assigned_in(body: tree.Node, scope: Scope) -> None:
    """A loop's body starts again after its own assignments."""
    for node in tree.walk(body) if scope.non_null else ():
        if isinstance(node, tree.Assign) and isinstance(node.target, tree.Name):
            if isinstance(variable := scope.find(node.target.text), Variable):
                forget(variable, scope)
