"""Runs a command to its end, and passes on its output. Only the gate calls this."""

from __future__ import annotations

import os
import signal
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from inspect import isawaitable
from pathlib import Path

import anyio

from theta_interp.source import reason_of

from ..rpc import RequestError
from ..sandbox import Process, Sandbox, spawn
from ..sandbox.processes import Streams, leave_running
from .link import JsonObject, Link

Sink = Callable[[bytes], Awaitable[object] | object]  # the command waits for one that gives an awaitable
MAX_OUTPUT_BYTES = 64 * 1024 * 1024
TOO_MUCH_OUTPUT = f"the command wrote more than {MAX_OUTPUT_BYTES >> 20} MB; send its output to a file"
_PIPE_BYTES = 1 << 20  # the most that Linux lets a pipe hold
_LINGER_SECONDS = 0.1  # for the last output of a process that the command left behind, such as `tee`


class Processes:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._ending_with_pi: set[Process] = set()

    def environment(self, sandbox: Sandbox | None, variables: Mapping[str, str]) -> dict[str, str]:
        """The `variables` as a sandbox changes them, with the programs that Pi has downloaded, such as rg."""
        env = sandbox.environment(variables) if sandbox else dict(variables)
        downloads, path = str(self._link.session.agent_dir / "bin"), os.get_exec_path(env)
        return env if downloads in path else env | {"PATH": os.pathsep.join([downloads, *path])}

    async def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        sandbox: Sandbox | None,
        sinks: Sequence[Sink],
        *,
        stdin: bytes = b"",
        grace: float = 1,
        may_outlive_pi: bool = False,
    ) -> int:
        """Gives the status, or minus the signal that ended it. Raises `PiError` if it does not start.

        The `sinks` take stdout and stderr, or a single one takes both. When cancelled, the command gets SIGTERM, and
        `grace` seconds later SIGKILL. What it leaves in the background `may_outlive_pi`, if Pi exits in order.
        """
        from tempfile import TemporaryFile

        await anyio.lowlevel.checkpoint()
        folder = sandbox.temp if sandbox and sandbox.confines else None  # where it may open /dev/stdin again
        pipes: dict[int, Sink] = {}
        try:
            with ExitStack() as ours, TemporaryFile(dir=folder) if stdin else open(os.devnull, "wb+") as given:
                writers = []
                for sink in sinks:
                    reading, writing = os.pipe()
                    os.set_blocking(reading, False)
                    pipes[reading] = sink
                    writers.append(writing)
                    ours.callback(os.close, writing)
                given.write(stdin)
                given.seek(0)
                process = await _start(argv, cwd, env, sandbox, (given.fileno(), writers[0], writers[-1]))
            if not may_outlive_pi:
                self._ending_with_pi.add(process)
            try:
                return await _follow(process, pipes)
            except BaseException:
                await _stop(process, pipes, grace)
                raise
        finally:
            self._ending_with_pi = {each for each in self._ending_with_pi if each.signal(0)}
            for pipe in pipes:
                self._link.start_soon(partial(_discard, pipe))

    def end_with_pi(self) -> None:
        """Ends what commands left in the background. If Pi was killed, the supervisor then ends all the rest."""
        for process in self._ending_with_pi:
            process.signal(signal.SIGKILL)
        if not self._link.peer.is_closed:
            leave_running()


def shell_words(shell: JsonObject, line: str) -> list[str]:
    """The program and arguments with which Pi's shell runs a line."""
    return [shell["shell"], *shell["args"], f"{shell['prefix']}\n{line}" if shell.get("prefix") else line]


async def _start(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], sandbox: Sandbox | None, streams: Streams
) -> Process:
    try:
        return await (sandbox.spawn if sandbox else spawn)(argv, cwd, env, streams)
    except OSError as error:
        raise RequestError(f"cannot run {error.filename or 'the command'}: {reason_of(error)}") from None
    except ValueError:
        raise RequestError("a command cannot hold NUL or half of a surrogate pair, nor a variable's name `=`") from None


async def _follow(process: Process, pipes: dict[int, Sink]) -> int:
    """Passes on output until the process has exited, though one that it started may still hold the pipes."""
    waits = {pipe: anyio.CancelScope() for pipe in pipes}
    async with anyio.create_task_group() as tasks:
        for pipe, wait in waits.items():
            tasks.start_soon(_pump, pipe, pipes[pipe], wait)
        status = await process.wait()
        for wait in waits.values():
            wait.deadline = anyio.current_time() + _LINGER_SECONDS
    return status


async def _stop(process: Process, pipes: dict[int, Sink], grace: float) -> None:
    import psutil

    try:  # some leave the group, as `timeout` does
        others = psutil.Process(process.pid).children(recursive=True) if process.is_running else []
    except psutil.Error:
        others = []
    process.signal(signal.SIGTERM)
    with anyio.move_on_after(grace, shield=True), suppress(Exception):  # a sink may be what failed
        # The shell goes at once. Its children have gone when nothing holds the pipes.
        async with anyio.create_task_group() as tasks:
            for pipe, sink in pipes.items():
                tasks.start_soon(_pump, pipe, sink, anyio.CancelScope())
        await process.wait()
    process.signal(signal.SIGKILL)
    for other in others:
        with suppress(psutil.Error):
            other.kill()
    with anyio.move_on_after(1, shield=True):
        await process.wait()


async def _pump(pipe: int, sink: Sink, wait: anyio.CancelScope) -> None:
    """Reads a pipe to its end, or until `wait` is cancelled and the pipe has been emptied once more."""
    with wait:
        while True:
            await anyio.wait_readable(pipe)
            if not (chunk := os.read(pipe, _PIPE_BYTES)):
                return
            taken = sink(chunk)
            if isawaitable(taken):
                await taken
    with suppress(BlockingIOError):
        rest = os.read(pipe, _PIPE_BYTES)
        taken = rest and sink(rest)
        if isawaitable(taken):
            await taken


async def _discard(pipe: int) -> None:
    """Keeps a pipe open for a server in the background, which would die of writing to a closed one."""
    try:
        await _pump(pipe, len, anyio.CancelScope())
    finally:
        os.close(pipe)
