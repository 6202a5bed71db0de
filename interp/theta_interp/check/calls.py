"""Checks calls: of functions, built-ins, tools and other thetas."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext

from .. import codes
from ..diagnostics import Code, count, listing
from ..syntax import tree
from . import agents, expressions, members, objects
from .annotations import resolve_type
from .builtins import (
    CALL_OPTIONS,
    EFFECTS,
    FOR_CALLS,
    FUNCTIONS,
    ONLY_FOR_CALLS,
    READERS,
    SANDBOX_KEYS,
    THINKING_LEVELS,
    WRITERS,
    Signature,
)
from .error_types import QUERY_ERROR, result_of
from .model import Callee, Function, Module, Tool, Unresolved, Variable
from .relations import join, overlaps, widen
from .scope import Scope, offer_try
from .tools import library_tool
from .types import (
    BOOLEAN,
    NULL,
    STRING,
    UNKNOWN,
    VOID,
    ArrayType,
    ObjectType,
    ResultType,
    Type,
    is_certain,
    named_types_in,
    one_of,
    parts_of,
    quoted,
    shape_of,
    stated,
    uncertain,
    unwrapped,
)

_FN_CODES = (codes.FN_ARITY_TOO_FEW, codes.FN_ARITY_TOO_MANY, codes.FN_ARG_TYPE_MISMATCH)
_INVOKE_CODES = (codes.INVOKE_ARITY_TOO_FEW, codes.INVOKE_ARITY_TOO_MANY, codes.INVOKE_ARG_TYPE_MISMATCH)
_TOOL_CODES = (codes.INVOKE_ARITY_TOO_FEW, codes.INVOKE_ARITY_TOO_MANY, codes.TOOL_ARG_TYPE_MISMATCH)


def is_function_call(node: tree.Expression, module: Module) -> bool:
    node = tree.ungroup(node)
    return isinstance(node, tree.Call) and isinstance(module.referents.get(node.callee), Function)


def wraps_subject(node: tree.Match, module: Module) -> bool:
    """Whether the subject is put in `Ok`. pi-theta does that to every call of a `fn`; where no arm could match a
    Result, that can only be a surprise, so the value is matched as it is."""
    return is_function_call(node.subject, module) and any(isinstance(a.pattern, tree.ResultPattern) for a in node.arms)


def infer_call(node: tree.Call, scope: Scope, expected: Type | None) -> Type:
    with scope.within(in_literal=False):
        return _infer(node, scope, expected)


def _infer(node: tree.Call, scope: Scope, expected: Type | None) -> Type:
    name, module = node.callee.text, scope.module
    symbol = scope.find(name)
    if name == "invoke":
        return _invoke(node, scope)
    if node.type and (symbol or name not in READERS):
        scope.report(codes.UNSUPPORTED_FEATURE, node.type, feature="generic functions", advice="remove the `<…>`")
    if name in ("Ok", "Err"):
        return _construct_result(node, scope, expected)
    if isinstance(symbol, Variable) and isinstance(module.names.get(name), Function):
        symbol = module.names[name]  # a variable cannot be called, so it does not hide a function
    if name in FUNCTIONS and (symbol is None or (isinstance(symbol, Variable) and name not in module.names)):
        return _built_in(node, FUNCTIONS[name], scope, expected)
    if symbol is None and module.is_library:
        symbol = library_tool(node, module, scope.workspace)
    if symbol is None:
        expressions.resolve(node.callee, scope)
    else:
        module.referents[node.callee] = symbol
        module.used.add(symbol)

    if isinstance(symbol, Function):
        return _function(node, symbol, scope)
    if isinstance(symbol, Tool):
        return _tool(node, symbol, scope)
    if isinstance(symbol, Variable) and isinstance(module.names.get(name), Tool):
        module.used.add(module.names[name])
        scope.report(codes.SHADOWED_CALLABLE_CALL, node.callee, name=name).see(symbol.span)
    elif isinstance(symbol, Variable):
        found = scope.report(codes.UNKNOWN_IDENTIFIER, node.callee, name=name).see(symbol.span)
        found.reword(f"`{name}` is a {symbol.kind}, not a function", "only a `fn` or a tool can be called")
    elif symbol and not isinstance(symbol, Unresolved):
        found = scope.report(codes.UNKNOWN_IDENTIFIER, node.callee, name=name).see(symbol.span)
        found.reword(f"`{name}` is a type, not a function", codes.TYPE_AS_VALUE.hint.format())
    _infer_loosely(node.arguments, scope)
    return UNKNOWN


def _infer_loosely(arguments: Sequence[tree.Expression], scope: Scope) -> list[Type]:
    """For arguments whose parameters are not known, or that are a tool's: a bare object may be right."""
    with scope.within(in_literal=True):
        return [expressions.infer(scope.module.meanings.get(argument, argument), scope) for argument in arguments]


