"""`/thetas`."""

from __future__ import annotations

import anyio

from theta_bridge.pi import Pi
from theta_bridge.pi.pictures import Line, styled
from theta_interp.diagnostics import count
from theta_interp.source import short_path

from ..discovery.loading import Loader
from . import notes


async def list_thetas(pi: Pi, loader: Loader) -> None:
    discovery, state = loader.discovery, await pi.environment()
    width = max(map(len, discovery.commands), default=0)
    rows: list[Line] = []
    problems = list(discovery.problems)
    for name, found in discovery.commands.items():
        program = loader.check(found.path, state)
        problems += program.problems
        place = styled(f"  {short_path(found.path, pi.session.cwd)} (from {found.origin})", "muted")
        rows.append(
            [styled(f"/{name:{width}}", "accent"), place, styled("" if program.module else "  refused", "error")]
        )
        await anyio.lowlevel.checkpoint()
    heading = count(len(rows), "theta") if rows else "No thetas. Put one in .pi/theta/, or start Pi with --theta DIR."
    if any(found.is_unvetted for found in discovery.commands.values()):
        rows.append([styled("Until you /trust this project, its thetas run only when you type them.", "muted")])
    if pi.session.trust == "no":
        rows.append([styled("This project is not trusted, so its own thetas and settings are not read.", "warning")])
    distinct = {(each.span.describe(), each.message): each for each in problems}.values()
    details = [line for problem in distinct for line in ([], *notes.diagnostic_lines(pi, problem))]
    pi.ui.entry(notes.NOTE, [[styled(heading, "text", bold=True)], *rows, *details])
