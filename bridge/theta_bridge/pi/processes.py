"""Child processes. Each leads a process group, and no group outlives Pi. Only the gate starts them."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import Popen

import anyio

from .link import Link

Sink = Callable[[bytes], object]
_PIPE_BYTES = 1 << 20  # the most that Linux lets a pipe hold


class Processes:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._groups: set[int] = set()

    async def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        stdout: Sink,
        stderr: Sink,
        *,
        stdin: bytes = b"",
        variables: Mapping[str, str | None] | None = None,
        grace: float = 1,
    ) -> int:
        """Gives the status, or minus the signal that ended it.

        When cancelled, the group gets SIGTERM, and `grace` seconds later SIGKILL. `OSError`: it did not start.
        """
        from tempfile import TemporaryFile

        # Pi keeps the programs that it has downloaded, such as rg, in its own folder.
        path = os.pathsep.join([str(self._link.session.agent_dir / "bin"), *os.get_exec_path()])
        wanted = {**os.environ, "PATH": path, **(variables or {})}
        env = {name: text for name, text in wanted.items() if text is not None}
        with ExitStack() as readers:
            # The command is over when it exits, though a grandchild may still hold the pipes.
            with ExitStack() as writers, TemporaryFile() if stdin else open(os.devnull, "wb+") as given:
                pipes = [(*os.pipe(), sink) for sink in (stdout, stderr)]
                for reading, writing, _ in pipes:
                    os.set_blocking(reading, False)
                    readers.callback(os.close, reading)
                    writers.callback(os.close, writing)
                given.write(stdin)
                given.seek(0)
                # Not anyio's, which yields before Pi could be told of the group.
                process = Popen(
                    argv, cwd=cwd, env=env, stdin=given, stdout=pipes[0][1], stderr=pipes[1][1], start_new_session=True
                )
            self._track(process.pid)
            try:
                async with anyio.create_task_group() as tasks:
                    for reading, _, sink in pipes:
                        tasks.start_soon(_pump, reading, sink)
                    status = await _exit_of(process)
                    tasks.cancel_scope.cancel()
                for reading, _, sink in pipes:
                    with suppress(BlockingIOError):
                        if rest := os.read(reading, _PIPE_BYTES):
                            sink(rest)
                return status
            except BaseException:
                _signal(process.pid, signal.SIGTERM)
                with anyio.move_on_after(grace, shield=True), suppress(Exception):  # a sink may be what failed
                    # The shell goes at once. Its children have gone when nothing holds the pipes.
                    async with anyio.create_task_group() as tasks:
                        for reading, _, sink in pipes:
                            tasks.start_soon(_pump, reading, sink)
                    await _exit_of(process)
                _signal(process.pid, signal.SIGKILL)
                with anyio.CancelScope(shield=True):
                    await _exit_of(process)
                raise
            finally:
                self._forget_empty_groups()

    def kill_all(self) -> None:
        """Ends what commands left running in the background."""
        for group in self._groups:
            _signal(group, signal.SIGKILL)

    def _track(self, group: int) -> None:
        self._groups.add(group)
        self._link.notify("processGroup", {"id": group, "isAlive": True})

    def _forget_empty_groups(self) -> None:
        for group in [group for group in self._groups if not _signal(group, 0)]:
            self._groups.remove(group)
            self._link.notify("processGroup", {"id": group, "isAlive": False})


async def _exit_of(process: Popen[bytes]) -> int:
    return await anyio.to_thread.run_sync(process.wait, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))


async def _pump(pipe: int, sink: Sink) -> None:
    while True:
        await anyio.wait_readable(pipe)
        if not (chunk := os.read(pipe, _PIPE_BYTES)):
            return
        sink(chunk)


def _signal(group: int, number: int) -> bool:
    """Whether the group still has members."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
