"""Gathers `///` lines into doc comments."""

from __future__ import annotations

from bisect import bisect_left
from textwrap import dedent
from typing import NamedTuple

from .tokens import Token


class DocComment(NamedTuple):
    start: int
    end: int
    text: str


def doc_comments(comments: list[Token], tokens: list[Token]) -> dict[int, DocComment]:
    """Each doc comment, by the offset of the token that follows it (-1 at the end of the file)."""
    runs: dict[int, list[Token]] = {}
    for comment in comments:
        if comment.newline and comment.text.startswith("///") and not comment.text.startswith("////"):
            following = bisect_left(tokens, comment.end, key=lambda token: token.start)
            runs.setdefault(tokens[following].start if following < len(tokens) else -1, []).append(comment)
    return {
        offset: DocComment(run[0].start, run[-1].end, dedent("\n".join(c.text[3:].rstrip() for c in run)).strip())
        for offset, run in runs.items()
    }
