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


def answer_tools(module: Module, function: Function | None) -> list[Fields]:
    """Empty if all the queries are of one kind, since the tools then never change."""
    types = _answer_types(module, function)
    declarations = (Form(type_).tool_among_others for type_ in types if type_)
    tools = {tool["name"]: tool for tool in declarations}
    kinds = len(tools) + (None in types)
    return list(tools.values()) if kinds > 1 and len(tools) <= _MOST_TOOLS else []


def _answer_types(module: Module, function: Function | None) -> list[Type | None]:
    """Of the queries in a body, and in the plain functions that it reaches. None stands for text."""
    top_level: list[tree.Statement] = [
        each for each in module.parsed.body.statements if not isinstance(each, tree.Declaration)
    ]
    pending: list[tuple[Module, tree.Node]] = [
        (module, function.node.body if function else tree.Block(0, 0, top_level))
    ]
    types: dict[Type | None, None] = {}
    reached = {function}
    while pending:
        module, body = pending.pop()
        for node in tree.walk(body):
            named = module.referents.get(node) if isinstance(node, tree.Name) else None
            if isinstance(node, tree.Query):
                types[module.schemas.get(node)] = None
            elif isinstance(named, Function) and not named.node.subagent and named not in reached:
                reached.add(named)
                pending.append((named.module, named.node.body))
    return list(types)
