"""What the person sees, and the model never does."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal

import anyio

from theta_interp.report import harmless, printable

from ..rpc import Handler, RequestError
from .link import JsonObject, Link
from .pictures import Line, Picture, plain_text
from .protocol import Method

Level = Literal["info", "warning", "error"]
Draw = Callable[[int, int], Picture]  # takes the columns that it has, and the terminal's rows
Redraw = Callable[[], None]


class UI:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._dialog_keys: list[JsonObject] = []

    def notify(self, text: str, level: Level = "info") -> None:
        """A passing message. Without a UI it goes to stderr."""
        if self._link.session.has_ui:
            self._link.tell("ui", "notify", harmless(text), level)
        else:
            print(harmless(text), file=sys.stderr, flush=True)

    def status(self, key: str, text: str | None) -> None:
        """Sets or clears a part of the status line."""
        self._link.tell("ui", "setStatus", key, text and printable(text))

    def ring(self) -> None:
        """Rings the terminal's bell, if there is a terminal UI."""
        if self._link.session.mode == "tui":
            self._link.notify("stdout", {"text": "\a", "harmless": "\a"})

    def shortcut(
        self, key: str, description: str, press: Callable[[], Awaitable[None]], *, in_dialogs: bool = False
    ) -> None:
        """Binds a key such as `alt+b` in the terminal UI. Pi reads the bindings once, so call this in `setup`.

        It works at the prompt, and with `in_dialogs` also in the dialogs that are opened here.
        """
        run = self._link.serve(f"shortcut/{key}", lambda _: press())
        self._link.notify("shortcut.add", {"key": key, "description": description, "run": run})
        if in_dialogs:
            hear = self._link.serve(f"{run}/in-dialog", lambda _: self._link.start_soon(press))  # a notification
            self._dialog_keys.append({"key": key, "run": hear})

    async def _dialog(self, name: str, *args: object) -> Any:
        return await self._link.request("dialog", {"name": name, "args": args, "keys": self._dialog_keys})

    async def select(self, title: str, options: Sequence[str]) -> str | None:
        """None when the person puts it off, or there is no UI."""
        shown = {printable(option): option for option in options}
        chosen = await self._dialog("select", harmless(title), list(shown))
        return shown.get(chosen, chosen)

    async def confirm(self, title: str, message: str = "") -> bool:
        return bool(await self._dialog("confirm", harmless(title), harmless(message)))

    async def input(self, title: str, placeholder: str = "") -> str | None:
        """None when the person puts it off, or there is no UI."""
        answer: str | None = await self._dialog("input", harmless(title), printable(placeholder))
        return answer

    async def edit(self, title: str, text: str) -> str | None:
        """Opens Pi's editor on a text. None when the person puts it off, or there is no UI."""
        edited: str | None = await self._dialog("editor", harmless(title), text)
        return edited

    def declare_entry(self, kind: str) -> None:
        """Has Pi draw entries of this kind, those of a reopened session too."""
        self._link.notify("entry.declare", {"type": kind})

    def record(self, kind: str, data: JsonObject) -> None:
        """Adds an entry to the session, for programs that read it."""
        self._link.tell("pi", "appendEntry", kind, data)

    def entry(self, kind: str, lines: list[Line], level: Level = "info") -> None:
        """A message that stays in the transcript. Where no transcript is drawn, it is a notification too."""
        self.record(kind, {"version": 1, "lines": lines, "wrap": True})
        if self._link.session.mode != "tui":
            self.notify(plain_text(lines), level)

    @asynccontextmanager
    async def widget(self, draw: Draw) -> AsyncIterator[Redraw]:
        """Shows a picture above the prompt. Only the terminal UI has widgets and overlays."""
        async with self._view("view.widget", draw, {}) as redraw:
            yield redraw

    @asynccontextmanager
    async def overlay(
        self, draw: Draw, press: Callable[[str, list[str]], object], options: JsonObject, bindings: Sequence[str] = ()
    ) -> AsyncIterator[Redraw]:
        """Shows a picture over the screen, and takes the keyboard. `options` are Pi's `OverlayOptions`.

        `press` gets a key's name, and those of Pi's key `bindings` that it matches.
        """
        more = {"options": options, "bindings": list(bindings)}
        async with self._view(
            "view.overlay", draw, more, press=lambda key: press(key["key"], key["actions"])
        ) as redraw:
            yield redraw

    @asynccontextmanager
    async def _view(self, method: Method, draw: Draw, more: JsonObject, **handlers: Handler) -> AsyncIterator[Redraw]:
        link, showing = self._link, anyio.CancelScope()
        with link.serving(draw=lambda size: draw(size["width"], size["height"]), **handlers) as prefix:
            names = {name: f"{prefix}/{name}" for name in ("draw", *handlers)}

            async def show() -> None:
                with showing, suppress(RequestError):
                    await link.request(method, names | more)

            link.start_soon(show)
            try:
                yield partial(link.notify, "view.refresh", {"draw": names["draw"]})
            finally:
                showing.cancel()

    def print(self, text: str) -> None:
        """Writes to Pi's real stdout. That is only right in print mode. A terminal gets no escape sequences."""
        self._link.notify("stdout", {"text": text, "harmless": harmless(text)})

    def set_exit_status(self, status: int) -> None:
        self._link.notify("exitCode", {"code": status})
