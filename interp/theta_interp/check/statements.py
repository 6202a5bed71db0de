"""Checks statements."""

from __future__ import annotations

from .. import codes
from ..limits import MAX_TREE_DEPTH
from ..syntax import tree
from . import expressions, operators
from .annotations import resolve_type
from .model import Unresolved, Variable
from .relations import widen
from .scope import Scope
from .types import (
    INTEGER,
    NULL,
    UNKNOWN,
    VOID,
    ArrayType,
    ResultType,
    Type,
    as_certain_as,
    inferred,
    shape_of,
    shapes,
    union,
)


def check_block(block: tree.Block, scope: Scope, expected: Type | None = None, tail_is_used: bool = True) -> Type:
    """Returns the type of the block's tail, which `expected` is meant for."""
    scope.locals.append({})
    tail, previous = block.tail, None
    type_: Type = NULL
    for statement in block.statements:
        if isinstance(previous, tree.Return):
            scope.report(codes.UNREACHABLE_CODE, statement)
        previous = statement
        if not isinstance(statement, tree.Expression):
            _check(statement, scope)
        elif statement is tail and (tail_is_used or isinstance(tree.ungroup(statement), tree.Query)):
            type_ = expressions.infer(statement, scope, expected)
        else:
            _discard(statement, scope)
    scope.locals.pop()
    return type_


def always_returns(statement: tree.Statement | None) -> bool:
    while isinstance(statement, tree.If):
        if not always_returns(statement.then):
            return False
        statement = statement.otherwise
    if isinstance(statement, tree.Block):
        return bool(statement.statements) and always_returns(statement.statements[-1])
    return isinstance(statement, tree.Return)


def _discard(node: tree.Expression, scope: Scope) -> None:
    type_ = expressions.infer(node, scope)
    if isinstance(tree.ungroup(node), tree.Query):
        report_discarded(node, scope)
    elif isinstance(node, tree.Call) and isinstance(shape_of(type_), ResultType):
        scope.report(codes.UNUSED_RESULT, node).fix("Add `?`", node.end, node.end, "?")


def report_discarded(query: tree.Expression, scope: Scope) -> None:
    scope.report(codes.DISCARDED_QUERY_RESULT, query).fix("Add `?`", query.end, query.end, "?")


def _check(node: tree.Statement, scope: Scope) -> None:
    match node:
        case tree.Let():
            _let(node, scope)
        case tree.Assign():
            _assign(node, scope)
        case tree.If():
            _if(node, scope)
        case tree.Return():
            _return(node, scope)
        case tree.While():
            operators.check_condition(node.condition, scope)
            _loop_body(node.body, scope)
        case tree.For():
            element = element_type(node.items, scope)
            with scope.nested():
                bind_loop_variables(node, element, scope)
                _loop_body(node.body, scope)
        case tree.Jump():
            _jump(node, scope)
        case tree.Function():
            scope.report(codes.NESTED_FN, node.name)
            _excuse([node.name], scope)
        case tree.Import():
            scope.report(codes.EXPORT_NOT_TOP_LEVEL if node.exported else codes.IMPORT_NOT_TOP_LEVEL, node)
            _excuse([specifier.local for specifier in node.specifiers], scope)
        case tree.Broken():
            scope.module.used.update(symbol for name in node.mentions if (symbol := scope.find(name)))
            _excuse(node.declares, scope)


def _excuse(names: list[tree.Name], scope: Scope) -> None:
    """Declares the names of a statement that has been reported, so that their uses are not."""
    for name in names:
        scope.locals[-1][name.text] = Unresolved(name.text, scope.module.source.span(name))


def _let(node: tree.Let, scope: Scope) -> None:
    binder, name = node.binder, node.binder.name.text
    declared = resolve_type(binder.type, scope.module) if binder.type else None
    if node.value is None:
        scope.report(codes.LET_WITHOUT_INITIALISER, node, name=name)
        _excuse([binder.name], scope)
        return
    actual = expressions.infer(node.value, scope, declared)
    if binder.type and declared:
        if found := scope.require(node.value, actual, declared, codes.LET_RHS_TYPE_MISMATCH, narrows=True, name=name):
            found.see(scope.module.source.span(binder.type))
            if found.severity == "warning":  # the program will run, and the variable holds what it is given
                declared = inferred(actual)
    scope.bind(binder, "variable", declared or widen(actual))


