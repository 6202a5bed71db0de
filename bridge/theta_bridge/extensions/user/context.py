"""The `theta_pi.Context` that an extension's functions get."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import Any, TypeVar

from theta_bridge.pi.ui import Level
from theta_pi import Context

from .extension import Extension, Mistake

_T = TypeVar("_T")


def takes_context(parameter: Parameter) -> bool:
    annotation = parameter.annotation
    is_spelled = isinstance(annotation, str) and annotation.strip("'\"").rpartition(".")[2] == "Context"
    return parameter.name == "ctx" or annotation is Context or is_spelled


def context_for(extension: Extension, cwd: Path) -> Context:
    return _Context(extension, cwd)


class _Context:
    """Made on the bridge's event loop, and used from the extension's threads."""

    def __init__(self, extension: Extension, cwd: Path) -> None:
        self.cwd, self.has_ui = cwd, extension.pi.session.has_ui
        self._ui, self._key = extension.pi.ui, extension.source.module
        self._bridge = asyncio.get_running_loop()

    def notify(self, text: str, level: Level = "info") -> None:
        if level not in ("info", "warning", "error"):
            raise Mistake(f'The level is "info", "warning" or "error", and not {level!r}.')
        self._ui.notify(str(text), level)

    def status(self, text: str | None) -> None:
        self._ui.status(self._key, None if text is None else str(text))

    def confirm(self, title: str, message: str = "") -> Coroutine[Any, Any, bool]:
        return self._dialog(partial(self._ui.confirm, str(title), str(message)))

    def select(self, title: str, options: Sequence[str]) -> Coroutine[Any, Any, str | None]:
        return self._dialog(partial(self._ui.select, str(title), [str(option) for option in options]))

    def input(self, title: str, placeholder: str = "") -> Coroutine[Any, Any, str | None]:
        return self._dialog(partial(self._ui.input, str(title), str(placeholder)))

    def _dialog(self, show: Callable[[], Coroutine[Any, Any, _T]]) -> Coroutine[Any, Any, _T]:
        # Not async itself: a plain `def` would get a coroutine, and take that for a yes.
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            raise Mistake("A dialog must be awaited. Make this function an async def.") from None

        async def answer() -> _T:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(show(), self._bridge))

        return answer()
