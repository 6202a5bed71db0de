"""Checks `agent { … }`, and keeps agents out of text, JSON and other lanes."""

from __future__ import annotations

from .. import codes
from ..syntax import tree
from . import calls, expressions
from .builtins import AGENT_OPTIONS
from .model import SessionSettings, Variable
from .scope import Scope, offer_try
from .settings import SettingsReader
from .tools import read_tools
from .types import AGENT, UNKNOWN, Type, parts_of, quoted, shapes


def infer_agent(node: tree.Agent, scope: Scope) -> Type:
    module = scope.module
    scope.note_effect()
    settings = module.agents[node] = SessionSettings()
    reader = SettingsReader(module, scope.workspace.environment)
    for entry in node.entries:
        if isinstance(entry, tree.Field):
            calls.check_option(entry, AGENT_OPTIONS, scope)
        elif isinstance(entry, tree.Spread):
            calls.refuse_spread(entry, scope)
        elif entry.key.text != "tools":
            reader.read(entry, settings)
        elif isinstance(entry.value, tree.Sequence) and not entry.value.items:
            settings.tools = {}
        else:
            settings.tools = read_tools(entry, module, scope.workspace)
    if scope.function and module.is_library:
        named = (name for name, tool in (settings.tools or {}).items() if tool.kind != "theta")
        scope.function.tools_called |= dict.fromkeys(named)
    return AGENT


def check_asked(node: tree.Expression, scope: Scope) -> None:
    """Checks what stands before the `@` of a query."""
    type_ = expressions.infer(node, scope)
    if not {AGENT, UNKNOWN} & {*shapes(type_)}:
        offer_try(scope.report(codes.NOT_AN_AGENT, node, actual=quoted(type_)), node, type_)
    name = tree.ungroup(node)
    variable = scope.module.referents.get(name) if isinstance(name, tree.Name) else None
    if isinstance(variable, Variable) and variable.lane < scope.lane:
        found = scope.report(codes.PAR_SHARED_AGENT, node, name=variable.name).see(variable.span)
        found.fix("Ask a fork", node.end, node.end, ".fork()")


def infer_fork(node: tree.MethodCall, scope: Scope) -> Type:
    options = node.arguments[0] if node.arguments else None
    if isinstance(options, tree.Block):
        options = calls.as_object(options, scope)
    if len(node.arguments) > 1 or not isinstance(options, tree.Object | None):
        advice = "write `.fork()`, or name what changes, as in `.fork({ cwd: folder })`"
        scope.report(codes.UNSUPPORTED_FEATURE, node.arguments[-1], feature="such arguments of `fork`", advice=advice)
    elif options:
        calls.check_options(options, scope, ("cwd", "model", "thinking", "timeout"))
    return AGENT


def refuse_agents(node: tree.Node, type_: Type, what: str, scope: Scope) -> None:
    """Reports a value that is or holds an agent. `what` says what an agent cannot be."""
    if AGENT in parts_of(type_):
        scope.report(codes.AGENT_AS_DATA, node, what=what)