def _construct_result(node: tree.Call, scope: Scope, expected: Type | None) -> Type:
    is_ok = node.callee.text == "Ok"
    sink = shape.ok if is_ok and expected and isinstance(shape := shape_of(expected), ResultType) else None
    types = [stated(widen(expressions.infer_part(argument, scope, sink))) for argument in node.arguments]
    _refuse_options(node, codes.WITH_CLAUSE_IN_PROCESS_CALLEE, scope)
    if len(types) != 1:
        code = codes.FN_ARITY_TOO_MANY if types else codes.FN_ARITY_TOO_FEW
        found = scope.report(code, node, name=node.callee.text, expected=count(1, "argument"), actual=len(types))
        if not types and not node.options:  # pi-theta runs this
            found.severity, found.hint = "warning", f"it holds `null`; write `{node.callee.text}(null)`"
            found.fix("Give it `null`", node.end - 1, node.end - 1, "null")
        return UNKNOWN
    return uncertain(ResultType(types[0], QUERY_ERROR) if is_ok else ResultType(UNKNOWN, types[0]))


def _built_in(node: tree.Call, signature: Signature, scope: Scope, expected: Type | None) -> Type:
    if signature.name in EFFECTS:
        scope.note_effect()
    scope.module.referents[node.callee] = signature
    _refuse_options(node, codes.WITH_CLAUSE_IN_PROCESS_CALLEE, scope)
    written = WRITERS.get(signature.name)
    is_loose = written is not None or signature.name == "log"
    types = _infer_loosely(node.arguments, scope) if is_loose else [expressions.infer(a, scope) for a in node.arguments]
    if not members.check_arguments(node, signature, types, scope):
        return UNKNOWN
    if written is not None:
        value, actual = node.arguments[written], types[written]
        agents.refuse_agents(value, actual, "JSON", scope)
        if isinstance(shape_of(actual), ResultType):
            offer_try(scope.report(codes.INTERPOLATED_RESULT, value), value, actual)
    if signature.name == "set_json":
        return signature.returns
    if signature.name not in READERS:
        return members.substitute(signature.returns, join(types))
    wanted = (
        resolve_type(node.type, scope.module, in_schema=True) if node.type else stated(unwrapped(expected or UNKNOWN))
    )
    if not node.type and wanted in (UNKNOWN, VOID):
        details = {"expected": f"a type, as in `{signature.name}<Report>(text)`", "actual": "none"}
        scope.report(codes.STDLIB_ARITY_MISMATCH, node.callee, name=signature.name, signature=signature, **details)
        return UNKNOWN
    if signature.name == "from_csv" and not overlaps(wanted, ArrayType(UNKNOWN)):
        details = {"expected": "an array as its type, such as `array<Row>`", "actual": quoted(wanted)}
        scope.report(codes.STDLIB_ARG_TYPE_MISMATCH, node.type or node, name="from_csv", signature=signature, **details)
    scope.module.schemas[node] = wanted
    return result_of(wanted)


