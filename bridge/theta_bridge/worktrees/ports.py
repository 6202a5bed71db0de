"""Keeps a check from testing a server that runs other code: an agent's, or the person's.

All trees share the machine's loopback. A check that starts its server on a fixed port, and finds that port taken,
often goes on with the server that is there.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import anyio
import psutil

from .git import TreeError

T = TypeVar("T")
GRACE_SECONDS = 15.0  # for which another server may finish its work
_POLL_SECONDS, _MOST_TRIES = 0.5, 3
_FIRST_EPHEMERAL = 32768  # from here on, the system hands ports out, so that two programs do not meet
# A database that was started in the checkout runs none of its code.
_INTERPRETER = re.compile(r"(node|bun|deno|python|ruby|php|java|dotnet|beam)[\d.]*")


class PortError(TreeError):
    """A server that is not ours to end holds a port of the check."""


class Server(NamedTuple):
    port: int
    process: psutil.Process
    name: str
    folder: Path


@dataclass(slots=True)
class _Sockets:
    """What one or more looks at the machine's TCP sockets have shown."""

    servers: set[Server] = field(default_factory=set)  # that run in a tree or the checkout
    listening: set[int] = field(default_factory=set)  # at the last look
    connections: set[tuple[int, int]] = field(default_factory=set)  # closed ones too, which linger for a minute


class Ports:
    """Learns the ports of each check from its first run that nothing has disturbed."""

    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        """`folder` is the run's. Servers in its trees may be ended."""
        self._folder, self._warn = folder, warn
        self._known: dict[object, set[int]] = {}

    async def undisturbed(
        self, key: object, root: Path, origin: Path, check: Callable[[], Awaitable[T]], is_base: bool
    ) -> T:
        """Runs a check in the tree `root`, until no other server has held one of its ports. Raises `PortError`."""
        if self._known.get(key) == set():
            return await check()
        rivals: set[Server] = set()
        for _ in range(_MOST_TRIES):
            known = self._known.get(key)
            before = await self._clear(known or {server.port for server in rivals}, origin)
            result, seen = await self._watch(check, origin)
            used = {port for pair in seen.connections - before.connections for port in pair if port < _FIRST_EPHEMERAL}
            own = {server for server in seen.servers if server.folder.is_relative_to(root)}
            others = before.servers | seen.servers - own
            if known is None and not is_base:  # agents are at work, so the use of a server need not be the check's
                others = {server for server in others if server.folder.is_relative_to(self._folder.parent)}
            rivals = {server for server in others if server.port in (known or used)}
            if not rivals:
                self._known.setdefault(key, {server.port for server in own} | used - seen.listening)
                return result
        port, process, name, folder = rivals.pop()
        raise PortError(
            f"the check uses port {port}, where {name} (process {process.pid}) serves other code, from {folder}. "
            "Stop that server, or give the check a port of its own"
        )

    async def _clear(self, ports: set[int], origin: Path) -> _Sockets:
        """Waits for the servers on these ports to end, and then ends those of this run's trees."""
        deadline = anyio.current_time() + GRACE_SECONDS
        while True:
            seen = await self._look(_Sockets(), origin)
            holders = [server for server in seen.servers if server.port in ports]
            if anyio.current_time() >= deadline:
                holders = [server for server in holders if self._end(server)]
            if not holders:
                return seen
            await anyio.sleep(_POLL_SECONDS / 5)

    def _end(self, server: Server) -> bool:
        if not server.folder.is_relative_to(self._folder):
            return False
        try:
            server.process.kill()
        except psutil.Error:
            return False
        self._warn(f"{server.name} in {server.folder} held port {server.port}, which the check needs, and was ended")
        return True

    async def _watch(self, check: Callable[[], Awaitable[T]], origin: Path) -> tuple[T, _Sockets]:
        seen = _Sockets()

        async def poll() -> None:
            while True:
                await anyio.sleep(_POLL_SECONDS)
                await self._look(seen, origin)

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(poll)
                result = await check()
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        return result, await self._look(seen, origin)

    async def _look(self, seen: _Sockets, origin: Path) -> _Sockets:
        with suppress(psutil.Error, OSError):  # macOS shows them to root alone
            sockets = await anyio.to_thread.run_sync(psutil.net_connections, "tcp")
            listeners = {(each.laddr[1], each.pid) for each in sockets if each.laddr and each.status == "LISTEN"}
            seen.listening = {port for port, _ in listeners}
            seen.connections |= {(each.laddr[1], each.raddr[1]) for each in sockets if each.laddr and each.raddr}
            seen.servers.update(filter(None, (self._server(port, pid, origin) for port, pid in listeners if pid)))
        return seen

    def _server(self, port: int, pid: int, origin: Path) -> Server | None:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            folder, program = Path(process.cwd()), Path(process.exe())
            is_persons = folder.is_relative_to(origin) and (
                _INTERPRETER.fullmatch(program.name) or program.is_relative_to(origin)
            )
            if is_persons or folder.is_relative_to(self._folder.parent):
                return Server(port, process, process.name(), folder)
        return None
