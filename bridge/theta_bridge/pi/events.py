"""Pi's lifecycle events, the bus that extensions share, and changes on disk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

import anyio

from .link import JsonObject, Link


class Events:
    def __init__(self, link: Link, owner: str) -> None:
        self._link, self._owner = link, owner
        self._handlers: Counter[str] = Counter()
        self._watching = anyio.CancelScope()

    def on(self, name: str, handle: Callable[[JsonObject, Path], Awaitable[JsonObject | None]]) -> None:
        """Handles one of Pi's events, as `pi.on` does there. `handle` gets the event and the working directory.

        Pi waits for it. Changing the `input` of a `tool_call` event changes the call.
        """

        async def serve(given: JsonObject) -> JsonObject:
            event = given["event"]
            result = await handle(event, Path(given["cwd"]))
            return {"result": result, "input": event["input"] if name == "tool_call" else None}

        self._link.start.is_repeatable = False
        self._handlers[name] += 1
        method = self._link.serve(f"event/{self._owner}/{name}/{self._handlers[name]}", serve)
        self._link.notify("event.listen", {"name": name, "run": method})

    async def watch(self, name: str, handle: Callable[[JsonObject], Awaitable[JsonObject | None]]) -> None:
        """Handles one of Pi's events until cancelled. Unlike a handler given to `on`, this one dies with Python."""
        with self._link.serving(handle=handle) as prefix:
            await self._link.request("event.watch", {"name": name, "run": f"{prefix}/handle"})

    async def watch_folders(self, folders: Iterable[Path], changed: Callable[[Path], object]) -> None:
        """Reports changes directly inside these folders, and no longer in those that this extension named before."""
        method = self._link.serve(f"folders/{self._owner}", lambda given: changed(Path(given["path"])))
        earlier, self._watching = self._watching, anyio.CancelScope()
        watching, is_sent = self._watching, anyio.Event()

        async def watch() -> None:
            is_sent.set()
            with watching:
                await self._link.request("folders.watch", {"folders": list(map(str, folders)), "run": method})

        self._link.start_soon(watch)
        with anyio.CancelScope(shield=True):
            await is_sent.wait()
        earlier.cancel()
        await self._link.ask("context", "isIdle")  # the shim answers in order, so the watch has begun by then

    def emit(self, channel: str, data: object) -> None:
        self._link.tell("bus", "emit", channel, data)

    async def listen(self, channel: str, receive: Callable[[Any], object]) -> None:
        """Passes on what is emitted on a channel of the bus, until cancelled."""
        with self._link.serving(receive=lambda given: receive(given.get("data"))) as prefix:
            await self._link.request("bus.listen", {"channel": channel, "run": f"{prefix}/receive"})
