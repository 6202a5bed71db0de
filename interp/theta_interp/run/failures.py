"""How code fails: with an `Err`, which it can look at, or with a panic, which it cannot.

A panic stops at the edge of a theta, a `subagent fn` or a lane, and becomes an `Err` there. check/error_types.py
declares the fields of the errors that are built here.
"""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Sequence
from traceback import walk_tb

from .. import codes
from ..host import InterruptionError
from ..pace import MemoryLimitError
from ..panics import Ending, PanicError
from ..schema.validation import Issue
from ..schema.wire import from_wire
from ..source import Span
from ..values import Err, Json, Value, as_result, is_err

SITES = "__sites__"  # the global of compiled code that lists them. A "line number" there is an index into it.
KEEP_LESS = "check that it does not grow without end, or work on a part at a time"
_INTERNAL = (codes.INTERNAL_ERROR, codes.INVALID_ARGUMENT, codes.WRONG_TYPE, codes.LIMIT_EXCEEDED, codes.MISSING_FOLDER)
_log = logging.getLogger(__name__)


class UnhandledError(Exception):
    """Carries an `Err` that no code looks at to the nearest edge."""

    def __init__(self, err: Err) -> None:
        self.err = err


class UnansweredQuery(dict[str, Value]):
    """The `validation` error of a typed query, as opposed to that of `parse_json` or `toNumber`."""


def wrong_kind(reason: str, hint: str = "") -> PanicError:
    """For a value of the wrong kind that the checker could not foresee. pi-theta calls that an internal error."""
    panic = PanicError(codes.INTERNAL_ERROR, reason=reason)
    panic.hint = hint
    return panic


def misuse(reason: str, hint: str = "") -> PanicError:
    """For a value that a built-in or an option cannot take."""
    panic = PanicError(codes.INVALID_ARGUMENT, reason=reason)
    panic.hint = hint
    return panic


def past_limit(reason: str, advice: str = KEEP_LESS, *, ends_run: bool = False) -> PanicError:
    panic = PanicError(codes.LIMIT_EXCEEDED, reason=reason, advice=advice)
    panic.ends_run = ends_run
    return panic


async def contained(body: Awaitable[Value]) -> Ending:
    try:
        result = as_result(await body)
        is_err(result)  # it is passed up, and so not dropped
        return result
    except UnhandledError as unhandled:
        return unhandled.err
    except InterruptionError:
        raise
    except Exception as error:
        return _as_panic(error)


def _as_panic(error: Exception) -> PanicError:
    frames = list(walk_tb(error.__traceback__))[::-1]
    if isinstance(error, PanicError):
        panic = error
    elif isinstance(error, RecursionError):
        panic = too_deep()
    elif isinstance(error, MemoryError | MemoryLimitError):
        panic = past_limit(str(error) or "out of memory", f"{KEEP_LESS}, or raise `theta.memoryMb`", ends_run=True)
    elif isinstance(error, TypeError) and SITES in frames[0][0].f_globals:  # from one of Python's own operators
        panic = wrong_kind("an operand is not of the kind that this operator needs")
    else:  # no program may take a fault of ours for a failure of its own, and go on
        _log.debug("a fault in the runtime", exc_info=error)
        advice = "this is a fault in Theta; THETA_DEBUG=1 shows the details to report"
        panic = wrong_kind(f"{type(error).__name__}: {error}", advice)
        panic.ends_run = True
    panic.sites = panic.sites or [frame.f_globals[SITES][line] for frame, line in frames if SITES in frame.f_globals]
    return panic.with_traceback(None)


def too_deep() -> PanicError:
    return past_limit("calls or values are nested too deeply", "check that the recursion ends, or use a loop")


def downgraded(panic: PanicError, path: str, span: Span) -> Err:
    if panic.ends_run:
        raise panic
    return call_failed(path, "internal_error" if panic.code in _INTERNAL else "panic", str(panic), span, panic)


def must_succeed(result: Value) -> None:
    if is_err(result):
        raise UnhandledError(result)


def error(kind: str, message: str, span: Span | None, /, **fields: Json) -> Err:
    return Err(from_wire({"kind": kind, "message": message, **fields}), span)


def invalid(
    message: str,
    span: Span | None,
    issues: Sequence[Issue],
    raw_response: str | None,
    attempts: int = 0,
    cause: str = "schema_validation",
) -> Err:
    listed = [{"path": i.path, "message": i.message, "schema_keyword": i.schema_keyword} for i in issues]
    fields = {"attempts": attempts, "validation_errors": listed, "raw_response": raw_response}
    return Err(from_wire({"kind": "validation", "cause": cause, "message": message, **fields}), span)


def tool_failed(name: str, cause: str, message: str, span: Span) -> Err:
    return error("code_tool", message, span, tool_name=name, cause=cause)


def call_failed(path: str, cause: str, message: str, span: Span, reason: Exception | None = None) -> Err:
    failed = error("invoke_infra", message, span, callee_path=path, cause=cause)
    failed.cause = reason
    return failed


def callee_failed(path: str, inner: Err, reason: str, span: Span) -> Err:
    outer = error("invoke_callee", f"{path} returned Err: {reason}", span, callee_path=path)
    return Err(outer.value | {"inner": inner.value}, span, inner)
