"""Runs processes for the `theta` command."""

from __future__ import annotations

import os
import signal
from tempfile import TemporaryFile

import anyio

from theta_interp.effects.tools import Output
from theta_interp.source import reason_of

from ..sandbox import SandboxError, shell_status
from .confining import sandbox_for
from .git import Process, TreeError


async def run_locally(process: Process) -> Output:
    argv = ["sh", "-c", process.words] if isinstance(process.words, str) else process.words
    with TemporaryFile() as given, TemporaryFile() as stdout, TemporaryFile() as stderr:
        given.write(process.stdin.encode(errors="replace"))
        given.seek(0)
        async with sandbox_for(process, None) as sandbox:
            env = {**sandbox.environment(os.environ), **process.env}
            try:
                child = await sandbox.spawn(argv, process.cwd, env, (given.fileno(), stdout.fileno(), stderr.fileno()))
            except OSError as error:
                raise TreeError(f"cannot run {error.filename or 'the command'}: {reason_of(error)}") from None
            except SandboxError as error:
                raise TreeError(str(error)) from None
            try:
                with anyio.move_on_after(process.timeout) as running:
                    status = await child.wait()
            finally:
                if child.is_running:
                    child.signal(signal.SIGTERM)
        stdout.seek(0)
        stderr.seek(0)
        texts = (stream.read().decode(errors="replace") for stream in (stdout, stderr))
        if running.cancelled_caught:
            raise TimeoutError(Output(1, *texts))
        return Output(shell_status(status), *texts)
