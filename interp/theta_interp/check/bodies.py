"""Checks the code of a file: its functions, its defaults and its top level."""

from __future__ import annotations

from bisect import bisect_left
from typing import TYPE_CHECKING

from .. import codes
from ..diagnostics import Diagnostic
from ..syntax import tree
from . import agents, expressions, statements
from .error_types import result_of
from .lints import check_doc_comments, check_unused
from .model import Function, Module, Tool, Variable
from .relations import dominant, fits, join, overlaps, widen
from .scope import Scope
from .settings import SESSION_KEYS, SettingsReader
from .tools import read_tools
from .types import (
    NULL,
    UNKNOWN,
    VOID,
    ResultType,
    Type,
    bounded,
    describe,
    is_certain,
    named_types_in,
    quoted,
    shape_of,
    shapes,
    uncertain,
    union,
    unwrapped,
)

if TYPE_CHECKING:
    from .workspace import Workspace

_MAX_INFERENCE_CHAIN = 8  # bodies that wait for one another's types, each of which may be a deep tree


class BodyChecker:
    def __init__(self, module: Module, workspace: Workspace) -> None:
        self._module = module
        self._workspace = workspace
        self._started: set[Function] = set()
        self._waiting = 0

    def around(self, cursor: tree.Node | None) -> None:
        self._tools()
        if cursor is None:
            return
        functions = (each for each in self._module.functions if each.node.start <= cursor.start < each.node.end)
        if function := next(functions, None):
            self.function(function)
        else:
            self._top_level()

    def _tools(self) -> None:
        module, frontmatter = self._module, self._module.parsed.frontmatter
        for entry in frontmatter.entries if frontmatter and not module.is_library else ():
            if entry.key.text == "tools":
                module.header.settings.tools = read_tools(entry, module, self._workspace)
                for name, tool in module.header.settings.tools.items():
                    module.names.setdefault(name, tool)

    def everything(self) -> None:
        module = self._module
        self._tools()
        for param in module.header.params:
            self._default(param)
        for function in module.functions:
            self.function(function)
        self._top_level()
        for function in module.functions:
            if function.node.subagent:
                _check_not_recursive(function)
        _report_broken_subagents(module)
        check_doc_comments(module)
        check_unused(module)

    def _default(self, param: Variable) -> None:
        if not param.default:
            return
        scope, code = Scope(self._module, self._workspace), codes.PARAMS_DEFAULT_TYPE_MISMATCH
        scope.in_literal = True
        # pi-theta judges a default at load only against a type without names. The others fail when they are used.
        wanted = uncertain(param.type) if named_types_in(param.type) else param.type
        with scope.elements_as(code):
            actual = expressions.infer(param.default, scope, wanted)
        scope.require(param.default, actual, wanted, code, narrows=True, name=param.name)

    def _top_level(self) -> None:
        module = self._module
        if module.is_library:
            for statement in module.parsed.body.statements:
                if not isinstance(statement, tree.Declaration | tree.Broken):
                    module.report(codes.THETALIB_TOP_LEVEL_STATEMENT, statement)
        else:
            scope = Scope(module, self._workspace)
            body = module.parsed.body.statements
            code: list[tree.Statement] = [each for each in body if not isinstance(each, tree.Declaration)]
            if code and code[-1] is not body[-1] and isinstance(code[-1], tree.Query):
                statements.report_discarded(code[-1], scope)
            module.gives = _payload(_exits(tree.Block(0, 0, code), scope, None), scope, agreeing=False)

    def function(self, function: Function) -> None:
        if function in self._started or self._waiting > _MAX_INFERENCE_CHAIN:
            return
        self._started.add(function)
        scope = Scope(self._module, self._workspace, function)
        scope.locals[0].update(self._settings(function))
        scope.locals[1].update((parameter.name, parameter) for parameter in function.parameters)
        self._waiting += 1
        if function.declared not in (None, VOID) and not fits(NULL, unwrapped(function.declared or UNKNOWN)):
            statements.take_last_if_as_value(function.node.body, scope)
        exits = _exits(function.node.body, scope, None if function.declared is VOID else function.declared)
        self._waiting -= 1
        _conclude(function, exits, scope)
        function.is_checked = True

    def _settings(self, function: Function) -> dict[str, Tool]:
        """Reads the `with` of a `subagent fn`, and returns the tools that it names."""
        mapping = function.node.settings
        if mapping is None:
            return {}
        if not function.node.subagent:
            advice = "write `subagent fn`, or remove the `with`"
            self._module.report(codes.UNSUPPORTED_FEATURE, mapping, feature="settings for a plain `fn`", advice=advice)
        reader = SettingsReader(self._module, self._workspace.environment)
        for entry in reader.entries(mapping, SESSION_KEYS):
            if entry.key.text == "tools":
                function.settings.tools = read_tools(entry, self._module, self._workspace)
            else:
                reader.read(entry, function.settings)
                self._check_not_a_name(entry, function)
        return function.settings.tools or {}

    def _check_not_a_name(self, entry: tree.Entry, function: Function) -> None:
        written = self._module.source.span(entry.value).text
        params = [param.name for param in self._module.header.params]
        if written not in (*self._module.lets, *params, *(parameter.name for parameter in function.parameters)):
            return
        key = entry.key.text
        advice = f"give it at the call: `{function.name}(…) with {{ {key}: {written} }}`"
        found = self._module.report(codes.NAME_AS_SETTING, entry.value, name=written, advice=advice)
        if key == "system" and written in params:
            found.fix("Insert the parameter", entry.value.start, entry.value.end, f'"${{{written}}}"')


