"""The `edit` tool."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.builtin_tools import checked_path
from theta_bridge.pi.link import JsonObject
from theta_bridge.pi.rows import Page, shorten
from theta_bridge.pi.tools import ToolCall, ToolResult, open_for_tool

from . import files, ranges
from .files import header
from .labels import Snapshot, tag_of
from .ranges import READ_AGAIN, Range

_CONTEXT_LINES = 3


async def edit(pi: Pi, call: ToolCall) -> ToolResult:
    ranges.refuse_misplaced_text(call.arguments)
    tag = ranges.parse_tag(call.arguments["hash"])
    path = checked_path("edit", call.arguments, call.cwd, call.sandbox)
    name = files.name_of(path, call.cwd)

    def prepare() -> tuple[Snapshot, list[Range], Snapshot]:
        data = _read_to_edit(path, call)
        if tag_of(data) != tag:
            raise PiError(f"Stale file hash {tag}. Current hash is {tag_of(data)}. {READ_AGAIN}")
        before = files.decode(data, name)
        checked = ranges.check(call.arguments["edits"], before)
        return before, checked, ranges.apply(checked, before)

    async def in_turn() -> ToolResult:
        before, checked, after = await to_thread.run_sync(prepare, abandon_on_cancel=True)
        # All that can fail comes before the write, so that an error always means an untouched file.
        details = await _diff(pi, name, before, after)
        count = "1 range" if len(checked) == 1 else f"{len(checked)} ranges"
        summary = f"No changes needed in {name}." if after is before else f"Edited {name} ({count})."
        page = await to_thread.run_sync(Page.of, _report(summary, name, after, checked), abandon_on_cancel=True)
        if after is not before:
            await to_thread.run_sync(_rewrite, path, call, before.data, after.data)
        return ToolResult.of(page.text("Read the file for the other anchors." if page.cut_by else ""), details)

    return await pi.tools.with_file_locked(path, in_turn)


def _read_to_edit(path: Path, call: ToolCall) -> bytes:
    with files.system_errors("access", path):
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "")
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, "")
        return files.read(path, call)


def _rewrite(path: Path, call: ToolCall, old: bytes, new: bytes) -> None:
    """In place, which keeps the owner, the permissions and every link."""

    def overwrite(data: bytes) -> None:
        with open_for_tool(path, "r+b", call.sandbox) as file:  # not emptied: a full disk must still fit the old bytes
            file.write(data)
            file.truncate()

    with files.system_errors("write", path):
        if files.read(path, call) != old:
            raise PiError(f"The file changed while the edit was being prepared. {READ_AGAIN}")
        try:
            overwrite(new)
        except OSError:
            with suppress(OSError):
                overwrite(old)
            raise


async def _diff(pi: Pi, name: str, before: Snapshot, after: Snapshot) -> JsonObject:
    texts = before.with_line_feeds(), after.with_line_feeds()
    shown: JsonObject = await pi.ask("library", "generateDiffString", *texts)
    return {**shown, "patch": await pi.ask("library", "generateUnifiedPatch", name, *texts)}


def _report(summary: str, name: str, after: Snapshot, applied: list[Range]) -> Iterator[str]:
    """The new tag and the anchors around each change, so that the next edit needs no second read."""
    yield summary
    yield header(name, after)
    shift = shown = 0
    for first, last, lines in applied:
        start = first + shift
        end = min(start + len(lines) - 1 + _CONTEXT_LINES, len(after.lines))
        for number in range(max(start - _CONTEXT_LINES, shown + 1), end + 1):
            yield f"{after.label(number)}|{shorten(after.text(number))}"
        shown = end
        shift += len(lines) - (last - first + 1)
