"""Shows the person what the model wants to run, to approve, edit or refuse."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from pathlib import Path

from theta_bridge.figures import duration
from theta_bridge.pi import Pi
from theta_bridge.pi.pictures import Line, lines_of, styled
from theta_interp.diagnostics import count
from theta_interp.report import harmless, printable
from theta_interp.source import short_path

from .. import notes
from .proposals import Proposal, ProposalError, stands_alone

_RUN, _EDIT, _REFUSE = "Run", "Edit", "Refuse"


async def approve(
    pi: Pi,
    proposal: Proposal,
    check_file: Callable[[Path], Awaitable[Proposal]],
    check_source: Callable[[str], Awaitable[Proposal]],
) -> Proposal | None:
    """Gives what the person has approved, which may be their edit."""
    while True:
        pi.ui.entry(notes.NOTE, _program(proposal, pi.session.cwd))
        choices = [_RUN, _EDIT, _REFUSE] if stands_alone(proposal.module) else [_RUN, _REFUSE]
        choice = await pi.ui.select(_question(proposal), choices)
        if choice == _EDIT:
            proposal = await _edit(pi, proposal.module.source.text.rstrip(), check_source) or proposal
        elif choice == _RUN:
            seen, proposal = proposal, await check_file(Path(proposal.request.theta))
            if (proposal.files, proposal.budget) == (seen.files, seen.budget):
                return proposal
            notes.note(pi, "The program or its budget has changed since it was shown.", "warning")
        else:
            return None


async def _edit(pi: Pi, source: str, check: Callable[[str], Awaitable[Proposal]]) -> Proposal | None:
    """Gives the person's edit, or None. One with errors goes back into the editor, so that no typing is lost."""
    while (edited := await pi.ui.edit("Edit the program", harmless(source))) is not None:
        source = edited
        try:
            return await check(source.rstrip("\n") + "\n")
        except ProposalError as error:
            notes.note(pi, harmless(str(error)), "error")
    return None


def _program(proposal: Proposal, cwd: Path) -> list[Line]:
    """The program as lines for the transcript, which can be scrolled, where a dialog cannot."""
    module = proposal.module
    lines: list[Line] = [[styled(f"The model wants to run {module.path.name}:", "accent", bold=True)]]
    code = module.source.text.removesuffix("\n").split("\n")
    gutter = len(str(len(code)))
    lines += ([styled(f"{number:{gutter}} │ ", "dim"), printable(line)] for number, line in enumerate(code, 1))
    for name, value in (proposal.request.arguments or {}).items():
        lines.append([styled(printable(f"{name} = "), "muted"), printable(json.dumps(value, ensure_ascii=False))])
    others = (path for path in proposal.files if path != module.path)
    lines += ([styled(printable(f"It also runs {short_path(path, cwd)}"), "muted")] for path in others)
    for warning in proposal.warnings:
        lines += lines_of(warning, "warning")
    return lines


def _question(proposal: Proposal) -> str:
    size = count(len(proposal.module.source.text.removesuffix("\n").split("\n")), "line")
    lines = [
        f"Run the program above ({size})?",
        f"Tools: {', '.join(proposal.request.conditions.tools or ['none'])}",
        f"Budget: {' · '.join(_limit(name, most) for name, most in proposal.budget.items())}",
    ]
    if proposal.models:
        lines.append(f"Models: {', '.join(proposal.models)}")
    return "\n".join(lines)


def _limit(name: str, most: float) -> str:
    if name == "cost":
        return f"${most:.2f}"
    return duration(most) if name == "seconds" else count(int(most), name.removesuffix("s"))
