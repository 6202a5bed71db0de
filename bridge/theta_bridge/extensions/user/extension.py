"""Runs one extension's code apart from the bridge, and traces what goes wrong to the author's file and line."""

from __future__ import annotations

import asyncio
import logging
import shlex
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import Context, copy_context
from functools import cached_property
from inspect import isawaitable, iscoroutinefunction, unwrap
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any

from theta_bridge.pi import Pi, PiError
from theta_pi import ToolError
from theta_pi._declarations import Collector, collector

from .declared_flags import declared_flags
from .discovery import Source

_log = logging.getLogger(__name__)


class Mistake(Exception):
    """A wrong use of the API. The message says how to mend it, and the one who catches it says where."""


@contextmanager
def _flushing() -> Iterator[None]:
    """Shows a last line that was printed with no line break."""
    try:
        yield
    finally:
        with suppress(Exception):  # some extension may have put its own stream there
            sys.stdout.flush()


class Extension:
    def __init__(self, pi: Pi, source: Source) -> None:
        self.pi, self.source = pi, source
        self.name = self._shown(str(source.file))
        self.collector = Collector(self._flag_value)
        self.newest_thread = 0

    async def call(self, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        """Whatever the function raises becomes a `PiError` that names the place.

        When cancelled, an `async def` is cancelled once, as asyncio does it. A plain `def` is left to finish.
        """
        if iscoroutinefunction(function):
            return await self._on_own_loop(function, lambda: function(*args, **kwargs))
        result = await self._in_thread(function, lambda: function(*args, **kwargs))
        # A decorator may hide an `async def` behind a plain one.
        return await self._on_own_loop(function, lambda: result) if isawaitable(result) else result

    def place_of(self, function: Callable[..., Any]) -> str:
        code = getattr(unwrap(function), "__code__", None)
        if code and self._owns(code.co_filename):
            return f"{self._shown(code.co_filename)}:{code.co_firstlineno}"
        return self.name

    def place_in(self, frame: FrameType | None) -> str | None:
        """The innermost line of the author's own on a stack."""
        return self._first_own(walk_stack(frame)) if frame else None

    def has_raised(self, error: BaseException) -> bool:
        return self._first_own(walk_tb(error.__traceback__)) is not None

    def report(self, error: BaseException) -> None:
        """For a failure in the background, which no caller waits for."""
        self.pi.ui.notify(self._explain(error, self.name), "error")

    async def _in_thread(self, function: Callable[..., Any], work: Callable[[], object]) -> Any:
        outcome: Future[object] = Future()
        outcome.set_running_or_notify_cancel()

        def run() -> None:
            self.newest_thread = threading.get_ident()
            try:
                with _flushing():
                    result = work()
                outcome.set_result(result)
            except BaseException as error:
                outcome.set_exception(self._failure(error, function))

        threading.Thread(target=self._context().run, args=(run,), daemon=True).start()
        return await asyncio.wrap_future(outcome)

    async def _on_own_loop(self, function: Callable[..., Any], work: Callable[[], Awaitable[object]]) -> Any:
        async def run() -> object:
            try:
                with _flushing():
                    return await work()
            except BaseException as error:  # even a cancellation, which must not pass for one of the bridge's own
                raise self._failure(error, function) from None

        return await asyncio.wrap_future(self._context().run(asyncio.run_coroutine_threadsafe, run(), self._loop))

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """An event loop of its own, so that an `async def` that blocks holds up nobody else."""
        loop = asyncio.new_event_loop()

        def failed(_: object, about: dict[str, Any]) -> None:
            if (error := about.get("exception")) and not isinstance(error, PiError):
                self.report(error)

        def run() -> None:
            while True:
                try:
                    loop.run_forever()
                except (SystemExit, KeyboardInterrupt):  # from a task in the background, which `failed` hears of
                    continue

        loop.set_exception_handler(failed)
        threading.Thread(target=run, daemon=True).start()
        return loop

    def _context(self) -> Context:
        context = copy_context()
        context.run(collector.set, self.collector)
        return context

    def _flag_value(self, name: str) -> str | bool | None:
        if name not in self._flags:
            raise Mistake(
                f"Pi cannot learn of the flag {name!r}. Declare it in {self.source.file.name}, "
                'with its name as a plain string that starts with a letter, as in flag("dry-run").'
            )
        return self.pi.session.flags.get(name)

    @cached_property
    def _flags(self) -> set[str]:
        return set(declared_flags(self.source.file))

    def _failure(self, error: BaseException, function: Callable[..., Any]) -> PiError:
        _log.debug("%s failed", self.name, exc_info=error)
        return PiError(self._explain(error, self.place_of(function)))

    def _explain(self, error: BaseException, fallback: str) -> str:
        """Never empty, and never a traceback."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        message = ""
        with suppress(Exception):  # `__str__` is the author's code too
            message = str(error)
        if isinstance(error, ToolError) and message and not self.collector.is_open:
            return message
        place = self._first_own(reversed(list(walk_tb(error.__traceback__)))) or fallback
        if isinstance(error, SyntaxError) and self._owns(error.filename or ""):
            place, message = f"{self._shown(error.filename or '')}:{error.lineno or 1}", error.msg
        elif isinstance(error, ModuleNotFoundError):
            message += f". {self._advice_on(error.name or '')}"
        if isinstance(error, Mistake):
            return f"{place}: {message}"
        return ": ".join(filter(None, (place, type(error).__name__, message)))

    def _advice_on(self, module: str) -> str:
        if any((self.source.file.parent / name).exists() for name in (f"{module}.py", f"{module}/__init__.py")):
            return f"Import a file beside this one with: from . import {module}"
        return f"Install its package with: {shlex.quote(sys.executable)} -m pip install PACKAGE"

    def _first_own(self, frames: Iterable[tuple[FrameType, int]]) -> str | None:
        places = ((frame.f_code.co_filename, line) for frame, line in frames)
        return next((f"{self._shown(file)}:{line}" for file, line in places if self._owns(file)), None)

    def _owns(self, file: str) -> bool:
        return f"{file}/".startswith(f"{self.source.root}/")

    def _shown(self, file: str) -> str:
        return file.removeprefix(f"{self.pi.session.cwd}/")
