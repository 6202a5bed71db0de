"""Finds the nodes around a place in a file."""

from __future__ import annotations

from theta_interp.check.model import Module
from theta_interp.syntax import tree


def nodes_at(root: tree.Node, offset: int) -> list[tree.Node]:
    """The nodes below `root` that hold the character at an offset, outermost first."""
    found = [root]
    while inner := next((child for child in tree.children(found[-1]) if child.start <= offset < child.end), None):
        found.append(inner)
    return found[1:]


def is_shorthand(module: Module, offset: int) -> bool:
    """Whether the name there is the `title` of `{ title }`, in an object or a pattern: a key and a variable at once."""
    match nodes_at(module.parsed.body, offset)[-2:]:
        case [tree.Field(name=key, value=value) | tree.FieldPattern(name=key, pattern=value), _]:
            return key.start == value.start
        case [tree.Block() as block, _]:  # a tool's argument, which the checker has taken for an object
            return isinstance(module.meanings.get(block), tree.Object)
    return False
