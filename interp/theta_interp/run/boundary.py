"""The edge of a theta, a `subagent fn` or a lane, where a panic stops and becomes a value."""

from __future__ import annotations

from collections.abc import Awaitable

from .. import codes
from ..host import InterruptionError
from ..source import Span
from ..values import Err, Result, Value, as_result
from .errors import UnhandledError, call_failed
from .panics import PanicError, as_panic

Ending = Result | PanicError


async def contained(body: Awaitable[Value]) -> Ending:
    try:
        return as_result(await body)
    except UnhandledError as unhandled:
        return unhandled.err
    except InterruptionError:
        raise
    except Exception as error:
        return as_panic(error)


def downgraded(panic: PanicError, path: str, span: Span) -> Err:
    return call_failed(
        path, "internal_error" if panic.code is codes.INTERNAL_ERROR else "panic", str(panic), span, panic
    )
