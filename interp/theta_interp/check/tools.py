"""Resolves the entries of `tools:`."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from .. import codes
from ..syntax import tree
from .builtins import PI_TOOLS, SESSION_TOOLS, THETA_TOOLS, pi_tool
from .model import Function, Module, Tool, Unresolved
from .settings import follow, place_in
from .types import UNKNOWN

if TYPE_CHECKING:
    from .workspace import Workspace

_ENTRY = re.compile(r"\s*(?P<target>\S+)(?:\s+as\s+(?P<alias>\S+))?\s*")
_CALLABLE_NAME = re.compile(r"[a-z_][A-Za-z0-9_]*")


def read_tools(field: tree.Entry, module: Module, workspace: Workspace) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for scalar, start, end in _entries(field, module):
        entry = _ENTRY.fullmatch(scalar.text, start, end)
        if entry is None:
            module.report(codes.MALFORMED_TOOL_ENTRY, place_in(scalar, start, end, module))
            for word in scalar.text[start:end].split():  # so that calls of these tools are not reported too
                module.names.setdefault(word, Unresolved(word, module.source.span(scalar)))
            continue
        tool = _tool(entry, scalar, module, workspace)
        earlier = tools.get(tool.name) or module.names.get(tool.name)
        if earlier and (tool.name in tools or not isinstance(earlier, Tool | Unresolved)):
            module.report(codes.TOOL_NAME_COLLISION, tool.span, name=tool.name).see(earlier.span, "by this")
        tools.setdefault(tool.name, tool)
    return tools


def _entries(field: tree.Entry, module: Module) -> list[tuple[tree.Scalar, int, int]]:
    """Each entry as a stretch of a scalar."""
    entries = []
    match field.value:
        case tree.Sequence(items=items):
            for item in items:
                if isinstance(scalar := follow(item), tree.Scalar):
                    entries.append((scalar, 0, len(scalar.text)))
                else:
                    module.report(codes.MALFORMED_TOOL_ENTRY, item)
        case tree.Scalar(value=None):
            module.report(codes.UNKNOWN_TOOL, field.key, name="null").hint = "list the tools, or remove `tools:`"
        case tree.Scalar() as scalar if scalar.text.replace(",", "").strip():
            entries = [(scalar, *found.span()) for found in re.finditer(r"[^,\s][^,]*", scalar.text)]
        case _:
            module.report(codes.MALFORMED_TOOLS_FIELD, field)
    return entries


def _tool(entry: re.Match[str], scalar: tree.Scalar, module: Module, workspace: Workspace) -> Tool:
    target, alias = entry["target"], entry["alias"]
    target_place = place_in(scalar, *entry.span("target"), module)
    name_place = place_in(scalar, *entry.span("alias"), module) if alias else target_place
    span = module.source.span(name_place)
    is_path = any(mark in target for mark in "/\\") or target.lower().endswith((".theta", ".loom", ".thetalib"))
    if is_path:
        callee = workspace.callee(module, target_place, target, listed=True)
        tool = Tool(alias or PurePosixPath(target).stem.replace("-", "_"), span, "theta", callee)
        if callee.module and callee.module.header.mode == "prompt":
            module.report(codes.PROMPT_MODE_CALLABLE, target_place, path=target)
    else:
        tool = _named_tool(target, target_place, module, workspace)
        tool.name, tool.span = alias or target, span
    if not _CALLABLE_NAME.fullmatch(tool.name) and "\\" not in target:
        unnamed = codes.INVALID_DERIVED_TOOL_NAME if is_path else codes.INVALID_PI_TOOL_NAME
        found = module.report(codes.INVALID_TOOL_RENAME if alias else unnamed, name_place, name=tool.name)
        if not alias and not is_path:
            usable = re.sub(r"\W", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", target)).lower()
            found.fix(f"Call it `{usable}`", name_place.end, name_place.end, f" as {usable}")
    module.referents[tree.Name(name_place.start, name_place.end, alias or target)] = tool
    return tool


def library_tool(call: tree.Call, module: Module, workspace: Workspace) -> Tool | None:
    """A library calls the tools of the theta that reaches it. A call means one by its name, or by its form."""
    name, known = call.callee.text, workspace.environment.tools or PI_TOOLS
    takes_object = [isinstance(argument, tree.Object) and not argument.schema for argument in call.arguments] == [True]
    if takes_object or name in known or name in THETA_TOOLS or name in SESSION_TOOLS:
        return _named_tool(name, call.callee, module, workspace)
    return None


def check_library_tools(module: Module) -> None:
    """Holds what a theta imports to the tools that it lists. Its libraries must have been checked."""
    listed = {tool.name for tool in module.tools()}
    for specifier in (specifier for statement in module.imports for specifier in statement.specifiers):
        function = module.referents[specifier.local]
        if not (isinstance(function, Function) and function in module.used):
            continue
        needed: dict[str, bool] = {}  # whether plain code calls it
        for each in function.reachable():
            own = each.settings.tools or {}
            needed |= {name: needed.get(name, False) for name, tool in own.items() if tool.kind != "theta"}
            needed |= {name: True for name in each.tools_called if name not in own}
        for name in [name for name in needed if name not in listed]:
            found = module.report(codes.LIBRARY_NEEDS_TOOL, specifier.local, name=function.name, tool=name)
            found.see(function.span)
            if not needed[name]:  # pi-theta loads that, and the call gives an Err
                found.severity = "warning"


def _named_tool(name: str, place: tree.Node, module: Module, workspace: Workspace) -> Tool:
    installed, span = workspace.environment.tools, module.source.span(place)
    available = PI_TOOLS if installed is None else installed
    if name in SESSION_TOOLS:
        return Tool(name, span, "session", SESSION_TOOLS[name])
    if name in available:
        return Tool(name, span, "pi", available[name])
    if name in THETA_TOOLS:
        return Tool(name, span, "own", THETA_TOOLS[name])
    if installed is not None and not module.is_library:  # a library's names are those of its caller's tools
        module.report(codes.UNKNOWN_TOOL, place, name=name).suggest(name, [*installed, *THETA_TOOLS, *SESSION_TOOLS])
    return Tool(name, span, "pi", pi_tool(name, "", UNKNOWN))
