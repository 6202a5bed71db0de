"""Checks statements."""

from __future__ import annotations

from collections.abc import Callable
from typing import assert_never

from .. import codes
from ..limits import MAX_NESTED_DEFERS, MAX_TREE_DEPTH
from ..syntax import tree
from . import expressions, matching, narrowing, operators
from .annotations import resolve_type
from .builtins import Signature, takes_lambda
from .model import Tool, Unresolved, Variable
from .relations import join, widen
from .scope import Scope
from .types import (
    INTEGER,
    NULL,
    NUMBER,
    UNKNOWN,
    VOID,
    ArrayType,
    MapType,
    ResultType,
    Type,
    as_certain_as,
    shape_of,
    shapes,
    uncertain,
    union,
    unwrapped,
)


def check_block(block: tree.Block, scope: Scope, expected: Type | None = None, tail_is_used: bool = True) -> Type:
    """Returns the type of the block's tail, which `expected` is meant for."""
    scope.locals.append({})
    tail, previous = scope.module.tail(block), None
    defers, non_null, around = scope.defers, scope.non_null, scope.statement
    scope.defers += any(isinstance(statement, tree.Defer) for statement in block.statements)
    type_: Type = NULL
    for statement in block.statements:
        if isinstance(previous, tree.Return):
            scope.report(codes.UNREACHABLE_CODE, statement)
        previous = scope.statement = statement
        if tail and isinstance(statement, tree.If) and statement is block.statements[-1]:
            type_ = expressions.infer(tail, scope, expected)
        elif not isinstance(statement, tree.Expression):
            _check(statement, scope)
        elif statement is tail and (tail_is_used or isinstance(tree.ungroup(statement), tree.Query)):
            type_ = expressions.infer(statement, scope, expected)
        else:
            _discard(statement, scope)
    scope.locals.pop()
    scope.defers, scope.non_null, scope.statement = defers, non_null & scope.non_null, around
    return type_


def take_last_if_as_value(block: tree.Block, scope: Scope) -> None:
    last = block.statements[-1] if block.statements else None
    if isinstance(last, tree.If) and _branches(last)[-1][0] is None and not tree.leaves(last):
        scope.module.meanings[last] = tree.IfValue(last.start, last.end, last)


def report_dropped_if(block: tree.Block, scope: Scope) -> None:
    """For a checked body whose last `if` gives nothing, though it looks as if it did."""
    last = block.statements[-1] if block.statements else None
    if not isinstance(last, tree.If) or last in scope.module.meanings:
        return
    branches = _branches(last)
    tails = [body.tail for _, body in branches if not tree.leaves(body)]
    is_done_for_effect = any(tail is None or _is_for_effect(tail, scope) for tail in tails)
    if branches[-1][0] is None and tails and not is_done_for_effect:
        found = scope.report(codes.IF_VALUE_DROPPED, tree.Node(last.start, last.condition.end))
        found.fix("Make it a value", last.start, last.end, f"({scope.module.source.span(last).text})")


def _is_for_effect(tail: tree.Expression, scope: Scope) -> bool:
    """Whether a branch may well end so with no thought of its value."""
    module, function = scope.module, scope.function
    inner = tail.operand if isinstance(tail, tree.Try) else tail
    if not isinstance(inner, tree.Query | tree.Call | tree.Match):
        return False
    if function and function.declared and not scope.lane:
        return False
    callee = module.referents.get(inner.callee) if isinstance(inner, tree.Call) else None
    is_tool = isinstance(callee, Tool) and callee.kind != "theta"
    is_read_in_chat = module.header.mode == "prompt" and not scope.lane and not (function and function.node.subagent)
    gives_nothing = shape_of(unwrapped(module.types.get(tail, NULL))) in (NULL, UNKNOWN)
    return is_tool or is_read_in_chat or gives_nothing or isinstance(inner, tree.Match)


def _branches(node: tree.If) -> list[tuple[tree.Expression | None, tree.Block]]:
    """Each condition with its block. That of `else` is None."""
    found: list[tuple[tree.Expression | None, tree.Block]] = []
    branch: tree.If | tree.Block | None = node
    while isinstance(branch, tree.If):
        found.append((branch.condition, branch.then))
        branch = branch.otherwise
    return [*found, (None, branch)] if branch else found


