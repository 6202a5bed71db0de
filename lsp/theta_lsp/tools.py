"""The tools that a file could list, and the edit that lists one."""

from __future__ import annotations

import re

from theta_interp.check.builtins import PI_TOOLS, SESSION_TOOLS, THETA_TOOLS
from theta_interp.check.model import Module, Tool
from theta_interp.source import Span
from theta_interp.syntax import tree

from .editor import Edit, insertion


def known_tools(module: Module) -> dict[str, Tool]:
    """Pi's built-in tools and Theta's own. Only a running Pi knows those of its extensions."""
    nowhere = Span(module.source)
    return {
        **{name: Tool(name, nowhere, "pi", signature) for name, signature in PI_TOOLS.items()},
        **{name: Tool(name, nowhere, "own", signature) for name, signature in THETA_TOOLS.items()},
        **{name: Tool(name, nowhere, "session", signature) for name, signature in SESSION_TOOLS.items()},
    }


def can_be_listed(path: str) -> bool:
    """Whether a path fits in `tools:`, where spaces and commas part entries even in quotes."""
    return not re.search(r"[\s,]", path)


def add_tool(module: Module, entry: str, offset: int) -> Edit | None:
    """Lists a tool for the code at an offset: in the `with` of the function around it if that has a list of its own,
    and else in the frontmatter."""
    source, frontmatter = module.source, module.parsed.frontmatter
    around = (each.node.settings for each in module.functions if each.node.start <= offset < each.node.end)
    for mapping in (*around, None if module.is_library else frontmatter):
        for setting in mapping.entries if mapping else ():
            if setting.key.text == "tools":
                return _append(module, setting, entry)
    if module.is_library or frontmatter is None or (frontmatter.flow and frontmatter.entries):
        return None
    return insertion(source, source.text.rfind("\n", 0, module.parsed.body_start) + 1, f"tools: {entry}\n")


def _append(module: Module, setting: tree.Entry, entry: str) -> Edit | None:
    """Keeps to the form that the list is written in."""
    source, text = module.source, module.source.text
    match setting.value:
        case tree.Sequence(items=[]) as empty:
            return insertion(source, empty.start + 1, entry)
        case tree.Sequence(items=[*_, last]) as listed if text[listed.start] == "[":
            return insertion(source, last.end, f", {entry}")
        case tree.Sequence(items=[*_, last]) as listed:
            indent = " " * (source.position(listed.start)[1] - 1)
            return insertion(source, text.index("\n", last.end - 1), f"\n{indent}- {entry}")
        case tree.Scalar(text="") as empty if empty.start == empty.end:
            return insertion(source, text.index(":", setting.key.end) + 1, f" {entry}")
        case tree.Scalar() as scalar if scalar.start < module.parsed.body_start or text[scalar.start] in "\"'":
            written = source.span(scalar).text.rstrip()
            written = written[:-1] if written[0] in "\"'" else written
            return insertion(source, scalar.start + len(written.rstrip(", ")), f", {entry}")
        case tree.Scalar() as scalar:
            return Edit(source.span(scalar), f"[{scalar.text}, {entry}]")
    return None
