"""Theta programs as slash commands."""

from ...pi import Pi


async def setup(pi: Pi) -> None:
    pass
