"""A parsed file. It is apart from the parser, which is slow to import and which a kept tree does not need."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..diagnostics import Diagnostic
from ..source import Source
from . import tree
from .comments import DocComment
from .tokens import Token


@dataclass(slots=True)
class ParsedFile:
    source: Source
    frontmatter: tree.Mapping | None  # None when there is none, or it cannot be read
    body_start: int
    body: tree.Block
    tokens: list[Token] = field(default_factory=list)
    comments: list[Token] = field(default_factory=list)
    docs: dict[int, DocComment] = field(default_factory=dict)  # by the offset of what follows the comment
    diagnostics: list[Diagnostic] = field(default_factory=list)
