"""Python's part in Pi's own tools, when a theta calls them.

It starts the commands of `bash`, so that they end with Pi. It holds the file tools to a sandbox. And it gives code all
the data, where Pi cuts it to fit a model.
"""

from __future__ import annotations

import errno
import os
import re
from base64 import b64encode
from codecs import BOM_UTF8
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import anyio
from anyio import to_thread

from ..rpc import RequestError
from ..sandbox import Sandbox, SandboxError, shell_status
from ..sandbox.box import DENIED
from .link import JsonObject, Link
from .paths import in_nodes_words, resolve, resolve_existing
from .processes import MAX_OUTPUT_BYTES, TOO_MUCH_OUTPUT, Processes, Sink, shell_words
from .search import Search, list_folder
from .tools import ToolResult, open_for_tool

_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0", re.S)
_OFFLINE = re.compile(rb"Network is unreachable|name resolution|not resolve host|EAI_AGAIN|ENETUNREACH")


@dataclass(frozen=True, slots=True)
class _Call:
    name: str
    arguments: JsonObject
    cwd: Path
    sandbox: Sandbox | None
    is_by_code: bool

    @classmethod
    def of(cls, given: JsonObject) -> _Call:
        sandbox = Sandbox.with_id(given.get("sandbox"))
        return cls(given["name"], given["args"], Path(given["cwd"]), sandbox, bool(given.get("isByCode")))

    @property
    def is_confined(self) -> bool:
        return bool(self.sandbox and self.sandbox.confines)


class BuiltinTools:
    def __init__(self, link: Link, processes: Processes) -> None:
        self._link, self._processes = link, processes
        link.serve("gate/execute", self._execute)
        link.serve("gate/shell", self._bash_for_model)
        link.serve("gate/file", lambda given: to_thread.run_sync(_file_operation, given))

    async def _execute(self, given: JsonObject) -> JsonObject:
        """Gives the `result` of a call, or leaves the call to Pi's tool, perhaps with `changed` arguments."""
        call = _Call.of(given)
        answer: ToolResult | JsonObject | None = None
        if call.name == "bash":
            answer = await self._bash_for_code(call, given)
        elif call.name != "powershell":
            answer = await self._use_files(call)
        if isinstance(answer, ToolResult):
            return {"result": answer.to_json()}
        return {"changed": answer, "isConfined": call.is_confined}

    async def _use_files(self, call: _Call) -> ToolResult | JsonObject | None:
        path = checked_path(call.name, call.arguments, call.cwd, call.sandbox)
        search = Search(self._link, self._processes, call.sandbox)
        if call.name == "grep" and (call.is_by_code or call.is_confined):  # Pi's would start rg outside the sandbox
            return await search.grep(path, call.arguments, is_for_model=not call.is_by_code)
        if not call.is_by_code:
            return None
        if call.name == "find":
            return await search.find(path, call.arguments)
        if call.name == "ls":
            return await to_thread.run_sync(list_folder, path, call.arguments)
        if not os.path.isfile(path):
            return None  # Pi words the error
        return await to_thread.run_sync(_use_file_for_code, call, path)

    async def _bash_for_code(self, call: _Call, terms: JsonObject) -> ToolResult:
        output = bytearray()

        def keep(chunk: bytes) -> None:
            output.extend(chunk)
            if len(output) > MAX_OUTPUT_BYTES:
                running.cancel()

        with anyio.move_on_after(_timeout_of(call)) as running:
            status = await self._bash(call, terms, keep)
        if len(output) > MAX_OUTPUT_BYTES:
            raise RequestError(TOO_MUCH_OUTPUT)
        text = output.decode("utf-8-sig", "replace")
        if running.cancelled_caught:
            ending = f"Command timed out after {call.arguments['timeout']} seconds"
            return ToolResult.of(f"{text}\n\n{ending}" if text else ending, is_error=True)
        ending = f"\n\nCommand exited with code {status}" if status else ""
        return ToolResult.of((text or "(no output)") + ending, is_error=status != 0)

    async def _bash_for_model(self, given: JsonObject) -> JsonObject:
        """Runs a command for Pi's `bash`, which cuts and shows the output."""
        call, was_stopped = _Call.of(given), False
        sandbox = call.sandbox if call.is_confined else None

        async def send(chunk: bytes) -> None:
            nonlocal was_stopped
            if sandbox and (DENIED.search(chunk) or (not sandbox.policy.network and _OFFLINE.search(chunk))):
                was_stopped = True
            await self._link.request("gate.output", {"output": given["output"], "data": b64encode(chunk).decode()})

        with anyio.move_on_after(_timeout_of(call)) as running:
            status = await self._bash(call, given, send)
        if running.cancelled_caught:
            raise RequestError(f"timeout:{call.arguments['timeout']}")  # the form that Pi's tool reads
        if sandbox and was_stopped:
            await send(f"\n[This command ran in a sandbox. {sandbox.advice()}]".encode())
        return {"exitCode": status}

    async def _bash(self, call: _Call, terms: JsonObject, sink: Sink) -> int:
        if not os.path.isdir(call.cwd):
            raise RequestError(f"Working directory does not exist: {call.cwd}\nCannot execute bash commands.")
        argv = shell_words(terms["shell"], call.arguments["command"])
        env = self._processes.environment(call.sandbox, terms["variables"])
        return shell_status(await self._processes.run(argv, call.cwd, env, call.sandbox, [sink], may_outlive_pi=True))


