"""The `read` tool."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from anyio import to_thread

from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.paths import resolve_existing
from theta_bridge.pi.rows import MAX_BYTES, MAX_SIZE, Page, shorten, size_of
from theta_bridge.pi.tools import ToolCall, ToolResult

from . import files
from .files import header
from .labels import Snapshot, without_ending

_IMAGE_NOTE = "Read image file "


async def read(pi: Pi, call: ToolCall) -> ToolResult:
    path = resolve_existing(call.arguments["path"], call.cwd)
    if not files.is_editable(path):
        return await pi.tools.builtin("read", call.arguments, call)
    # Pi says whether the file is an image. It gets no offset, because a lone CR ends no line by its count.
    native = await pi.tools.builtin("read", {"path": call.arguments["path"], "limit": 1}, call)
    return await to_thread.run_sync(_labelled, path, native, call, abandon_on_cancel=True)


def _labelled(path: Path, native: ToolResult, call: ToolCall) -> ToolResult:
    with files.system_errors("read", path):
        data = files.read(path, call)
    if native.text.startswith(_IMAGE_NOTE) and _IMAGE_NOTE.encode() not in data[:32]:
        return native
    name = files.name_of(path, call.cwd)
    return _excerpt(name, files.decode(data, name), call.arguments.get("offset") or 1, call.arguments.get("limit"))


def _excerpt(name: str, file: Snapshot, offset: int, limit: int | None) -> ToolResult:
    total = len(file.lines)
    if offset > total:
        raise PiError(f"Offset {offset} is beyond end of file ({total} lines total).")
    numbers = range(offset, total + 1)[:limit]
    head = header(name, file)

    def row_size(number: int) -> int:
        return len(f"{number}#abc|") + len(without_ending(file.lines[number - 1]))

    def is_too_long(number: int) -> bool:
        return size_of(head) + 1 + row_size(number) > MAX_BYTES

    def rows() -> Iterator[str]:
        yield head
        for number in numbers:
            yield f"{file.label(number)}|{shorten(file.text(number)) if is_too_long(number) else file.text(number)}"

    page = Page.of(rows())
    shown = numbers[: len(page.rows) - 1]
    remarks = []
    if shortened := ", ".join(str(number) for number in shown if is_too_long(number)):
        remarks.append(f"Lines {shortened} shown compactly; their anchors cover the full lines.")
    if page.cut_by:
        cause = f", {MAX_SIZE} limit" if page.cut_by == "bytes" else ""
        notice = f"Showing {len(shown)} anchored lines{cause}. Use offset={shown.stop} to continue."
        truncation = page.truncation(1 + len(numbers), size_of(head) + len(numbers) + sum(map(row_size, numbers)))
        return ToolResult.of(page.text(*remarks, notice), {"truncation": truncation})
    if left := total - shown[-1]:
        remarks.append(f"{left} more lines in file. Use offset={shown.stop} to continue.")
    return ToolResult.of(page.text(" ".join(remarks)))
