"""What can be folded: frontmatter, brackets, templates, and runs of comments or imports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lsprotocol import types as lsp

from theta_interp.source import Extent
from theta_interp.syntax import tree
from theta_interp.syntax.parsed import ParsedFile
from theta_interp.syntax.tokens import CLOSER_OF, CLOSERS

Kind = lsp.FoldingRangeKind


def folding_ranges(parsed: ParsedFile) -> list[lsp.FoldingRange]:
    def line(offset: int) -> int:
        return parsed.source.position(offset)[0] - 1

    def runs(places: Iterable[Extent], kind: Kind) -> Iterator[lsp.FoldingRange]:
        found: list[lsp.FoldingRange] = []
        for place in places:
            if not found or line(place.start) > found[-1].end_line + 1:
                found.append(lsp.FoldingRange(line(place.start), 0, kind=kind))
            found[-1].end_line = line(place.end)
        yield from found

    ranges = []
    if parsed.body_start > 0:
        ranges.append(
            lsp.FoldingRange(line(parsed.source.text.index("---")), line(parsed.body_start), kind=Kind.Region)
        )
    ranges += runs((each for each in parsed.body.statements if isinstance(each, tree.Import)), Kind.Imports)
    ranges += runs((comment for comment in parsed.comments if comment.newline), Kind.Comment)
    openers = []
    for token in parsed.tokens:
        if token.type in CLOSER_OF:
            openers.append(token)
        elif token.type in CLOSERS:
            # The line of a closing bracket stays in sight, but not the last line of a template or an open bracket.
            stays = token.type != "TEMPLATE_END" and token.text != ""
            first = line(openers.pop().start)
            ranges.append(lsp.FoldingRange(first, max(line(token.start) - stays, first)))
    # An editor keeps one fold for each line, so give it the widest.
    widest = {each.start_line: each for each in sorted(ranges, key=lambda each: each.end_line)}
    return [widest[start] for start in sorted(widest) if widest[start].end_line > start]
