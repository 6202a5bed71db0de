"""Theta programs as slash commands. `discovery/` finds them, and `ui/` has the clients of the engine."""

from __future__ import annotations

from theta_bridge.pi import Pi

from .ui.commands import Commands


async def setup(pi: Pi) -> None:
    await Commands(pi).start()