def _function(node: tree.Call, function: Function, scope: Scope) -> Type:
    if scope.function:
        scope.function.calls.setdefault(function, node)
    _check_arguments(node, node.arguments, node.callee.text, function.parameters, _FN_CODES, scope)
    if function.node.subagent:
        check_options(node.options, scope)
    else:
        _refuse_options(node, codes.WITH_CLAUSE_IN_PROCESS_CALLEE, scope)
    scope.workspace.infer(function)
    if scope.in_race and any("merge" in each.tools_called for each in function.reachable()):
        scope.report(codes.MERGE_IN_RACE, node.callee)
    declared = function.declared
    if scope.function is not function or function.node.subagent or declared is None or declared is VOID:
        return function.gives
    # It calls itself, and what it gives is settled only at the end of its body.
    will_wrap = scope.has_try and not isinstance(shape_of(declared), ResultType)
    return uncertain(result_of(declared) if will_wrap else declared)


def _check_arguments(
    node: tree.Call,
    arguments: Sequence[tree.Expression],
    name: str,
    parameters: Sequence[Variable],
    problems: tuple[Code, Code, Code],
    scope: Scope,
) -> None:
    too_few, too_many, wrong_type = problems
    least, most = sum(parameter.default is None for parameter in parameters), len(parameters)
    is_counted = least <= len(arguments) <= most
    if not is_counted:
        code, expected = too_few if len(arguments) < least else too_many, members.count_between(least, most)
        found = scope.report(code, node, name=name, expected=expected, actual=len(arguments))
        if len(arguments) < least:
            found.see(parameters[len(arguments)].span, "this is given no value")
    for position, argument in enumerate(arguments):
        parameter = parameters[position] if position < most else None
        with nullcontext() if problems is _FN_CODES else scope.elements_as(wrong_type):
            actual = expressions.infer(argument, scope, parameter.type if parameter else None)
        if problems is not _FN_CODES or _is_subagent(node, scope):
            agents.refuse_agents(argument, actual, "passed to a `subagent fn` or a theta", scope)
        if parameter and is_counted:
            if mismatch := scope.require(
                argument, actual, parameter.type, wrong_type, name=name, parameter=parameter.name
            ):
                mismatch.see(parameter.span)
            if problems is _FN_CODES and not _is_subagent(node, scope):  # the others validate their own
                scope.guard(argument, actual, parameter.type)


def _is_subagent(node: tree.Call, scope: Scope) -> bool:
    function = scope.module.referents.get(node.callee)
    return isinstance(function, Function) and function.node.subagent


def _invoke(node: tree.Call, scope: Scope) -> Type:
    module = scope.module
    scope.note_effect()
    path = node.arguments[0] if node.arguments else None
    if not (isinstance(path, tree.Literal) and isinstance(path.value, str)):
        advice = 'write the path out, as in `invoke("./worker.theta")`'
        scope.report(codes.UNSUPPORTED_FEATURE, path or node, feature="`invoke` of a computed path", advice=advice)
        _infer_loosely(node.arguments, scope)
        return UNKNOWN
    callee = module.invokes[node] = scope.workspace.callee(module, path, path.value, listed=False)
    gives = _theta(node, node.arguments[1:], path.value, callee, _INVOKE_CODES, scope)
    if node.type is None:
        return uncertain(result_of(NULL))
    wanted = resolve_type(node.type, module)
    wanted = module.schemas[node] = unwrapped(wanted)
    if not overlaps(gives, wanted):
        code = codes.INVOKE_RETURN_TYPE_MISMATCH
        scope.mistake(
            code, node.type, is_certain(gives), name=path.value, actual=quoted(gives), expected=quoted(wanted)
        )
    return uncertain(result_of(wanted))


