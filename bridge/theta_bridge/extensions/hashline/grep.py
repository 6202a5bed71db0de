"""The `grep` tool. Pi's own does the search, and its rows are rewritten with labels."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from anyio import to_thread

from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.link import JsonObject
from theta_bridge.pi.paths import resolve_existing
from theta_bridge.pi.rows import MAX_SIZE, NO_LINE_LIMIT, Page, shorten, size_of
from theta_bridge.pi.tools import ToolCall, ToolResult, open_for_tool

from . import files
from .files import header
from .labels import Snapshot

DEFAULT_LIMIT = 100
_PLACE = re.compile(r"(?=([:-])([1-9][0-9]*)\1 )")  # a lookahead, so that each candidate in a row is found
_LONE_CR = re.compile(rb"\r(?!\n)")


@dataclass(slots=True)
class _Hits:
    """What Pi found in one file."""

    path: Path | None  # None for a row that names no file
    native_rows: list[str] = field(default_factory=list)
    lines: dict[int, bool] = field(default_factory=dict)  # for each number, whether it is a match and not context

    @property
    def matches(self) -> int:
        return sum(self.lines.values())


async def grep(pi: Pi, call: ToolCall) -> ToolResult:
    native = await pi.tools.builtin("grep", call.arguments, call)
    root = resolve_existing(call.arguments.get("path") or ".", call.cwd)
    found, notice = await to_thread.run_sync(_parse, native, root)
    details: JsonObject = dict(native.details or {})
    limit = call.arguments.get("limit") or DEFAULT_LIMIT
    rows: list[str] = []
    is_any_tagged = False
    for hits in found:
        name, file = await to_thread.run_sync(_load, hits.path, call, abandon_on_cancel=True)
        if file and _LONE_CR.search(file.data):
            room = limit - sum(other.matches for other in found if other is not hits)
            hits.lines, has_more = await _search_by_our_lines(pi, call, file, room)
            if has_more and "matchLimitReached" not in details:
                details["matchLimitReached"] = limit
                reached = f"{limit} matches limit reached. Use limit={2 * limit} for more"
                notice = f"{reached}. {notice}" if notice else reached
        if file and (lines := {number: kind for number, kind in hits.lines.items() if number <= len(file.lines)}):
            is_any_tagged = True
            rows += await to_thread.run_sync(list[str], _rows(name, file, lines), abandon_on_cancel=True)
            if any(shorten(text) != text for text in map(file.text, lines)):
                details["linesTruncated"] = True
        else:
            rows += hits.native_rows
    if not is_any_tagged:
        return native
    page = Page.of(rows, NO_LINE_LIMIT)
    if page.cut_by:
        details["truncation"] = page.truncation(len(rows), size_of("\n".join(rows)))
    cut = f"{MAX_SIZE} tagged output limit reached" if page.cut_by else ""
    return ToolResult.of(page.text(notice, cut), details or None)


def _parse(native: ToolResult, root: Path) -> tuple[list[_Hits], str]:
    """Pi's rows by file, in the order of each file's first, and Pi's closing notice."""
    body, _, notice = native.text.rpartition("\n\n[") if native.details else (native.text, "", "")
    is_folder = root.is_dir()

    @cache
    def file_named(name: str) -> Path | None:
        if is_folder:
            return root / name if os.path.isfile(os.path.join(root, name)) else None
        return root if name == root.name else None

    found: dict[Path | int, _Hits] = {}
    for index, row in enumerate(body.split("\n")):
        # A file's name, and the text too, may look like a line number. The longest name that exists wins.
        for place in reversed(list(_PLACE.finditer(row))):
            if path := file_named(row[: place.start()]):
                hits, number = found.setdefault(path, _Hits(path)), int(place[2])
                hits.lines[number] = hits.lines.get(number) or place[1] == ":"
                hits.native_rows.append(row)
                break
        else:
            found[index] = _Hits(None, [row])
    return list(found.values()), notice.removesuffix("]")


def _load(path: Path | None, call: ToolCall) -> tuple[str, Snapshot | None]:
    """A file that `edit` could not take gets no labels, and does not spoil the search."""
    with suppress(OSError, UnicodeDecodeError, PiError):
        if path and files.is_editable(path):
            return files.name_of(path, call.cwd), Snapshot.of(files.read(path, call))
    return "", None


async def _search_by_our_lines(pi: Pi, call: ToolCall, file: Snapshot, limit: int) -> tuple[dict[int, bool], bool]:
    """Ripgrep takes only LF for a line's end, so it searches a copy that has one for each lone CR.

    Gives the lines, and whether there are more matches than `limit`.
    """
    with TemporaryDirectory(dir=call.sandbox.temp if call.sandbox else None) as folder:
        copy = Path(folder, "f")  # Pi's rows are then shorter than ours, so only our size limit drops any
        with open_for_tool(copy, "wb", call.sandbox) as opened:
            opened.write(_LONE_CR.sub(b"\n", file.data))
        again = await pi.tools.builtin("grep", {**call.arguments, "path": str(copy), "limit": limit}, call)
    found, _ = _parse(again, copy)
    return found[0].lines, "matchLimitReached" in (again.details or {})


def _rows(name: str, file: Snapshot, lines: dict[int, bool]) -> Iterator[str]:
    yield header(name, file)
    for number, is_match in sorted(lines.items()):
        yield f"{'>>' if is_match else '  '} {file.label(number)}|{shorten(file.text(number))}"