def _exits(body: tree.Block, scope: Scope, expected: Type | None) -> list[tuple[tree.Node, Type]]:
    """Checks a body, and returns each value that it can end with."""
    tail = statements.check_block(body, scope, expected)
    exits: list[tuple[tree.Node, Type]] = list(scope.returns)
    last = body.statements[-1] if body.statements else None
    if expected is not None or not (scope.function and scope.function.declared is VOID):
        statements.report_dropped_if(body, scope)
    if value := scope.module.tail(body):
        if not tree.leaves(value):
            exits.append((value, tail))
    elif isinstance(last, tree.Broken):
        exits.append((last, UNKNOWN))
    elif not tree.leaves(last):
        exits.append((body, uncertain(NULL) if exits else NULL))
    return exits


def _payload(exits: list[tuple[tree.Node, Type]], scope: Scope, agreeing: bool) -> Type:
    """The type of a body's value, or of its `Ok` where that is a Result."""
    payloads = []
    for node, type_ in exits:
        if not isinstance(shape := shape_of(type_), ResultType):
            payloads.append((node, widen(type_)))
        elif not (isinstance(node, tree.Call) and node.callee.text == "Err"):
            payloads.append((node, uncertain(shape.ok)))
    certain = [(node, type_) for node, type_ in payloads if is_certain(type_)]
    if agreeing and certain and dominant(type_ for _, type_ in certain) is None:
        first, expected = certain[0]
        node, actual = next((each for each in certain if dominant([expected, each[1]]) is None), certain[-1])
        found = scope.report(codes.RETURN_NO_COMMON_TYPE, node, actual=quoted(actual), expected=quoted(expected))
        found.see(scope.module.source.span(first), f"this gives {quoted(expected)}")
        return UNKNOWN
    return bounded(join(type_ for _, type_ in payloads))


def _conclude(function: Function, exits: list[tuple[tree.Node, Type]], scope: Scope) -> None:
    """Works out what a call of the function gives, and holds its body to what it declares."""
    declared, subagent = function.declared, function.node.subagent
    declared_shape = shape_of(declared) if declared else None
    gives_result = any(isinstance(shape, ResultType) for _, type_ in exits for shape in shapes(type_))
    if declared is None:
        payload = uncertain(_payload(exits, scope, agreeing=True))
    elif declared is VOID:
        payload = uncertain(NULL)
    else:
        payload = unwrapped(declared)
        code = codes.INVOKE_RETURN_TYPE_MISMATCH if subagent else codes.RETURN_TYPE_MISMATCH
        for node, type_ in exits:
            if isinstance(node, tree.Expression) and node is not function.node.body:
                actual = uncertain(shape.ok) if isinstance(shape := shape_of(type_), ResultType) else type_
                found = scope.require(
                    node, actual if subagent else uncertain(actual), payload, code, name=function.name
                )
                if found and function.node.returns:
                    found.see(scope.module.source.span(function.node.returns))
                if isinstance(shape, ResultType) and isinstance(declared_shape, ResultType):
                    _check_error_type(node, shape.error, declared_shape.error, function)
                elif not subagent:
                    scope.guard(node, type_, union([payload, ResultType(UNKNOWN, UNKNOWN)]))
    if subagent:
        agents.refuse_agents(function.node.name, payload, "the value of a `subagent fn`", scope)
    if declared is None:
        function.wraps = scope.has_try or gives_result
    else:
        function.wraps = isinstance(declared_shape, ResultType) or scope.has_try
    if subagent or function.wraps:
        function.gives = (
            declared if declared and isinstance(declared_shape, ResultType) else uncertain(result_of(payload))
        )
    else:
        function.gives = UNKNOWN if gives_result and declared is not VOID else payload


def _check_error_type(node: tree.Node, actual: Type, declared: Type, function: Function) -> None:
    if not overlaps(actual, declared) and function.node.returns:
        details = {"expected": quoted(declared), "actual": quoted(actual), "written": describe(declared)}
        found = function.module.report(
            codes.ERROR_TYPE_MISMATCH, node, name=function.name, own=describe(actual), **details
        )
        if isinstance(function.node.returns, tree.NamedType) and function.node.returns.arguments:
            end = function.node.returns.arguments[-1].end
            found.fix("Add it to the declared error", end, end, f" | {describe(actual)}")


def _report_broken_subagents(module: Module) -> None:
    """A `subagent fn` is a callee like a listed theta, and its errors are summed up with the same code."""
    errors = sorted(
        found.span.start for found in module.report.found if found.span.source is module.source and _is_own(found)
    )
    for function in module.functions:
        body = function.node.body
        if function.node.subagent and bisect_left(errors, body.start) < bisect_left(errors, body.end):
            found = module.report(
                codes.CALLEE_HAS_ERRORS, function.node.name, path=function.name, reason="it has errors"
            )
            found.hint = "mend those in its body"


def _is_own(found: Diagnostic) -> bool:
    return found.severity == "error" and found.code.startswith("theta/parse/")


def _check_not_recursive(start: Function) -> None:
    came_from: dict[Function, Function] = {}
    pending = [start]
    while pending and start not in came_from:
        caller = pending.pop()
        for callee in caller.calls:
            if callee not in came_from and callee.module is start.module:
                came_from[callee] = caller
                pending.append(callee)
    if start in came_from:
        path = [start, came_from[start]]
        while path[-1] is not start:
            path.append(came_from[path[-1]])
        cycle = " → ".join(function.name for function in reversed(path))
        start.module.report(codes.INVOCATION_CYCLE, start.calls[path[-2]].callee, cycle=cycle)
