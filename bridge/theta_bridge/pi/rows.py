"""The limits that Pi puts on the output of a tool for a model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .link import JsonObject

MAX_LINES = 2000
NO_LINE_LIMIT = 2**53 - 1
MAX_BYTES = 51200
MAX_SIZE = "50.0KB"
SHORTENED = "... [truncated]"
_SHORT_UNITS = 500


def shorten(text: str) -> str:
    """Counts UTF-16 units, as Pi does, but leaves no half of a surrogate pair behind."""
    units = text[: _SHORT_UNITS + 1].encode("utf-16-le")
    if len(units) <= 2 * _SHORT_UNITS:
        return text
    return units[: 2 * _SHORT_UNITS].decode("utf-16-le", "ignore") + SHORTENED


def size_of(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


@dataclass(frozen=True, slots=True)
class Page:
    """The first rows of an output: as many whole ones as the limits allow."""

    rows: list[str]
    cut_by: str | None  # "lines" or "bytes"
    max_lines: int

    @classmethod
    def of(cls, rows: Iterable[str], max_lines: int = MAX_LINES) -> Page:
        """Takes no more of `rows` than it needs, because anchors are slow to compute."""
        kept: list[str] = []
        size = -1  # the first row has no line break before it
        for row in rows:
            size += 1 + size_of(row)
            if len(kept) == max_lines or size > MAX_BYTES:
                return cls(kept, "lines" if len(kept) == max_lines else "bytes", max_lines)
            kept.append(row)
        return cls(kept, None, max_lines)

    def text(self, *notices: str) -> str:
        """Each notice that is not empty follows in brackets, after a blank line."""
        return "\n\n".join(["\n".join(self.rows), *(f"[{notice}]" for notice in notices if notice)])

    def truncation(self, total_lines: int, total_bytes: int) -> JsonObject:
        """Pi's `TruncationResult`."""
        return {
            "content": self.text(),
            "truncated": True,
            "truncatedBy": self.cut_by,
            "totalLines": total_lines,
            "totalBytes": total_bytes,
            "outputLines": len(self.rows),
            "outputBytes": size_of(self.text()),
            "lastLinePartial": False,
            "firstLineExceedsLimit": False,
            "maxLines": self.max_lines,
            "maxBytes": MAX_BYTES,
        }
