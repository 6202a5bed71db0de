"""The safety net: whether two files differ in layout alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

from ..diagnostics import has_errors
from ..syntax import tree
from ..syntax.parsed import ParsedFile


def same_program(before: ParsedFile, after: ParsedFile) -> bool:
    return not has_errors(after.diagnostics) and list(_essence(before)) == list(_essence(after))


def _essence(parsed: ParsedFile) -> Iterator[object]:
    yield parsed.source.text[: parsed.body_start]
    yield [comment.text.rstrip() for comment in parsed.comments]
    for node in tree.walk(parsed.body):
        yield type(node)
        for field in fields(node)[2:]:  # all but the offsets
            value = getattr(node, field.name)
            yield len(value) if isinstance(value, list) else type(value) if isinstance(value, tree.Node) else value
        if isinstance(node, tree.Declaration | tree.FieldDeclaration | tree.Variant) and node.start in parsed.docs:
            yield parsed.docs[node.start].text
