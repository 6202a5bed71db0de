"""Builds the `QueryError` values that the runtime gives. check/error_types.py declares their fields."""

from __future__ import annotations

from collections.abc import Sequence

from ..schema.validation import Issue
from ..schema.wire import from_wire
from ..source import Span
from ..values import Err, Json, Value


class UnhandledError(Exception):
    """Carries an `Err` that no code looks at out of the theta, `subagent fn` or lane in which it arose."""

    def __init__(self, err: Err) -> None:
        self.err = err


def must_succeed(result: Value) -> None:
    if type(result) is Err:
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


def callee_failed(path: str, inner: Err, span: Span) -> Err:
    outer = error("invoke_callee", f"{path} returned Err", span, callee_path=path)
    return Err(outer.value | {"inner": inner.value}, span, inner)
