"""Loops that wake the agent, and commands that it leaves running in the background.

`scheduler` holds the rules of loops, over `store`; `monitors` runs commands; `dispatcher` and `sources` carry wakes
to Pi and events from it; `service` joins them. The tools, `/loop` and `/monitors` stand on the service. Only the
declarations are imported before one of those is used, or a session has a state file.
"""

from __future__ import annotations

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from theta_bridge.pi import Pi

from . import cards
from .declarations import STARTERS, TOOLS, default_tools

if TYPE_CHECKING:
    from .service import Service

_COMMANDS = {
    "loop": ("loop_command", "Wake the agent later: /loop [INTERVAL | CRON | event SOURCE] PROMPT"),
    "monitors": ("overlay", "Watch and control monitors, loops and running thetas"),
}
_HANDLERS = {
    "LoopCreate": ("loop_tools", "create"),
    "LoopList": ("loop_tools", "show"),
    "LoopUpdate": ("loop_tools", "update"),
    "LoopDelete": ("loop_tools", "delete"),
    "MonitorCreate": ("monitor_tools", "create"),
    "MonitorList": ("monitor_tools", "show"),
    "MonitorUpdate": ("monitor_tools", "update"),
    "MonitorStop": ("monitor_tools", "stop"),
}
_TIDY_AFTER_SECONDS = 1  # out of the way of Pi's start


async def setup(pi: Pi) -> None:
    settings = pi.session.settings.get("theta")
    if isinstance(settings, dict) and settings.get("loops") is False:
        return
    if await _has_rival(pi):
        pi.ui.notify(
            "pi-loop-monitor, or another extension with its tools, is installed, so Theta's own loops and monitors "
            'stand aside. Remove it to use them, or set "theta": {"loops": false} to silence this.'
        )
        return
    path = Path.home() / ".pi" / "loops" / f"loops-{pi.session.id.replace('/', '_')}.json"
    service: Service | None = None
    opening = anyio.Lock()

    async def opened() -> Service:
        nonlocal service
        from .service import Service

        async with opening:
            service = service or await Service.open(pi, path)
        return service

    async def handle(module: str, function: str, given: object) -> Any:
        run = getattr(import_module(f"{__name__}.{module}"), function)
        service = await opened()
        await service.take_over()
        result = await run(service, given)
        await service.offer_tools()
        return result

    for name, (module, description) in _COMMANDS.items():
        pi.commands.add(name, partial(handle, module, "run"), description)
    chosen = default_tools(pi)
    for name, (description, parameters) in TOOLS.items():
        run = partial(handle, *_HANDLERS[name])
        is_active = name in STARTERS or name in chosen or f"+{name}" in chosen
        pi.tools.add(name, description, parameters, run, draw=partial(cards.draw, name), defaultActive=is_active)
    if os.path.exists(path):
        await opened()
    if os.path.exists(path.parent):
        pi.start_soon(partial(_remove_abandoned_files, path))


async def _has_rival(pi: Pi) -> bool:
    """Whether another extension has our names. Descriptions tell ours apart, after Python's restart."""
    if TOOLS.keys() & pi.tools or _COMMANDS.keys() & pi.commands:
        return True
    for command in pi.session.commands:
        if command["name"] == "monitors" and command["source"] == "extension":
            if command.get("description") != _COMMANDS["monitors"][1]:
                return True
    if not TOOLS.keys() & pi.session.tools:
        return False
    tools = (await pi.environment())["tools"]
    return any(tool["name"] in TOOLS and tool["description"] != TOOLS[tool["name"]][0] for tool in tools)


async def _remove_abandoned_files(own: Path) -> None:
    await anyio.sleep(_TIDY_AFTER_SECONDS)
    from .store import remove_abandoned

    await anyio.to_thread.run_sync(remove_abandoned, own)