def _theta(
    node: tree.Call,
    arguments: Sequence[tree.Expression],
    name: str,
    callee: Callee,
    problems: tuple[Code, Code, Code],
    scope: Scope,
) -> Type:
    """Checks a call of another theta, and returns the type of its final value."""
    check_options(node.options, scope)
    if callee.module is None or callee.module.errors():
        for argument in arguments:
            expressions.infer(argument, scope)
        return UNKNOWN
    header = callee.module.header
    # Each file may declare a schema of its own for what crosses between them, so these are compared by their fields.
    parameters = [_by_fields(parameter) for parameter in header.params]
    _check_arguments(node, arguments, name, parameters, problems, scope)
    for option in node.options.fields if node.options and header.mode == "prompt" else ():
        if option.name.text in ONLY_FOR_CALLS:
            scope.report(codes.WITH_CLAUSE_PROMPT_MODE_CALLEE, option, name=name, key=option.name.text)
    return callee.module.gives


def _by_fields(parameter: Variable) -> Variable:
    if not named_types_in(parameter.type):
        return parameter
    return Variable(
        parameter.name, parameter.kind, uncertain(parameter.type), parameter.span, default=parameter.default
    )


def _tool(node: tree.Call, tool: Tool, scope: Scope) -> Type:
    scope.note_effect()
    if scope.function and tool.kind != "theta":
        scope.function.tools_called[tool.name] = None
    if isinstance(tool.target, Callee):
        return uncertain(result_of(stated(_theta(node, node.arguments, tool.name, tool.target, _TOOL_CODES, scope))))
    _refuse_options(
        node, codes.WITH_CLAUSE_PI_TOOL if tool.kind == "pi" else codes.WITH_CLAUSE_IN_PROCESS_CALLEE, scope
    )
    if scope.in_race and tool.kind == "own" and tool.target.name == "merge":
        scope.report(codes.MERGE_IN_RACE, node.callee)
    if tool.kind == "session":
        types = [expressions.infer(argument, scope) for argument in node.arguments]
        members.check_arguments(node, tool.target, types, scope, True, _TOOL_CODES[:2], _TOOL_CODES[2])
        if scope.lane:
            scope.report(codes.SESSION_TOOL_IN_ISOLATED_BODY, node.callee, name=tool.name)
        return uncertain(tool.target.returns)

    argument = node.arguments[0] if node.arguments else tree.Object(node.start, node.end, None, [])
    argument = objects.take_as_object(argument, scope)
    for given, type_ in zip(node.arguments, _infer_loosely(node.arguments, scope), strict=True):
        agents.refuse_agents(given, type_, "passed to a tool", scope)
    if len(node.arguments) > 1:
        scope.report(codes.TOOL_ARG_ARITY, node, name=tool.name, actual=count(len(node.arguments), "argument"))
    elif isinstance(argument, tree.Object) and argument.schema is None:
        _check_tool_fields(argument, argument.fields, tool, scope)
    elif isinstance(argument, tree.Block) and not argument.statements:
        _check_tool_fields(argument, [], tool, scope)
    else:
        scope.report(codes.TOOL_ARG_NOT_OBJECT_LITERAL, argument, name=tool.name)
    return uncertain(tool.target.returns)


def argument_type(signature: Signature) -> ObjectType | None:
    """The object that a tool takes, if its shape is known."""
    shape = shape_of(signature.parameters[0].type) if signature.parameters else None
    return shape if isinstance(shape, ObjectType) else None


def _check_tool_fields(argument: tree.Node, given: list[tree.Field], tool: Tool, scope: Scope) -> None:
    schema = argument_type(tool.target) if isinstance(tool.target, Signature) else None
    if schema is None:
        return
    names = {field.name.text for field in given}
    if tool.kind == "own" and "background" in names and scope.statement:
        scope.module.starts_server.add(scope.statement)
    if isinstance(argument, tree.Object) and argument.spreads:
        names.update(schema.fields)
    for field in given:
        name, actual = field.name.text, scope.module.types.get(field.value, UNKNOWN)
        if name not in schema.fields:
            found = scope.report(
                codes.TOOL_ARG_UNKNOWN_FIELD, field.name, name=tool.name, field=name, fields=listing(schema.fields)
            )
            if tool.kind == "own":  # or a `merge` with `checks` would fail only once its lane has been paid for
                found.severity = "error"
            names.update(fix.text for fix in found.suggest(name, schema.fields).fixes)
            continue
        wanted = scope.module.referents[field.name] = schema.fields[name]
        if not overlaps(actual, wanted.type) and not (wanted.optional and actual is NULL and tool.kind == "own"):
            # A schema's wire names and a tool's nested objects are Pi's to judge.
            certain = is_certain(actual) and not any(isinstance(part, ObjectType) for part in parts_of(actual))
            details = {
                "name": tool.name,
                "parameter": name,
                "expected": quoted(wanted.type),
                "actual": quoted(widen(actual)),
            }
            offer_try(
                scope.mistake(codes.TOOL_ARG_SCHEMA_CONFLICT, field.value, certain, **details), field.value, actual
            )
    if missing := [name for name, field in schema.fields.items() if not field.optional and name not in names]:
        scope.report(codes.TOOL_ARG_MISSING_FIELD, argument, name=tool.name, fields=listing(missing))


