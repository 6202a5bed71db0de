"""Theta programs as slash commands."""

from __future__ import annotations

import anyio

from ...pi import Pi
from ...pi.commands import Completion
from .finding.catalog import Catalog


async def setup(pi: Pi) -> None:
    """Each command imports its code when it is first used."""
    catalog = Catalog(pi)

    async def thetas(_: str) -> None:
        from .finding.listing import list_thetas

        await catalog.rescan()
        await list_thetas(pi, catalog.discovery)

    async def resume(text: str) -> None:
        from .resuming.resume import resume

        await resume(pi, catalog.runner(), text)

    async def unfinished(text: str) -> list[Completion]:
        from .resuming.resume import completions

        return await anyio.to_thread.run_sync(completions, catalog.journals.store, pi.session.cwd, text)

    async def job(text: str) -> None:
        from .running.job import run_job

        await run_job(pi, catalog.runner(), text)

    pi.commands.add("thetas", thetas, "List the thetas that were found, and why any were refused")
    pi.commands.add("theta-resume", resume, "[ID] [--redo] [ANSWER] — Continue a run that did not finish", unfinished)
    if pi.session.mode == "print":
        pi.commands.add("theta-job", job, "What the `theta` command asks of Pi")
    catalog.start()
