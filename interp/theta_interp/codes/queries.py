"""Queries and their templates."""

from .registry import error, warning

DISCARDED_QUERY_RESULT = error(
    "parse/discarded-query-result",
    "this query can fail, and nothing looks at its result",
    "add `?` to stop on failure, or write `let _ = …` to go on",
)
EMPTY_TEMPLATE = warning(
    "parse/empty-template", "this query has no text", "write the prompt; an empty one gives an `Err` and asks nothing"
)
INTERPOLATED_RESULT = error(
    "parse/interpolated-result", "a Result cannot be turned into text", "take its value out with `?` or `match` first"
)
EXPLICIT_SCHEMA_MISMATCH = warning(
    "parse/explicit-schema-mismatch",
    "the query asks for {actual}, but its value must be {expected}",
    "make the two types agree",
)
EMPTY_QUERY_ANNOTATION = error(
    "parse/empty-query-annotation", "`@<>` names no type", "write `@<Type>`, or plain `@` for text"
)
QUERY_ANNOTATION_TYPE_NOT_EXPRESSION = error(
    "parse/query-annotation-type-not-expression",
    "this is not a type",
    "types look like `string`, `array<Name>`, `A | null` or `{{ a: integer }}`",
)
INTERPOLATION_IN_STRING = warning(
    "parse/interpolation-in-string",
    "a quoted string inserts nothing, so `${{{name}}}` stays as it is written",
    "write it in backticks to insert `{name}`",
)
