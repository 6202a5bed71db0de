"""How a subcommand gives up."""

from __future__ import annotations


class CommandError(Exception):
    """The message is shown as it is, and the status is 1."""