def _refuse_options(node: tree.Call, code: Code, scope: Scope) -> None:
    if node.options:
        scope.report(code, node.options, name=node.callee.text)
        for option in node.options.fields:
            expressions.infer(option.value, scope)


def check_options(options: tree.Object | None, scope: Scope, known: Sequence[str] = FOR_CALLS) -> None:
    """Checks the `with { … }` after a call or a query."""
    for spread in options.spreads if options else ():
        refuse_spread(spread, scope)
    for option in options.fields if options else ():
        check_option(option, known, scope)


def refuse_spread(spread: tree.Spread, scope: Scope) -> None:
    scope.report(codes.UNSUPPORTED_FEATURE, spread, feature="`...` in options", advice="name each option")


def check_option(option: tree.Field, known: Sequence[str], scope: Scope) -> None:
    key, value = option.name.text, option.value
    if key not in known or key not in CALL_OPTIONS:
        expressions.infer(value, scope)
        found = scope.report(codes.WITH_CLAUSE_UNKNOWN_KEY, option.name, key=key, keys=listing(known))
        if key in known:
            found.reword(f"`{key}` cannot be computed", f"write it out, as in `{key}: …`")
        else:
            found.suggest(key, known)
        return
    signature = scope.module.referents[option.name] = CALL_OPTIONS[key]
    if key == "sandbox" and isinstance(value, tree.Object):  # any of its keys may be left out
        _check_sandbox(value, scope)
        return
    actual = expressions.infer(value, scope)
    wanted = one_of(*THINKING_LEVELS) if key == "thinking" else signature.returns
    scope.require(
        value,
        uncertain(actual) if key == "sandbox" else actual,
        wanted,
        codes.INVOKE_ARG_TYPE_MISMATCH,
        name="with",
        parameter=key,
    )
    has_model = scope.workspace.environment.has_model
    if key == "model" and has_model and isinstance(value, tree.Literal) and not has_model(str(value.value)):
        scope.mistake(codes.MODEL_UNRESOLVED, value, False, value=value.value)  # code may have a fallback for it


def _check_sandbox(node: tree.Object, scope: Scope) -> None:
    _infer_loosely([node], scope)
    for field in node.fields:
        key, actual = field.name.text, scope.module.types.get(field.value, UNKNOWN)
        if key not in SANDBOX_KEYS:
            found = scope.report(codes.WITH_CLAUSE_UNKNOWN_KEY, field.name, key=key, keys=listing(SANDBOX_KEYS))
            found.suggest(key, SANDBOX_KEYS)
        else:
            wanted = BOOLEAN if key == "network" else ArrayType(STRING)
            scope.require(field.value, actual, wanted, codes.INVOKE_ARG_TYPE_MISMATCH, name="sandbox", parameter=key)


def as_object(node: tree.Block, scope: Scope) -> tree.Expression:
    """For a place where braces can only be meant as an object."""
    if not node.statements:
        scope.module.meanings[node] = tree.Object(node.start, node.end, None, [])
    return scope.module.meanings.get(node) or objects.take_as_object(node, scope)
