"""Collects what an extension declares while the bridge imports it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

_F = TypeVar("_F", bound=Callable[..., object])
Kind = Literal["tool", "command", "on"]


@dataclass(frozen=True, slots=True)
class Declaration:
    kind: Kind
    name: str | None  # None for the function's own
    function: Callable[..., Any]


@dataclass(slots=True)
class Collector:
    flag_value: Callable[[str], str | bool | None]
    declarations: list[Declaration] = field(default_factory=list)
    is_open: bool = True


collector: ContextVar[Collector | None] = ContextVar("collector", default=None)  # None outside Pi


def decorator(kind: Kind, name: str | None) -> Callable[[_F], _F]:
    def declare(function: _F) -> _F:
        if not callable(function) or not hasattr(function, "__name__"):
            raise TypeError(f'@{kind} goes on a function. To choose a name, write @{kind}(name="…")')
        if current := collector.get():
            if not current.is_open:
                raise RuntimeError(f"@{kind} works only while the extension is imported. Move it to the top level")
            current.declarations.append(Declaration(kind, name, function))
        return function

    return declare


def flag_value(name: str) -> str | bool | None:
    current = collector.get()
    return current.flag_value(name) if current else None
