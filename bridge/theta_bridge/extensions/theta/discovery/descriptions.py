"""What Pi's completion says of a theta."""

from __future__ import annotations

from pathlib import Path

from theta_interp.diagnostics import Reporter
from theta_interp.report import printable
from theta_interp.source import Source, read_from_disk
from theta_interp.syntax import tree
from theta_interp.syntax.frontmatter import read_frontmatter


def describe(path: Path) -> str:
    """Pi shows an extension's command with a description alone, so the hint goes in front of it."""
    try:
        source = Source(path, read_from_disk(path).decode(errors="replace"))
    except OSError:
        return ""
    frontmatter, _ = read_frontmatter(source, Reporter(source))
    entries = {entry.key.text: entry.value for entry in frontmatter.entries} if frontmatter else {}
    texts = (_text(entries[key], source) for key in ("argument-hint", "description") if key in entries)
    return printable(" — ".join(" ".join(text.split()) for text in texts if text))


def _text(node: tree.Setting, source: Source) -> str:
    """`[path]` is a list to YAML, but its author meant the text."""
    node = node.target if isinstance(node, tree.Alias) else node
    return ("" if node.value is None else node.text) if isinstance(node, tree.Scalar) else source.span(node).text
