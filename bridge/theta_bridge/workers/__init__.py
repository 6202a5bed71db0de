"""What travels between a run and the workers that make its calls, and how. docs/workers.md is the manual.

remote.py and sender.py are the caller, and worker.py is the worker. Only server.py and polling.py import `temporalio`.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import anyio

from ..extras import missing_extra

if TYPE_CHECKING:
    from .server import Server


class ServerError(Exception):
    """Temporal cannot be used. The message is for the person."""


async def connect(settings: Mapping[str, Any], identity: str | None = None) -> Server:
    """Connects to the server that `theta.temporal` names."""
    try:
        module = await anyio.to_thread.run_sync(import_module, f"{__name__}.server")  # it takes half a second
        import_module("cryptography.hazmat.primitives.hpke")  # for sealing.py
    except ImportError:
        raise ServerError(missing_extra("a remote call", "workers")) from None
    server: Server = await module.Server.connect(settings["address"], settings.get("namespace"), identity)
    return server
