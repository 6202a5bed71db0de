"""`grep`, `find` and `ls` with Pi's options and in Pi's format, but with nothing cut."""

from __future__ import annotations

import os
import re
import shutil
import unicodedata
from base64 import b64decode
from collections.abc import Callable, Sequence
from pathlib import Path

import anyio
import msgspec

from ..rpc import RequestError
from ..sandbox import Sandbox, SandboxError, is_available, shell_status
from .link import JsonObject, Link
from .processes import MAX_OUTPUT_BYTES, Processes
from .rows import MAX_SIZE, NO_LINE_LIMIT, Page, shorten, size_of
from .tools import ToolResult

_MODELS_LIMIT = 100
_TOO_MUCH = f"the search found more than {MAX_OUTPUT_BYTES >> 20} MB; narrow it, or give a `limit`"
_ORDER = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # of the signs before the digits, as JavaScript's `localeCompare` has it


class Search:
    def __init__(self, link: Link, processes: Processes, sandbox: Sandbox | None) -> None:
        self._link, self._processes, self._sandbox = link, processes, sandbox

    async def grep(self, root: Path, arguments: JsonObject, is_for_model: bool) -> ToolResult:
        """A model gets the limits and the notices of Pi's own `grep`."""
        limit = _limit_of(arguments) or (_MODELS_LIMIT if is_for_model else None)
        context, is_folder = max(0, min(int(arguments.get("context") or 0), 2**31)), _is_folder(root)
        argv = [await self._program("grep", ["rg"]), "--no-config", "--json", "--hidden", f"--context={context}"]
        argv += [] if is_for_model else ["--sort=path"]  # so that a program does the same each time
        argv += [flag for key, flag in (("ignoreCase", "-i"), ("literal", "-F")) if arguments.get(key)]
        if glob := arguments.get("glob"):
            argv += ["--glob", re.sub(r"^(!?)(\./)+", r"\1", glob)]
        argv += ["--", arguments["pattern"], "." if is_folder else f"./{root.name}"]
        matches = _Matches(limit, context, is_for_model)
        status, complaint = await self._run(argv, root if is_folder else root.parent, root, b"\n", matches.take)
        if status > 1 and not (is_for_model and matches.rows):  # a model may search beside what is hidden
            raise RequestError(complaint or f"ripgrep exited with code {status}")
        if not matches.rows:
            return ToolResult.of("No matches found")
        return matches.for_model() if is_for_model else ToolResult.of("\n".join(matches.rows))

    async def find(self, root: Path, arguments: JsonObject) -> ToolResult:
        _is_folder(root)
        pattern = re.sub(r"^(\./)+", "", arguments["pattern"])
        argv = [await self._program("find", ["fd", "fdfind"]), "--color=never", "--hidden", "--print0", "--glob"]
        if not any(os.path.exists(folder / ".git") for folder in (root, *root.parents)):
            argv.append("--no-require-git")
        if "/" in pattern:
            argv += ["--full-path", *(["--ignore-case"] if pattern == pattern.lower() else [])]
            escaped = re.sub(r"[\\*?[\]{}]", r"\\\g<0>", str(root))
            pattern = os.path.join(escaped, pattern)
        found: list[str] = []

        def take(path: bytes) -> int:
            found.append(path.decode(errors="replace").removeprefix(os.path.join(root, "")))
            return len(found[-1]) + 1

        status, complaint = await self._run([*argv, "--", pattern, str(root)], Path("/"), root, b"\0", take)
        if status:
            raise RequestError(complaint or f"fd exited with code {status}")
        return ToolResult.of("\n".join(sorted(found)[: _limit_of(arguments)]) or "No files found matching pattern")

    async def _program(self, tool: str, names: Sequence[str]) -> str:
        path = self._processes.environment(None, os.environ)["PATH"]
        for is_retry in (False, True):
            if is_retry:  # Pi's own tool downloads the program, or says why it cannot
                call = {"name": tool, "args": {"pattern": "none"}, "cwd": str(Path(__file__).parent), "sandbox": None}
                await self._link.request("gate.builtin", call)
            for name in names:
                if program := shutil.which(name, path=path):
                    return program
        raise RequestError(f"{names[0]} is not installed")

    async def _run(
        self, argv: Sequence[str], cwd: Path, root: Path, separator: bytes, take: Callable[[bytes], int | None]
    ) -> tuple[int, str]:
        """Gives the status and stderr. `take` gets each record, and gives the size that it keeps, or None to stop."""
        sandbox = self._sandbox
        if sandbox and sandbox.confines and not is_available():
            if any(not may and Path(path).is_relative_to(root.resolve()) for path, may in sandbox.rules.read.items()):
                raise SandboxError(f"{root} holds what is hidden from this sandbox; search a folder within it")
            sandbox = None
        unfinished, errors, size = bytearray(), bytearray(), 0

        def split(chunk: bytes) -> None:
            nonlocal size
            unfinished.extend(chunk)
            if separator in chunk and not running.cancel_called:
                *records, rest = bytes(unfinished).split(separator)
                unfinished[:] = rest
                for record in records:
                    kept = take(record)
                    size += kept or 0
                    if kept is None or size > MAX_OUTPUT_BYTES:
                        running.cancel()
                        break

        status, env = 0, self._processes.environment(sandbox, os.environ)
        with anyio.CancelScope() as running:
            status = await self._processes.run(argv, cwd, env, sandbox, [split, errors.extend])
        if size > MAX_OUTPUT_BYTES:
            raise RequestError(_TOO_MUCH)
        return shell_status(status), errors.decode(errors="replace").strip()


