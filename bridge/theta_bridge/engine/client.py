"""Whoever has asked for a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..messages import Event

if TYPE_CHECKING:
    from .running import Run


class Client:
    """As it stands, there is no person to ask."""

    resume_command = "theta resume"  # as advice names it
    wants_steps = False
    takes_reply = True  # under `pi -p`, it prints the conversation's last reply in Pi's place
    is_gone = False  # its process has died

    def hear(self, event: Event) -> None:
        pass

    def watch(self, run: Run) -> None:
        """The run begins. `run.is_over` tells when it has ended."""

    async def ask(self, title: str, choices: Sequence[str] | None) -> str | None:
        """None puts the question off."""
        return None

    async def confirm(self, title: str, message: str) -> bool:
        return False