def _assign(node: tree.Assign, scope: Scope) -> None:
    target = node.target
    variable = expressions.resolve(target, scope) if isinstance(target, tree.Name) else None
    if not isinstance(variable, Variable):
        if not isinstance(target, tree.Name):
            scope.report(codes.ASSIGNMENT_TO_MEMBER_OR_INDEX, target)
            expressions.infer(target, scope)
        elif variable and not isinstance(variable, Unresolved):
            scope.report(codes.IMMUTABLE_REBINDING, target, name=target.text, advice="only a `let mut` can be")
        expressions.infer(node.value, scope)
        return
    scope.module.types[target] = variable.type
    if variable.lane < scope.lane and variable.mutable:
        scope.report(codes.PAR_SHARED_MUTATION, target, name=variable.name).see(variable.span)
    elif not variable.mutable:
        _report_immutable(target, variable, scope)
    code = codes.REASSIGN_RHS_TYPE_MISMATCH
    if node.operator:
        scope.module.used.add(variable)
        operand = expressions.infer(node.value, scope)
        reported = len(scope.report.found)
        actual = operators.arithmetic(node.operator, target, variable.type, node.value, operand, scope)
        if node.operator in "/%" or len(scope.report.found) > reported:  # pi-theta judges only the operand there
            actual = operand
    else:
        with scope.elements_as(code):
            actual = expressions.infer(node.value, scope, expressions.unless_text(variable.type))
    if found := scope.require(node.value, actual, variable.type, code, narrows=True, name=variable.name):
        found.see(variable.span)


def _report_immutable(target: tree.Node, variable: Variable, scope: Scope) -> None:
    name, start = variable.name, variable.span.start
    if variable.kind == "variable":
        found = scope.report(codes.IMMUTABLE_REBINDING, target, name=name, advice=f"declare it with `let mut {name}`")
        found.fix("Add `mut`", start, start, "mut ")
    else:
        advice = f"it is a {variable.kind}; copy it first with `let mut {name} = {name}`"
        found = scope.report(codes.IMMUTABLE_REBINDING, target, name=name, advice=advice)
    found.see(variable.span)


def _if(node: tree.If, scope: Scope) -> None:
    branch: tree.If | tree.Block | None = node
    depth = scope.depth
    while isinstance(branch, tree.If):
        scope.depth += 1
        if scope.depth >= MAX_TREE_DEPTH - 1:
            scope.report(codes.NESTING_TOO_DEEP, branch.condition, limit=MAX_TREE_DEPTH)
            branch = None
            break
        operators.check_condition(branch.condition, scope)
        check_block(branch.then, scope, tail_is_used=False)
        branch = branch.otherwise
    if branch:
        check_block(branch, scope, tail_is_used=False)
    scope.depth = depth


def _loop_body(body: tree.Block, scope: Scope) -> None:
    scope.loops += 1
    check_block(body, scope, tail_is_used=False)
    scope.loops -= 1


def element_type(items: tree.Expression, scope: Scope) -> Type:
    actual = operators.infer_operand(items, scope)
    scope.require(items, actual, ArrayType(UNKNOWN), codes.NON_ARRAY_ITERAND)
    return as_certain_as(actual, union(shape.element for shape in shapes(actual) if isinstance(shape, ArrayType)))


def bind_loop_variables(node: tree.For | tree.ParFor, element: Type, scope: Scope) -> None:
    for binder, type_ in ((node.item, element), (node.index, INTEGER)):
        if binder:
            scope.bind(binder, "loop variable", type_)
            if binder.type:
                advice = "remove it; the type comes from the array"
                scope.report(codes.UNSUPPORTED_FEATURE, binder.type, feature="types on loop variables", advice=advice)


def _jump(node: tree.Jump, scope: Scope) -> None:
    if scope.loops:
        return
    if scope.lane:
        scope.report(codes.PAR_BREAK_CONTINUE, node, keyword=node.keyword)
    else:
        scope.report(codes.BREAK_OUTSIDE_LOOP if node.keyword == "break" else codes.CONTINUE_OUTSIDE_LOOP, node)


def _return(node: tree.Return, scope: Scope) -> None:
    declared = scope.function.declared if scope.function else None
    type_ = expressions.infer(node.value, scope, None if declared is VOID else declared) if node.value else NULL
    if scope.lane:
        scope.report(codes.PAR_RETURN_IN_BODY, node)
    elif node.value:
        scope.returns.append((node.value, type_))
    elif declared is not VOID:
        scope.report(codes.BARE_RETURN_IN_NON_VOID, node).fix("Return `null`", node.end, node.end, " null")
