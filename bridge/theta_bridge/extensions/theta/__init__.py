"""Theta programs as slash commands."""

from __future__ import annotations

from ...pi import Pi
from .catalog import Catalog
from .listing import add_listing_command
from .runner import Runner


async def setup(pi: Pi) -> None:
    runner = Runner(pi)
    catalog = Catalog(pi, runner)
    add_listing_command(pi, catalog)
    catalog.start()
