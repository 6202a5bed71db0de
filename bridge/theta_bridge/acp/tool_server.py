"""The MCP server through which an agent calls Pi's tools, a theta's tools and the tools that take its answers.

Every agent can start an MCP server as a program, and not all can reach one over HTTP. So the program is a relay of a
few lines, to a port on loopback. The official `mcp` package would cost each start two seconds.
"""

from __future__ import annotations

import asyncio
import os
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from acp import RequestError
from acp.connection import Connection

from theta_interp.effects import Fields

from .agents import SERVER
from .wire import MOST_LINE_BYTES, Lines

CallTool = Callable[[str, Any], Awaitable[Fields]]  # gives the result, with `content` and `isError`

_RELAY = """
import os, socket, sys, threading
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
link.sendall(open(sys.argv[2], "rb").read())
def up():
    while data := os.read(0, 65536): link.sendall(data)
    os._exit(0)
threading.Thread(target=up, daemon=True).start()
while data := link.recv(65536): sys.stdout.buffer.write(data); sys.stdout.buffer.flush()
"""
_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")


class ToolServer:
    def __init__(self, tools: Sequence[Fields], call: CallTool) -> None:
        """`tools` are declared in Pi's form."""
        self.is_listed = anyio.Event()
        self._tools, self._call = tools, call
        self._password = secrets.token_hex(16).encode() + b"\n"
        self._is_for_gemini = False
        self._connections: list[Connection] = []

    @asynccontextmanager
    async def serving(self, password_file: str) -> AsyncIterator[list[str]]:
        """Gives the relay's command. The password is in a file, since any user can read a command's arguments."""
        with open(password_file, "wb") as file:
            file.write(self._password)
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=MOST_LINE_BYTES)
        port = server.sockets[0].getsockname()[1]
        try:
            yield [os.path.realpath(sys.executable), "-I", "-S", "-c", _RELAY, str(port), password_file]
        finally:
            server.close()
            with anyio.CancelScope(shield=True):
                for connection in self._connections:
                    await connection.close()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with anyio.move_on_after(10), suppress(OSError, EOFError):
            if secrets.compare_digest(await reader.readexactly(len(self._password)), self._password):
                self._connections.append(Connection(self._handle, _McpLines(reader, writer)))
                return
        writer.close()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Fields:
        if is_notification or method == "ping":
            return {}
        if method == "initialize":
            self._is_for_gemini = "gemini" in str(params.get("clientInfo"))
            version = params["protocolVersion"] if params["protocolVersion"] in _VERSIONS else _VERSIONS[-1]
            about = {"name": SERVER, "version": "1"}
            return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        if method == "tools/list":
            self.is_listed.set()
            return {"tools": list(map(_listed, self._tools))}
        if method == "tools/call":
            arguments = params.get("arguments") or {}
            arguments.pop("wait_for_previous", None)  # Gemini adds it to every tool's parameters, and passes it on
            result = await self._call(params["name"], arguments)
            # Without this, Gemini takes a text such as `42` for structured content, and refuses it as no object.
            return result | {"structuredContent": {}} if self._is_for_gemini else result
        raise RequestError.method_not_found(method)


class _McpLines(Lines):
    async def receive(self) -> Fields | None:
        """MCP cancels a request as ACP does, but under another name."""
        message = await super().receive()
        is_cancellation = message and message.get("method") == "notifications/cancelled"
        return message | {"method": "$/cancel_request"} if message and is_cancellation else message


def _listed(tool: Fields) -> Fields:
    return {"name": tool["name"], "description": tool.get("description", ""), "inputSchema": tool["parameters"]}
