"""Starts processes through the supervisor, which ends them all if this process dies."""

from __future__ import annotations

import marshal
import os
import select
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any

import anyio

from .policy import SandboxError
from .supervisor import END, FAILED, FORK, HEADER, LEAVE, REPLY, RUN, STARTED, UNCONFINED

Streams = tuple[int, int, int]  # the descriptors for stdin, stdout and stderr
_ANSWER_SECONDS = 30
_session: Supervisor | None = None


class Process:
    """A process that leads a session and a process group of its own."""

    def __init__(self, pid: int, replies: socket.socket) -> None:
        self.pid = pid
        self._replies = replies
        self._status: int | None = None

    @property
    def is_running(self) -> bool:
        """Whether `wait` has yet to see it exit."""
        return self._status is None

    async def wait(self) -> int:
        """Gives the status, or minus the signal that ended it. One task may wait at a time."""
        if self._status is None:
            reply = await _reply_on(self._replies)
            self._replies.close()
            if reply is None:  # its supervisor was killed, so nobody knows how it ends
                self.signal(signal.SIGKILL)
            self._status = reply[1] if reply else -signal.SIGKILL
        return self._status

    def signal(self, number: int) -> bool:
        """Signals its group. Gives whether the group still has members."""
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True


class Supervisor:
    """The connection to one supervisor. supervisor/__init__.py describes the messages."""

    def __init__(self, requests: socket.socket, lifeline: socket.socket) -> None:
        self._requests, self._lifeline = requests, lifeline
        requests.settimeout(_ANSWER_SECONDS)

    @property
    def is_alive(self) -> bool:
        watch = select.poll()
        watch.register(self._requests, select.POLLIN)
        return not watch.poll(0)  # it never writes here, so only its end can be read

    async def spawn(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Streams) -> Process:
        """Raises `OSError` if the process cannot start, and `ValueError` for text that no command can hold."""
        words = [os.fsencode(word) for word in argv]
        variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        if any(b"\0" in text for text in (*words, *variables, *variables.values())) or b"=" in b"".join(variables):
            raise ValueError("NUL in a command, or `=` in a variable's name")
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                _send(self._requests, RUN, (words, os.fsencode(cwd), variables), [theirs.fileno(), *streams])
            reply = None
            with anyio.move_on_after(_ANSWER_SECONDS, shield=True):  # the caller must learn what it has to stop
                reply = await _reply_on(ours)
            if reply and reply[0] == STARTED:
                return Process(reply[1], ours)
            if reply and reply[0] == UNCONFINED:
                raise SandboxError(
                    f"the sandbox cannot be set up on this system ({os.strerror(reply[1])}). "
                    "To run commands unconfined, add this line to the frontmatter: sandbox: false"
                )
            if reply and reply[0] == FAILED:
                raise OSError(reply[1], os.strerror(reply[1]), argv[0] if os.path.isdir(cwd) else str(cwd))
            raise SandboxError("the process that starts commands does not answer; try again")
        except BaseException:
            ours.close()
            raise

    def fork(self, temp: Path, confinement: tuple[Mapping[str, Any], int] | None) -> Supervisor:
        """Makes the supervisor of a sandbox. On Linux, its `confinement` is the terms and a Landlock ruleset."""
        (requests, served), (lifeline, watched) = socket.socketpair(), socket.socketpair()
        terms, ruleset = (confinement[0], [confinement[1]]) if confinement else (None, [])
        with served, watched:
            _send(self._requests, FORK, (str(temp), terms), [served.fileno(), watched.fileno(), *ruleset])
        return Supervisor(requests, lifeline)

    async def end(self) -> None:
        """Ends all that it has started, and waits for that."""
        if self._lifeline.fileno() < 0:
            return
        with self._requests, self._lifeline, suppress(OSError), anyio.move_on_after(_ANSWER_SECONDS, shield=True):
            _send(self._lifeline, END, None, [])
            await anyio.wait_readable(self._lifeline)

    def leave(self) -> None:
        """Lets it exit, and leave running what commands have put in the background."""
        with suppress(OSError):
            _send(self._lifeline, LEAVE, None, [])


def supervisor() -> Supervisor:
    """The supervisor of this process, which is started when it is first needed."""
    global _session
    if _session is None or not _session.is_alive:
        ours, theirs = socket.socketpair()
        # A confined process can be a copy of it, so it gets no secret. Without `site`, it starts in half the time.
        env = {name: value for name, value in os.environ.items() if name.endswith(("LD_LIBRARY_PATH", "PYTHONHOME"))}
        argv = [sys.executable, "-S", "-m", "supervisor"]
        with theirs:
            started = Popen(
                argv, stdin=theirs.fileno(), stdout=DEVNULL, cwd=Path(__file__).parent, env=env, process_group=0
            )
        started.returncode = 0  # it is meant to outlive us, so `Popen` need not warn of that
        _session = Supervisor(ours, ours)
    return _session


async def spawn(argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Streams) -> Process:
    """Starts a process that is not confined. It raises what `Supervisor.spawn` does."""
    return await supervisor().spawn(argv, cwd, env, streams)


def shell_status(status: int) -> int:
    """A status as shells give it, with 128 added to the number of a signal."""
    return status if status >= 0 else 128 - status


def leave_running() -> None:
    """Marks an orderly end of this process, which what is not confined may outlive."""
    if _session:
        _session.leave()


def _send(channel: socket.socket, kind: int, content: Any, descriptors: Sequence[int]) -> None:
    data = marshal.dumps(content)
    header = HEADER.pack(kind, len(data))
    if descriptors:
        socket.send_fds(channel, [header], descriptors)
    channel.sendall(data if descriptors else header + data)


async def _reply_on(channel: socket.socket) -> tuple[int, int] | None:
    await anyio.wait_readable(channel)
    data = channel.recv(REPLY.size)
    return REPLY.unpack(data) if data else None
