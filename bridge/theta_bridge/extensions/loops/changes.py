"""A way for a task to sleep until something has changed."""

from __future__ import annotations

import anyio


class ChangeSignal:
    def __init__(self) -> None:
        self._event = anyio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float | None = None) -> None:
        """Returns at once if it was set since the last wait."""
        with anyio.move_on_after(seconds):
            await self._event.wait()
        self._event = anyio.Event()
