"""`QueryError` and its variants, which every file can name."""

from __future__ import annotations

from .types import (
    BOOLEAN,
    NULL,
    NUMBER,
    STRING,
    AliasType,
    ArrayType,
    NamedType,
    ObjectType,
    ResultType,
    Type,
    literal,
    one_of,
    union,
)

QUERY_ERROR = AliasType("QueryError", doc="Why a query, a tool or another theta failed. `kind` tells which variant.")

_TEXT_OR_NULL = union([STRING, NULL])
_NUMBER_OR_NULL = union([NUMBER, NULL])
_ISSUE = ObjectType.of("ValidationIssue", path=STRING, message=STRING, schema_keyword=STRING)


def _variant(kind: str, **fields: Type) -> ObjectType:
    name = kind.title().replace("_", "") + "Error"
    return ObjectType.of(name, kind=literal(kind), message=STRING, **fields)


_VARIANTS = (
    _variant(
        "validation",
        cause=one_of("schema_validation", "empty_template"),
        attempts=NUMBER,
        validation_errors=ArrayType(_ISSUE),
        raw_response=_TEXT_OR_NULL,
    ),
    _variant("transport", http_status=_NUMBER_OR_NULL, provider=STRING, retryable=BOOLEAN),
    _variant("model_tool", tool_name=STRING, tool_call_id=STRING, raw_response=_TEXT_OR_NULL),
    _variant("context_overflow", tokens_used=_NUMBER_OR_NULL, tokens_limit=_NUMBER_OR_NULL, raw_response=_TEXT_OR_NULL),
    _variant("cancelled"),
    _variant("tool_loop_exhausted", rounds=NUMBER, last_tool_name=_TEXT_OR_NULL, raw_response=_TEXT_OR_NULL),
    _variant("code_tool", tool_name=STRING, cause=one_of("validation", "execution", "cancelled", "unknown_tool")),
    _variant(
        "invoke_infra",
        callee_path=STRING,
        cause=one_of(
            *("load_failure", "parse_failure", "validation", "return_validation"),
            *("panic", "internal_error", "subagent_model_unresolved"),
        ),
    ),
    _variant("invoke_callee", callee_path=STRING, inner=QUERY_ERROR),
)
# pi-theta has none of these, so a `match` that names its nine kinds is not told that it lacks them.
ADDED_VARIANTS = (
    _variant("timeout", seconds=NUMBER),
    _variant("budget_exhausted", limit=one_of("requests", "tokens", "cost", "seconds")),
    _variant("skipped", after=STRING),
    _variant("all_failed", errors=ArrayType(QUERY_ERROR)),
)
QUERY_ERROR.target = union(_VARIANTS + ADDED_VARIANTS)

ERROR_TYPES: dict[str, NamedType] = {t.name: t for t in (QUERY_ERROR, _ISSUE, *_VARIANTS, *ADDED_VARIANTS)}


def result_of(payload: Type) -> ResultType:
    return ResultType(payload, QUERY_ERROR)
