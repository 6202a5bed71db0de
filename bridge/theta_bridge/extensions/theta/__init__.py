"""Theta programs as slash commands. `engine/` runs them, and `ui/` has its clients."""

from __future__ import annotations

from ...pi import Pi
from .ui.commands import Commands


async def setup(pi: Pi) -> None:
    await Commands(pi).start()
