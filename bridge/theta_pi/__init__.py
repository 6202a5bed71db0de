"""Run thetas, and extend the Pi coding agent, from Python. This module is the whole public API.

docs/python.md and docs/python-extensions.md are its manuals.

The decorators give the function back unchanged, and outside Pi they do nothing, so an extension can be unit-tested.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, overload

from . import _declarations

if TYPE_CHECKING:
    from ._runs import Event, Outcome, Pi, ThetaError, Usage, resume, resume_async, run, run_async

__all__ = [
    "Context", "Event", "Outcome", "Pi", "ThetaError", "ToolError", "Usage",
    "command", "flag", "on", "option", "resume", "resume_async", "run", "run_async", "tool",
]  # fmt: skip

_F = TypeVar("_F", bound=Callable[..., object])


def __getattr__(name: str) -> Any:
    """Imports what runs thetas when it is first used, since Pi's start waits for this module."""
    if name not in __all__:
        raise AttributeError(f"module 'theta_pi' has no attribute {name!r}")
    from . import _runs

    return getattr(_runs, name)


class ToolError(Exception):
    """A failure that is no bug. Its message is shown as it is, with no file and line."""


class Context(Protocol):
    """What a tool, command or handler gets through a parameter that has this type, or the name `ctx`."""

    @property
    def cwd(self) -> Path:
        """The working directory of the conversation that makes the call. A subagent may have its own."""

    @property
    def has_ui(self) -> bool:
        """Whether there is a person to answer a dialog."""

    def notify(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        """Shows a message to the person, and not to the model."""

    def status(self, text: str | None) -> None:
        """Sets this extension's part of the status line. None clears it."""

    async def confirm(self, title: str, message: str = "") -> bool:
        """Asks for a yes. False when the person declines or puts it off, or there is no UI."""

    async def select(self, title: str, options: Sequence[str]) -> str | None:
        """Asks for one of the options. None when the person puts it off, or there is no UI."""

    async def input(self, title: str, placeholder: str = "") -> str | None:
        """Asks for a line of text. None when the person puts it off, or there is no UI."""


@overload
def tool(function: _F, /) -> _F: ...
@overload
def tool(*, name: str | None = None) -> Callable[[_F], _F]: ...
def tool(function: _F | None = None, /, *, name: str | None = None) -> _F | Callable[[_F], _F]:
    """Makes a function a tool. The annotations give its schema, and the docstring its description."""
    declare = _declarations.decorator("tool", name)
    return declare if function is None else declare(function)


@overload
def command(function: _F, /) -> _F: ...
@overload
def command(*, name: str | None = None) -> Callable[[_F], _F]: ...
def command(function: _F | None = None, /, *, name: str | None = None) -> _F | Callable[[_F], _F]:
    """Makes a function a slash command. It may take the text after the name, and what it returns is shown."""
    declare = _declarations.decorator("command", name)
    return declare if function is None else declare(function)


def on(event: str, /) -> Callable[[_F], _F]:
    """Makes a function handle one of Pi's events. It may take the event, and may return Pi's result: both are dicts."""
    if not isinstance(event, str):
        raise TypeError('@on needs the name of an event, as in @on("tool_call")')
    return _declarations.decorator("on", event)


def flag(name: str, description: str = "") -> bool:
    """Adds `--name` to Pi's command line, and tells whether it was given."""
    return bool(_declarations.flag_value(name))


def option(name: str, description: str = "", *, default: str = "") -> str:
    """Adds `--name VALUE` to Pi's command line, and gives the value."""
    value = _declarations.flag_value(name)
    return value if isinstance(value, str) else default
