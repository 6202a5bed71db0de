"""Foresees the answer tools that a call's queries will need.

A provider caches the start of a request, and the tools come first in it. If each query brought its own tool, every
change of type would have the whole conversation read, and paid for, again. So all are offered from the first query on.
"""

from __future__ import annotations

from ..check.model import Function, Module
from ..check.types import Type
from ..effects import Fields
from ..syntax import tree
from .answers import Form

_MOST_TOOLS = 16  # more would cost every request more than they save, and confuse a model


def answer_tools(module: Module, function: Function | None, agent: tree.Agent | None = None) -> list[Fields]:
    """The tools for a call's own conversation, or for an agent that it makes and all its forks.

    There are none if all the queries are of one kind, since the tools then never change.
    """
    types = _answer_types(module, function, agent)
    declarations = (Form(type_).tool_among_others for type_ in types if type_)
    tools = {tool["name"]: tool for tool in declarations}
    kinds = len(tools) + (None in types)
    return list(tools.values()) if kinds > 1 and len(tools) <= _MOST_TOOLS else []


def _answer_types(module: Module, function: Function | None, agent: tree.Agent | None) -> list[Type | None]:
    """Of the queries in a body, and in the plain functions that it reaches. None stands for text."""
    top_level: list[tree.Statement] = [
        each for each in module.parsed.body.statements if not isinstance(each, tree.Declaration)
    ]
    pending: list[tuple[Module, tree.Node]] = [
        (module, function.node.body if function else tree.Block(0, 0, top_level))
    ]
    types: dict[Type | None, None] = {}
    reached = {function}
    values: dict[object, tree.Expression] = {}  # of the variables that never change
    while pending:
        module, body = pending.pop()
        for node in tree.walk(body):
            named = module.referents.get(node) if isinstance(node, tree.Name) else None
            if isinstance(node, tree.Let) and node.value and not node.binder.mutable:
                values[module.referents.get(node.binder.name)] = node.value
            elif isinstance(node, tree.Query) and _may_ask(node.agent, agent, module, values):
                types[module.schemas.get(node)] = None
            elif isinstance(named, Function) and not named.node.subagent and named not in reached:
                reached.add(named)
                pending.append((named.module, named.node.body))
    return list(types)


def _may_ask(
    asked: tree.Expression | None, agent: tree.Agent | None, module: Module, values: dict[object, tree.Expression]
) -> bool:
    """Whether what stands before a query's `@` may be that agent or a fork of it. None is the call itself."""
    if asked is None or agent is None:
        return asked is agent
    while not isinstance(asked, tree.Agent):
        if isinstance(asked, tree.MethodCall) and asked.name.text == "fork":
            asked = asked.target
        elif isinstance(asked, tree.Name) and module.referents.get(asked) in values:
            asked = values[module.referents[asked]]
        else:
            return True
    return asked is agent