def infer_branch(block: tree.Block, scope: Scope, expected: Type | None) -> Type:
    """A block whose value is used. Without one, that is null."""
    take_last_if_as_value(block, scope)
    with scope.within(in_literal=False):
        type_ = check_block(block, scope, expected)
    is_broken = any(isinstance(statement, tree.Broken) for statement in block.statements[-1:])
    return UNKNOWN if is_broken else type_ if scope.module.tail(block) else uncertain(NULL)


def infer_if(node: tree.If, scope: Scope, expected: Type | None, is_used: bool = True) -> Type:
    if is_used and _branches(node)[-1][0] is not None:
        scope.report(codes.IF_VALUE_WITHOUT_ELSE, tree.Node(node.start, node.condition.end))
    type_ = join(_if(node, scope, lambda body: infer_branch(body, scope, expected)))
    return uncertain(type_) if node in scope.module.meanings else type_  # pi-theta runs that, whatever its types


def _discard(node: tree.Expression, scope: Scope) -> None:
    if isinstance(node, tree.Match):
        scope.module.types[node] = matching.infer_match(node, scope, None, is_used=False)
        return
    type_ = expressions.infer(node, scope)
    if isinstance(tree.ungroup(node), tree.Query):
        report_discarded(node, scope)
    elif isinstance(node, tree.Call | tree.ParFor) and isinstance(shape_of(type_), ResultType):
        scope.report(codes.UNUSED_RESULT, node).fix("Add `?`", node.end, node.end, "?")
    elif isinstance(node, tree.ParFor):
        found = scope.report(codes.LANES_UNCHECKED, tree.Node(node.start, node.items.end))
        checked = f"for result in {scope.module.source.span(node).text} {{ result? }}"
        found.fix("Stop if a lane has failed", node.start, node.end, checked)
    elif isinstance(node, tree.MethodCall) and node.name.text == "map" and _holds_results(type_):
        scope.report(codes.UNUSED_RESULT, node).hint = "write a `for` loop, with `?` after the call in it"
    elif isinstance(node, tree.MethodCall):
        _report_unused_value(node, scope)


def _holds_results(type_: Type) -> bool:
    return isinstance(shape := shape_of(type_), ArrayType) and isinstance(shape_of(shape.element), ResultType)


def _report_unused_value(node: tree.MethodCall, scope: Scope) -> None:
    signature = scope.module.referents.get(node.name)
    if isinstance(signature, Signature) and takes_lambda(signature) and signature.name not in ("filter", "sortedBy"):
        return  # its lambda may have effects
    target = node.target.text if isinstance(node.target, tree.Name) else "x"
    if signature or scope.module.types.get(node.target) is UNKNOWN:
        found = scope.report(codes.UNUSED_VALUE, node, name=node.name.text, target=target)
        if isinstance(node.target, tree.Name):
            found.fix(f"Assign it to `{target}`", node.start, node.start, f"{target} = ")


def report_discarded(query: tree.Expression, scope: Scope) -> None:
    scope.report(codes.DISCARDED_QUERY_RESULT, query).fix("Add `?`", query.end, query.end, "?")


def _check(node: tree.Command, scope: Scope) -> None:
    match node:
        case tree.Let() if constant := scope.module.hoisted.get(node):
            scope.locals[-1][constant.name] = constant
        case tree.Let():
            check_let(node, scope)
        case tree.Assign():
            _assign(node, scope)
        case tree.If():
            _if(node, scope, lambda body: check_block(body, scope, tail_is_used=False))
        case tree.Return():
            _return(node, scope)
        case tree.While():
            narrowing.forget_assigned_in(node.body, scope)
            with scope.within(in_condition=True):
                operators.check_condition(node.condition, scope)
            with scope.within(non_null=narrowing.non_null_if(node.condition, True, scope)):
                _loop_body(node.body, scope)
        case tree.Defer():
            _defer(node, scope)
        case tree.For():
            element = element_type(node.items, scope)
            narrowing.forget_assigned_in(node.body, scope)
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
        case tree.Schema() | tree.Enum():
            pass  # declared with the file's own
        case _:
            assert_never(node)