def checked_path(name: str, arguments: JsonObject, cwd: Path, sandbox: Sandbox | None) -> Path:
    """The path that a call of a file tool means. Raises `SandboxError` if the tool may not use it."""
    path = (resolve if name == "write" else resolve_existing)(str(arguments.get("path") or "."), cwd)
    if sandbox:
        sandbox.check(path, is_write=name in ("write", "edit"))
    return path


def _timeout_of(call: _Call) -> float | None:
    timeout: float | None = call.arguments.get("timeout")
    if timeout is not None and timeout <= 0:
        raise RequestError("Invalid timeout: must be a finite number of seconds")
    return timeout


def _use_file_for_code(call: _Call, path: Path) -> ToolResult | JsonObject | None:
    """Reads a file whole. Before a change, sees to it that no byte is lost that the program did not mean to change."""
    try:
        with open_for_tool(path, "rb", call.sandbox) as file:
            start = file.read(16)
            file.seek(0)
            if call.name == "write":
                content = call.arguments["content"]
                has_lost_bom = start.startswith(BOM_UTF8) and content and not content.startswith("\ufeff")
                return {**call.arguments, "content": f"\ufeff{content}"} if has_lost_bom else None
            if call.name == "edit":
                _decode(file.read(), path)
                return None
            return None if _IMAGE.match(start) else _read(file, path, call.arguments)
    except OSError:
        return None  # Pi words the error


def _read(file: BinaryIO, path: Path, arguments: JsonObject) -> ToolResult | None:
    skipped, limit = max(0, int(arguments.get("offset") or 1) - 1), arguments.get("limit")
    passed = sum(line.endswith(b"\n") for line in islice(file, min(skipped, 2**62)))
    if passed < skipped:
        raise RequestError(f"Offset {arguments['offset']} is beyond end of file ({passed + 1} lines total)")
    if limit is None:
        data = bytearray(file.read(MAX_OUTPUT_BYTES + 1))
    else:
        data, lines = bytearray(), iter(partial(file.readline, MAX_OUTPUT_BYTES + 1), b"")
        for number, line in enumerate(islice(lines, max(0, min(int(limit), 2**62))), 1):
            data += re.sub(rb"\r?\n", b"", line) if number == int(limit) else line
            if len(data) > MAX_OUTPUT_BYTES:
                break
    if len(data) > MAX_OUTPUT_BYTES:
        raise RequestError(
            f"{path} has more than {MAX_OUTPUT_BYTES >> 20} MB; read it in parts, with `offset` and `limit`"
        )
    return ToolResult.of(_decode(data, path, skipped))


def _decode(data: bytes | bytearray, path: Path, lines_before: int = 0) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = lines_before + error.object.count(b"\n", 0, error.start) + 1
        raise RequestError(
            f"{path} is not UTF-8 text (line {line}); save it as UTF-8, or convert it with `iconv`"
        ) from None


def _file_operation(given: JsonObject) -> JsonObject:
    """Does one of the `operations` of Pi's `read`, `write` or `edit` in a sandbox."""
    sandbox, path, operation = Sandbox.with_id(given["sandbox"]), Path(given["path"]), given["operation"]
    if sandbox is None:
        raise SandboxError("the sandbox of this call has ended")
    try:
        if operation == "writeFile":
            data = given["content"].encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
            with sandbox.open(path, "wb") as file:
                file.write(data)
            return {}
        with sandbox.open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES:
                raise SandboxError(f"{path} has more than {MAX_OUTPUT_BYTES >> 20} MB; use a command on it")
            return {"data": b64encode(file.read()).decode()} if operation == "readFile" else {}
    except OSError as error:
        action = "access" if operation == "access" else "open"
        return {"code": errno.errorcode[error.errno or errno.EIO], "message": in_nodes_words(error, action, path)}
