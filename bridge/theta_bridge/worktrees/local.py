"""Runs processes for the `theta` command."""

from __future__ import annotations

import os
from tempfile import TemporaryFile

import anyio

from theta_interp.effects.tools import Output
from theta_interp.source import reason_of

from .git import Process, TreeError


async def run_locally(process: Process) -> Output:
    try:
        with TemporaryFile() as given:  # a pipe would break if the process ended without reading it
            given.write(process.stdin.encode(errors="replace"))
            given.seek(0)
            env = {**os.environ, **process.env}
            done = await anyio.run_process(process.words, stdin=given, cwd=process.cwd, env=env, check=False)
    except OSError as error:
        raise TreeError(f"cannot run {error.filename or 'the command'}: {reason_of(error)}") from None
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode
    return Output(status, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