def _excuse(names: list[tree.Name], scope: Scope) -> None:
    """Declares the names of a statement that has been reported, so that their uses are not."""
    for name in names:
        scope.locals[-1][name.text] = Unresolved(name.text, scope.module.source.span(name))


def check_let(node: tree.Let, scope: Scope) -> None:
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
                declared = uncertain(actual)
        scope.guard(node.value, actual, declared)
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
        if shape_of(variable.type) in (INTEGER, NUMBER):  # others may change their kind, as `let mut best = null` does
            scope.guard(node.value, actual, variable.type)
    narrowing.forget(variable, scope)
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


def _if(node: tree.If, scope: Scope, check_body: Callable[[tree.Block], Type]) -> list[Type]:
    """Gives the types of the branches that come to their end."""
    types, depth, before = [], scope.depth, scope.non_null
    after: list[frozenset[narrowing.Path]] = []
    for condition, body in _branches(node):
        scope.depth += 1
        if scope.depth >= MAX_TREE_DEPTH - 1:
            scope.report(codes.NESTING_TOO_DEEP, condition or body, limit=MAX_TREE_DEPTH)
            break
        otherwise = None
        if condition:
            operators.check_condition(condition, scope)
            otherwise = narrowing.non_null_if(condition, False, scope)
            scope.non_null = narrowing.non_null_if(condition, True, scope)
        type_ = check_body(body)
        if not tree.leaves(body):
            types.append(type_)
            after.append(scope.non_null | narrowing.set_at_end(body, scope))
        scope.non_null = before if otherwise is None else otherwise
    else:
        if condition:  # with no `else`, no branch may be taken
            after.append(scope.non_null)
    scope.depth, scope.non_null = depth, frozenset.intersection(*after) if after else before
    return types


def _loop_body(body: tree.Block, scope: Scope) -> None:
    with scope.within(loops=scope.loops + 1, in_condition=False):
        check_block(body, scope, tail_is_used=False)


def _defer(node: tree.Defer, scope: Scope) -> None:
    scope.note_effect()
    if scope.defers > MAX_NESTED_DEFERS:
        found = scope.report(codes.NESTING_TOO_DEEP, tree.Node(node.start, node.body.start), limit=MAX_NESTED_DEFERS)
        found.hint = "move the inner block with its `defer` to a `fn`"
    with scope.within(loops=0, enclosure="a `defer`", in_defer=True, in_condition=False):
        check_block(node.body, scope, tail_is_used=False)


def element_type(items: tree.Expression, scope: Scope) -> Type:
    actual = operators.infer_operand(items, scope)
    found = scope.require(items, actual, ArrayType(UNKNOWN), codes.NON_ARRAY_ITERAND)
    if found and isinstance(shape_of(actual), MapType):
        found.hint = "loop over its `.entries()`, each of which has a `key` and a `value`"
        found.fix("Add `.entries()`", items.end, items.end, ".entries()")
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
        if scope.in_condition:
            scope.report(codes.JUMP_IN_CONDITION, node, keyword=node.keyword)
    elif scope.enclosure:
        _report_enclosed(node, node.keyword, scope)
    elif scope.lane:
        scope.report(codes.PAR_BREAK_CONTINUE, node, keyword=node.keyword)
    else:
        scope.report(codes.BREAK_OUTSIDE_LOOP if node.keyword == "break" else codes.CONTINUE_OUTSIDE_LOOP, node)


def _report_enclosed(node: tree.Node, keyword: str, scope: Scope) -> None:
    advice = (
        "use `if` around the rest" if scope.enclosure == "a `defer`" else "end it with its value, or use a `for` loop"
    )
    scope.report(codes.JUMP_OUT_OF_BODY, node, keyword=keyword, body=scope.enclosure, advice=advice)


def _return(node: tree.Return, scope: Scope) -> None:
    declared = scope.function.declared if scope.function else None
    type_ = expressions.infer(node.value, scope, None if declared is VOID else declared) if node.value else NULL
    if scope.enclosure:
        _report_enclosed(node, "return", scope)
    elif scope.lane:
        scope.report(codes.PAR_RETURN_IN_BODY, node)
    elif node.value:
        scope.returns.append((node.value, type_))
    elif declared is not VOID:
        scope.report(codes.BARE_RETURN_IN_NON_VOID, node).fix("Return `null`", node.end, node.end, " null")
