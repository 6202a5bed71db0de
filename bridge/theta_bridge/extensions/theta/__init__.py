"""Theta programs as slash commands."""

from __future__ import annotations

from functools import partial

import anyio

from ...pi import Pi
from ...pi.commands import Completion
from .catalog import Catalog
from .listing import add_listing_command
from .runner import Runner


async def setup(pi: Pi) -> None:
    runner = Runner(pi)
    catalog = Catalog(pi, runner)
    add_listing_command(pi, catalog)
    _add_resume_command(pi, runner)
    if pi.session.mode == "print":
        pi.commands.add("theta-job", partial(_run_job, pi, runner), "What the `theta` command asks of Pi")
    catalog.start()


def _add_resume_command(pi: Pi, runner: Runner) -> None:
    async def run(text: str) -> None:
        from .resume import resume

        await resume(pi, runner, text)

    async def complete(text: str) -> list[Completion]:
        from .resume import completions

        return await anyio.to_thread.run_sync(completions, runner.journals.store, pi.session.cwd, text)

    pi.commands.add("theta-resume", run, "[ID] [--redo] [ANSWER] — Continue a theta run that did not finish", complete)


async def _run_job(pi: Pi, runner: Runner, text: str) -> None:
    from .job import run_job

    await run_job(pi, runner, text)
