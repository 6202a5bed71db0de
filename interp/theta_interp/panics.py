"""Panics, which code cannot catch, and the ways in which a body of code ends. run/failures.py contains them."""

from __future__ import annotations

from typing import NamedTuple

from .diagnostics import Code
from .source import Span
from .values import Result


class Site(NamedTuple):
    span: Span
    callee: str = ""  # the `fn` that is called here
    interpolation: Span | None = None  # the `${…}` that holds it


class PanicError(Exception):
    def __init__(self, code: Code, /, **details: object) -> None:
        super().__init__(code.message.format(**details))
        self.code, self.hint = code, code.hint.format(**details)
        self.sites: list[Site] = []  # innermost first
        self.ends_run = False  # it passes every edge


Ending = Result | PanicError