class _Matches:
    """The rows of `grep`, from the events of `rg --json`."""

    def __init__(self, limit: int | None, context: int, is_for_model: bool) -> None:
        self.rows: list[str] = []
        self._limit, self._context, self._is_for_model = limit, context, is_for_model
        self._count = 0
        self._last = ("", 0)  # the file of the latest match, and the last line of its context
        self._has_more = self._is_shortened = False

    def take(self, record: bytes) -> int | None:
        event = msgspec.json.decode(record)
        if event["type"] not in ("match", "context"):
            return 0
        path, number = _text_of(event["data"]["path"]).removeprefix("./"), event["data"]["line_number"]
        is_match = event["type"] == "match"
        if self._count == self._limit:
            self._has_more |= is_match
            if path != self._last[0] or number > self._last[1]:
                return None if self._has_more else 0
            is_match = False
        elif is_match:
            self._count += 1
            self._last = path, number + self._context
        whole = _text_of(event["data"]["lines"]).removesuffix("\n").removesuffix("\r")
        text = shorten(whole) if self._is_for_model else whole
        self._is_shortened |= text != whole
        self.rows.append(f"{path}:{number}: {text}" if is_match else f"{path}-{number}- {text}")
        return size_of(self.rows[-1]) + 1

    def for_model(self) -> ToolResult:
        page, notices = Page.of(self.rows, NO_LINE_LIMIT), []
        details: JsonObject = {}
        if self._has_more and (limit := self._limit):
            notices.append(f"{limit} matches limit reached. Use limit={2 * limit} for more, or refine pattern")
            details["matchLimitReached"] = limit
        if page.cut_by:
            notices.append(f"{MAX_SIZE} limit reached")
            details["truncation"] = page.truncation(len(self.rows), size_of("\n".join(self.rows)))
        if self._is_shortened:
            notices.append("Some lines truncated to 500 chars. Use read tool to see full lines")
            details["linesTruncated"] = True
        return ToolResult.of(page.text(". ".join(notices)), details or None)


def list_folder(folder: Path, arguments: JsonObject) -> ToolResult:
    if not _is_folder(folder):
        raise RequestError(f"Not a directory: {folder}")
    try:
        names = sorted(os.listdir(folder), key=_sorting_key)[: _limit_of(arguments)]
    except OSError as error:
        raise RequestError(f"Cannot read directory: {error.strerror}") from None
    text = "\n".join(f"{name}/" if os.path.isdir(folder / name) else name for name in names)
    return ToolResult.of(os.fsencode(text).decode(errors="replace") or "(empty directory)")


def _sorting_key(name: str) -> tuple[list[int], str]:
    letters = (each for each in unicodedata.normalize("NFD", name.lower()) if not unicodedata.combining(each))
    return [_ORDER.index(each) if each in _ORDER else ord(each) for each in letters], name


def _is_folder(path: Path) -> bool:
    if not os.path.exists(path):
        raise RequestError(f"Path not found: {path}")
    return os.path.isdir(path)


def _limit_of(arguments: JsonObject) -> int | None:
    return None if arguments.get("limit") is None else max(1, int(arguments["limit"]))


def _text_of(field: JsonObject) -> str:
    return str(field["text"]) if "text" in field else b64decode(field["bytes"]).decode(errors="replace")
