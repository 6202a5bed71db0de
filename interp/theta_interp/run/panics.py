"""Failures that code cannot catch, and the way back from Python's traceback to Theta's source."""

from __future__ import annotations

from traceback import walk_tb
from typing import NamedTuple

from .. import codes
from ..diagnostics import Code
from ..source import Span

SITES = "__sites__"  # the global of compiled code that lists them. A "line number" there is an index into it.
KEEP_LESS = "check that it does not grow without end, or work on a part at a time"


class Site(NamedTuple):
    span: Span
    callee: str = ""  # the `fn` that is called here
    interpolation: Span | None = None  # the `${…}` that holds it


class PanicError(Exception):
    def __init__(self, code: Code, /, **details: object) -> None:
        super().__init__(code.message.format(**details))
        self.code, self.hint = code, code.hint.format(**details)
        self.sites: list[Site] = []  # innermost first


def misuse(reason: str, hint: str = "") -> PanicError:
    """For a value of the wrong kind that the checker could not foresee, and for a limit."""
    panic = PanicError(codes.INTERNAL_ERROR, reason=reason)
    panic.hint = hint
    return panic


def as_panic(error: Exception) -> PanicError:
    """What any exception from compiled code means for the program."""
    frames = list(walk_tb(error.__traceback__))[::-1]
    if isinstance(error, PanicError):
        panic = error
    elif isinstance(error, RecursionError):
        panic = misuse("calls or values are nested too deeply", "check that the recursion ends, or use a loop")
    elif isinstance(error, MemoryError):
        panic = misuse("out of memory", KEEP_LESS)
    elif isinstance(error, TypeError) and SITES in frames[0][0].f_globals:  # from one of Python's own operators
        panic = misuse("an operand is not of the kind that this operator needs")
    else:
        panic = misuse(f"{type(error).__name__}: {error}")
    panic.sites = [frame.f_globals[SITES][line] for frame, line in frames if SITES in frame.f_globals]
    return panic.with_traceback(None)
