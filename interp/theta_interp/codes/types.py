"""Values of the wrong type."""

from .registry import error, warning

INTEGER_NARROWING = error(
    "parse/integer-narrowing",
    "an integer is needed here, but this may have a fraction",
    "round it with `.floor()` or `.round()`, or declare a `number`",
)
NON_BOOLEAN_CONDITION = error(
    "parse/non-boolean-condition",
    "a condition must be a boolean, but this is {actual}",
    "compare it, as in `x != null` or `x.length > 0`",
)
MIXED_PLUS_OPERANDS = error(
    "parse/mixed-plus-operands",
    "`+` cannot join {left} and {right}",
    "it takes two numbers or two strings; a template in backticks inserts any value",
)
NON_NUMERIC_ARITHMETIC_OPERANDS = error(
    "parse/non-numeric-arithmetic-operands",
    "`{operator}` works on numbers, but this is {actual}",
    "`.toNumber()?` reads a number from text",
)
NON_ORDERABLE_OPERANDS = error(
    "parse/non-orderable-operands",
    "`{operator}` cannot order {left} and {right}",
    "it takes two numbers or two strings",
)
NON_INDEXABLE_RECEIVER = error(
    "parse/non-indexable-receiver",
    "only arrays, maps and objects can be indexed, but this is {actual}",
    "`.slice(i, i + 1)` takes a character from a string",
)
NON_STRING_OBJECT_INDEX = error(
    "parse/non-string-object-index",
    "an object's key must be a string, but this is {actual}",
    'write `.field` or `["field"]`',
)
ARRAY_ELEMENT_TYPE_MISMATCH = error(
    "parse/array-element-type-mismatch",
    "the elements must be {expected}, but this one is {actual}",
    "change the element, or widen the array's type",
)
ARRAY_NO_COMMON_TYPE = error(
    "parse/array-no-common-type",
    "these elements have no type in common",
    "declare one, as in `let xs: array<{union}> = …`",
)
RETURN_NO_COMMON_TYPE = error(
    "parse/return-no-common-type",
    "this gives {actual}, but the function also gives {expected}",
    "declare the return type, or make the two agree",
)
MATCH_ARM_TYPE_MISMATCH = error(
    "parse/match-arm-type-mismatch",
    "this arm gives {actual}, but another gives {expected}",
    "make the arms agree, or declare a union type for the result",
)
NON_STRING_ARRAY_JOIN = error(
    "parse/non-string-array-join",
    "`join` needs an array of strings, but this is {actual}",
    "turn the elements into strings first, as with `.map(x => x.toString())`",
)
LET_RHS_TYPE_MISMATCH = error(
    "parse/let-rhs-type-mismatch",
    "`{name}` is declared as {expected}, but its value is {actual}",
    "change the value or the declared type",
)
REASSIGN_RHS_TYPE_MISMATCH = error(
    "parse/reassign-rhs-type-mismatch",
    "`{name}` holds {expected}, but this is {actual}",
    "change the value, or give the variable a type that allows both, as in `let mut x: string | null`",
)
RETURN_TYPE_MISMATCH = warning(
    "parse/return-type-mismatch",
    "`{name}` is declared to give {expected}, but this is {actual}",
    "change the value or the return type",
)
GENERIC_ARITY_MISMATCH = error(
    "parse/generic-arity-mismatch",
    "`{name}` takes {expected}, but has {actual}",
    "write `array<T>`, `map<string, T>` or `Result<T, QueryError>`",
)
VOID_IN_NON_RETURN_POSITION = error(
    "parse/void-in-non-return-position", "`void` can only be a return type", "the type with no information is `null`"
)
UNRESOLVED_NAMED_TYPE = error(
    "parse/unresolved-named-type",
    "there is no {kind} named `{name}`",
    "declare it with `schema` or `enum`, or import it",
)
STDLIB_ARITY_MISMATCH = error(
    "parse/stdlib-arity-mismatch", "`{name}` takes {expected}, but is given {actual}", "it is declared as `{signature}`"
)
STDLIB_ARG_TYPE_MISMATCH = error(
    "parse/stdlib-arg-type-mismatch",
    "`{name}` needs {expected} here, but this is {actual}",
    "it is declared as `{signature}`",
)
INVALID_REGEX = error(
    "parse/invalid-regex",
    "this is not a regular expression: {reason}",
    "the syntax is RE2's, which has no look-around or back-references",
)
IMPOSSIBLE_COMPARISON = warning("parse/impossible-comparison", "{left} is never equal to {right}", "{advice}")
ERROR_TYPE_MISMATCH = warning(
    "parse/error-type-mismatch",
    "`{name}` is declared to fail with {expected}, but this is {actual}",
    "declare the error as `{written} | {own}`, so that callers do not read fields that it lacks",
)
