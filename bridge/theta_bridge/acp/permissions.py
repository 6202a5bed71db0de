"""Reads a call of an agent's own tools as the calls of Pi's tools that do the same."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path

from theta_interp.effects import Fields

from .agents import SERVER
from .wire import ToolUse

PiCall = tuple[str, Fields]
# ACP's kinds of tools that reach outside the agent. The others are `think`, `switch_mode` and `other`.
ACTING_KINDS = ("read", "search", "edit", "delete", "move", "execute", "fetch")
_PATH_KEYS = ("file_path", "filePath", "path")
_SERVED = re.compile(rf"(?:mcp(?:__|[_.]))?{SERVER}(?:__|[_./]|: )[\w-]+|[\w-]+ \({SERVER} MCP Server\)")


def is_served(use: ToolUse) -> bool:
    """Whether it calls our MCP server, which judges the call when it arrives."""
    if use.kind in ACTING_KINDS:  # a model can give a command any title
        return use.input.get("server") == SERVER and "command" not in use.input
    return any(_SERVED.fullmatch(name or "") for name in (use.name, use.title, use.tool_call_id))


def pi_calls(use: ToolUse, folder: Path, listed: Collection[str]) -> list[PiCall]:
    """Gives nothing if Pi has no such tool, or the agent has not said enough of the call for a guard to judge it."""
    given = use.input
    named = [*(each.path for each in (*(use.locations or ()), *(use.content or ()))), *map(given.get, _PATH_KEYS)]
    paths = list(dict.fromkeys(str(folder / path) for path in named if path and isinstance(path, str)))
    match use.kind:
        case "execute":
            command = given.get("command")
            command = shlex.join(map(str, command)) if isinstance(command, list) else command
            return [("bash", {"command": command})] if command and isinstance(command, str) else []
        case "read":
            return [("read", {"path": path}) for path in paths]
        case "search":
            tool = next((name for name in ("grep", "find") if name in listed), "grep")
            return [(tool, {"pattern": str(given.get("pattern", "")), "path": path}) for path in paths or [str(folder)]]
        case "edit" | "delete" | "move":
            return [_change(use, folder, path, listed) for path in paths]
    return []


def _change(use: ToolUse, folder: Path, path: str, listed: Collection[str]) -> PiCall:
    diffs = [part for part in use.content or () if part.type == "diff" and str(folder / part.path) == path]
    is_whole = use.kind != "edit" or "content" in use.input or not os.path.exists(path)
    if is_whole or ("edit" not in listed and "write" in listed):
        return "write", {"path": path, "content": use.input.get("content", diffs[-1].new_text if diffs else "")}
    return "edit", {"path": path, "edits": [_edit(diff.old_text or "", diff.new_text) for diff in diffs]}


def _edit(old: str, new: str) -> Fields:
    """Leaves out the lines that stay, since some agents give the whole file."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for _ in range(2):  # from each end
        while len(before) > 1 and after and before[-1] == after[-1]:
            del before[-1], after[-1]
        before.reverse()
        after.reverse()
    return {"oldText": "".join(before), "newText": "".join(after)}
