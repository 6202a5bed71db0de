"""Finds the nodes around a place in a file."""

from __future__ import annotations

from theta_interp.syntax import tree


def nodes_at(root: tree.Node, offset: int) -> list[tree.Node]:
    """The nodes below `root` that hold the character at an offset, outermost first."""
    found: list[tree.Node] = []
    current = root
    while inner := next((child for child in tree.children(current) if child.start <= offset < child.end), None):
        found.append(current := inner)
    return found
